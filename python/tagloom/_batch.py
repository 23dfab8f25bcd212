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
    """A batch without padding, as the native module reads it: the sentences' tokens one after another."""

    #: For each layer, its emissions as `[tokens, labels]`.
    scores: list[Array]
    #: For each layer, a label for each token, which is negative where unknown.
    tags: list[Array]
    lengths: list[int]
    threads: int


def coupled_pairs(coupling: str, layers: int) -> list[Pair]:
    """The pairs of layers that have a coupling matrix, in the native module's order."""
    if coupling not in COUPLINGS:
        raise ValueError(
            f"there is no coupling `{coupling}` here\nhelp: choose one of {', '.join(COUPLINGS)}"
        )
    return [] if coupling == "multi-head" else [(j, k) for k in range(layers) for j in range(k)]


def with_shape(name: str, values: Any, shape: tuple[int, ...]) -> Array:
    array = np.asarray(values)
    if array.shape != shape:
        raise ValueError(f"`{name}` has the shape {array.shape}, and not {shape}")
    return array


def floats_or_zeros(name: str, values: Any, shape: tuple[int, ...]) -> Array:
    if values is None:
        return np.zeros(shape)
    return np.ascontiguousarray(with_shape(name, values, shape), np.float64)


class Batch:
    """The tokens that `mask` selects from each layer's emissions, which are `[batch, length, labels]`."""

    def __init__(self, scores: Sequence[Any], tags: Sequence[Any] | None, mask: Any, threads: int) -> None:
        scores = [np.asarray(layer) for layer in scores]
        if not scores or any(layer.ndim != 3 or not layer.shape[2] for layer in scores):
            raise ValueError("scores must have 3 dimensions, for sentences, tokens and labels")
        size = scores[0].shape[:2]
        self.states: list[int] = [layer.shape[2] for layer in scores]
        self.mask = np.ones(size, bool) if mask is None else with_shape("mask", mask, size).astype(bool)
        self.is_full = bool(self.mask.all())
        emissions = [self.unpadded(with_shape("scores", layer, (*size, layer.shape[2]))) for layer in scores]
        tags = [None] * len(scores) if tags is None else tags
        if len(tags) != len(scores):
            raise ValueError(f"there are tags for {len(tags)} layers, and scores for {len(scores)}")
        known = [self.known_tags(layer, states) for layer, states in zip(tags, self.states, strict=True)]
        self.packed = Packed(emissions, known, self.mask.sum(1).tolist(), threads)

    def known_tags(self, tags: Any, states: int) -> Array:
        if tags is None:
            return np.full(self.mask.sum(), -1, np.int64)
        kept = with_shape("tags", tags, self.mask.shape)[self.mask]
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
        padded = np.zeros(self.mask.shape + packed.shape[1:], dtype)
        padded[self.mask] = packed
        return padded


class Matrices(NamedTuple):
    """A CRF's parameters, or their gradients. A parameter may be None, which stands for zeros.

    `start`, `end` and `transitions` have an item for each layer, and `pairs` has the coupling matrices.
    """

    start: Sequence[Any]
    end: Sequence[Any]
    transitions: Sequence[Any]
    pairs: Mapping[Pair, Any]


class Problem:
    """A native CRF with the batch that it is asked about."""

    def __init__(self, batch: Batch, matrices: Matrices, coupling: str, budget: int) -> None:
        states = batch.states
        self.batch = batch
        self.pairs = coupled_pairs(coupling, len(states))
        by_layer = matrices.start, matrices.end, matrices.transitions
        if any(len(layers) != len(states) for layers in by_layer):
            raise ValueError(
                f"`transitions`, `start` and `end` must each have {len(states)} layers, as the scores do"
            )
        for pair in matrices.pairs.keys() - self.pairs:
            raise ValueError(f"`{coupling}` has no matrix for the layers {pair}; its pairs are {self.pairs}")
        #: For each layer, its start scores, end scores and transition matrix in one flat array.
        self.transitions = [
            np.concatenate(
                [
                    floats_or_zeros("start", start, (k,)),
                    floats_or_zeros("end", end, (k,)),
                    floats_or_zeros("transitions", transitions, (k, k)).ravel(),
                ]
            )
            for k, start, end, transitions in zip(states, *by_layer, strict=True)
        ]
        self.coupling_matrices = [
            floats_or_zeros("pairs", matrices.pairs.get((j, k)), (states[j], states[k]))
            for j, k in self.pairs
        ]
        self.crf = _native.Crf(coupling, states, self.transitions, self.coupling_matrices, budget)
        # NaN fails the comparison too. -inf forbids a label or a transition, but no coupling may have it.
        self.is_valid = all(
            array.max(initial=0) < np.inf for array in (*batch.packed.scores, *self.transitions)
        )
        self.is_valid &= all(np.isfinite(matrix).all() for matrix in self.coupling_matrices)

    def check(self) -> None:
        if not self.is_valid:
            raise ValueError("a score is NaN or infinite; only -inf is allowed, and not between layers")

    def loss(self, weights: Array, dtype: Any = np.float64) -> tuple[Array, list[Array], Matrices]:
        """Each sentence's loss, and the gradients of their weighted sum for the emissions and the matrices.

        All are NaN if any score is invalid.
        """
        packed = self.batch.packed
        layers = len(self.transitions)
        inputs = (*packed.scores, *self.transitions, *self.coupling_matrices)
        if self.is_valid:
            grads = [np.empty_like(array) for array in inputs]
            losses = np.array(self.crf.loss(packed, weights.tolist(), grads))
        else:
            grads = [np.full_like(array, np.nan) for array in inputs]
            losses = weights * np.nan
        transition_grads = list(zip(self.batch.states, grads[layers : 2 * layers], strict=True))
        matrix_grads = Matrices(
            start=[grad[:k] for k, grad in transition_grads],
            end=[grad[k : 2 * k] for k, grad in transition_grads],
            transitions=[grad[2 * k :].reshape(k, k) for k, grad in transition_grads],
            pairs=dict(zip(self.pairs, grads[2 * layers :], strict=True)),
        )
        return losses, [self.batch.padded(grad, dtype) for grad in grads[:layers]], matrix_grads

    def marginals(self) -> list[Array]:
        self.check()
        marginals = [np.empty_like(emissions) for emissions in self.batch.packed.scores]
        self.crf.marginals(self.batch.packed, marginals)
        return [self.batch.padded(layer) for layer in marginals]

    def decode(self) -> list[list[list[int]]]:
        self.check()
        ends = np.cumsum([0, *self.batch.packed.lengths]).tolist()
        paths = self.crf.decode(self.batch.packed)
        return [[layer[start:end] for start, end in zip(ends, ends[1:], strict=False)] for layer in paths]
