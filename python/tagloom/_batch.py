"""Checks a padded batch and a CRF's matrices, and packs them for the native module."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tagloom import _native

Array: TypeAlias = NDArray[Any]
Pair: TypeAlias = tuple[int, int]
COUPLINGS = ("multi-head", "factorial", "weighted", "cascaded", "joint")


class Packed(NamedTuple):
    scores: list[Array]
    tags: list[Array]
    lengths: list[int]
    threads: int


def pairs_of(coupling: str, layers: int) -> list[Pair]:
    """The pairs of layers that have a matrix, in the native module's order."""
    if coupling not in COUPLINGS:
        raise ValueError(
            f"there is no coupling `{coupling}` here\nhelp: choose one of {', '.join(COUPLINGS)}"
        )
    return [] if coupling == "multi-head" else [(j, k) for k in range(layers) for j in range(k)]


def shaped(name: str, values: Any, shape: tuple[int, ...]) -> Array:
    array = np.asarray(values)
    if array.shape != shape:
        raise ValueError(f"`{name}` has the shape {array.shape}, and not {shape}")
    return array


def floats(name: str, values: Any, shape: tuple[int, ...]) -> Array:
    """Zeros for None."""
    return (
        np.zeros(shape) if values is None else np.ascontiguousarray(shaped(name, values, shape), np.float64)
    )


class Batch:
    """The tokens that `mask` selects, in each layer's `[batch, length, labels]` of scores."""

    def __init__(self, scores: Sequence[Any], tags: Sequence[Any] | None, mask: Any, threads: int) -> None:
        scores = [np.asarray(own) for own in scores]
        if not scores or any(own.ndim != 3 or not own.shape[2] for own in scores):
            raise ValueError("scores must have 3 dimensions, for sentences, tokens and labels")
        size = scores[0].shape[:2]
        self.states: list[int] = [own.shape[2] for own in scores]
        self.mask = np.ones(size, bool) if mask is None else shaped("mask", mask, size).astype(bool)
        self.is_full = bool(self.mask.all())
        kept = [self.unpadded(shaped("scores", own, (*size, own.shape[2]))) for own in scores]
        tags = [None] * len(scores) if tags is None else tags
        if len(tags) != len(scores):
            raise ValueError(f"there are tags for {len(tags)} layers, and scores for {len(scores)}")
        known = [self.known(own, states) for own, states in zip(tags, self.states, strict=True)]
        self.packed = Packed(kept, known, self.mask.sum(1).tolist(), threads)

    def known(self, tags: Any, states: int) -> Array:
        if tags is None:
            return np.full(self.mask.sum(), -1, np.int64)
        kept = shaped("tags", tags, self.mask.shape)[self.mask]
        if kept.dtype.kind not in "iu":
            raise TypeError(f"tags must be integers, and are {kept.dtype}")
        if kept.max(initial=0) >= states:
            raise ValueError(
                f"there is a tag {kept.max()}, but only {states} labels; negative tags are unknown"
            )
        return kept.astype(np.int64)

    def unpadded(self, scores: Array) -> Array:
        kept = scores if self.is_full else scores[self.mask]
        return np.array(kept, np.float64, order="C").reshape(-1, scores.shape[2])

    def padded(self, packed: Array, dtype: Any = np.float64) -> Array:
        if self.is_full:
            return packed.astype(dtype, copy=False).reshape(self.mask.shape + packed.shape[1:])
        whole = np.zeros(self.mask.shape + packed.shape[1:], dtype)
        whole[self.mask] = packed
        return whole


class Matrices(NamedTuple):
    """For each layer, and in `pairs` for each of `pairs_of`. Any may be None for zeros."""

    start: Sequence[Any]
    end: Sequence[Any]
    transitions: Sequence[Any]
    pairs: Mapping[Pair, Any]


class Problem:
    """A CRF and a batch."""

    def __init__(self, batch: Batch, matrices: Matrices, coupling: str, budget: int) -> None:
        states, self.batch, self.order = batch.states, batch, pairs_of(coupling, len(batch.states))
        if any(len(own) != len(states) for own in matrices[:3]):
            raise ValueError(
                f"`transitions`, `start` and `end` must each have {len(states)} layers, as the scores do"
            )
        for pair in matrices.pairs.keys() - self.order:
            raise ValueError(f"`{coupling}` has no matrix for the layers {pair}; its pairs are {self.order}")
        self.layers = [
            np.concatenate(
                [
                    floats("start", start, (k,)),
                    floats("end", end, (k,)),
                    floats("transitions", moves, (k, k)).ravel(),
                ]
            )
            for k, start, end, moves in zip(states, *matrices[:3], strict=True)
        ]
        self.pairs = [
            floats("pairs", matrices.pairs.get((j, k)), (states[j], states[k])) for j, k in self.order
        ]
        self.crf = _native.Crf(coupling, states, self.layers, self.pairs, budget)
        self.are_scores = all(own.max(initial=0) < np.inf for own in (*batch.packed.scores, *self.layers))
        self.are_scores &= all(np.isfinite(own).all() for own in self.pairs)

    def check(self) -> None:
        if not self.are_scores:
            raise ValueError("a score is NaN or infinite; only -inf is allowed, and not between layers")

    def loss(self, weights: Array, dtype: Any = np.float64) -> tuple[Array, list[Array], Matrices]:
        """Each sentence's loss, and the gradient of their weighted sum. All are NaN if a score is."""
        packed, layers = self.batch.packed, len(self.layers)
        inputs = (*packed.scores, *self.layers, *self.pairs)
        slopes = [np.empty_like(own) if self.are_scores else np.full_like(own, np.nan) for own in inputs]
        losses = self.crf.loss(packed, weights.tolist(), slopes) if self.are_scores else weights * np.nan
        flat = list(zip(self.batch.states, slopes[layers:], strict=False))
        of_matrices = Matrices(
            [own[:k] for k, own in flat],
            [own[k : 2 * k] for k, own in flat],
            [own[2 * k :].reshape(k, k) for k, own in flat],
            dict(zip(self.order, slopes[2 * layers :], strict=True)),
        )
        return np.array(losses), [self.batch.padded(own, dtype) for own in slopes[:layers]], of_matrices

    def marginals(self) -> list[Array]:
        self.check()
        marginals = [np.empty_like(own) for own in self.batch.packed.scores]
        self.crf.marginals(self.batch.packed, marginals)
        return [self.batch.padded(own) for own in marginals]

    def decode(self) -> list[list[list[int]]]:
        self.check()
        ends = np.cumsum([0, *self.batch.packed.lengths]).tolist()
        paths = self.crf.decode(self.batch.packed)
        return [[own[start:end] for start, end in zip(ends, ends[1:], strict=False)] for own in paths]
