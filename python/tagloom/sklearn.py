"""A scikit-learn estimator, for `GridSearchCV`, `cross_val_score` and the like."""

from __future__ import annotations

from collections.abc import Mapping, Set
from statistics import fmean
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

import tagloom
from tagloom._sources import source

__all__ = ["Estimator"]

#: The layer of targets that have no name.
_LAYER = "label"


def _record(sentence: Any) -> dict[str, Any]:
    if isinstance(sentence, Mapping):
        return dict(sentence)
    return {"text": sentence} if isinstance(sentence, str) else {"tokens": sentence}


def _is_tags(target: Any) -> bool:
    return isinstance(target, list | tuple | np.ndarray)


def _classes(target: Any) -> Any:
    """A set is any number of classes, since a list is a tag for each token."""
    return sorted(map(str, target)) if isinstance(target, Set) else _name(target)


def _layers(target: Any) -> Mapping[str, Any]:
    return target if isinstance(target, Mapping) else {_LAYER: target}


def _name(label: Any) -> str | None:
    """A label as a string, or None if it is None or NaN."""
    return None if label is None or label != label else str(label)


def _labelled(X: Any, y: Any) -> list[dict[str, Any]]:
    records = [_record(sentence) for sentence in source("X", X, strings_are_paths=False).sentences]
    if y is None:
        return records
    if len(y) != len(records):
        raise ValueError(f"X has {len(records)} sentences, and y has {len(y)}")
    for record, layers in zip(records, map(_layers, y), strict=True):
        tags = {layer: list(map(_name, target)) for layer, target in layers.items() if _is_tags(target)}
        record["tags"] = record.get("tags", {}) | tags
        record["labels"] = {layer: _classes(target) for layer, target in layers.items() if layer not in tags}
    return records


class Estimator(BaseEstimator):
    """Learns from sentences `X`, each a list of tokens, a string or a dict.

    For each sentence `y` has a list of tags, a class, a set of classes, or a dict with one of those for each
    layer, and `predict` gives the same. None is unknown. Without `y`, the labels are those in `X`, and
    `predict` gives whole records.

    The parameters are settings of `tagloom.train`, and `settings` is a dict of any others. A search may name
    those too, as `settings__blend`. After `fit`, `tagger_` is the `tagloom.Tagger`.
    """

    def __init__(
        self,
        *,
        encoder: str | None = None,
        coupling: str | None = None,
        epochs: int | None = None,
        seed: int | None = None,
        threads: int | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.encoder = encoder
        self.coupling = coupling
        self.epochs = epochs
        self.seed = seed
        self.threads = threads
        self.settings = settings

    def set_params(self, **params: Any) -> Estimator:
        nested = {
            name.removeprefix("settings__"): params.pop(name)
            for name in list(params)
            if name.startswith("settings__")
        }
        super().set_params(**params)
        if nested:
            self.settings = {**(self.settings or {}), **nested}
        return self

    def fit(self, X: Any, y: Any = None) -> Estimator:
        named = {name: value for name, value in self.get_params(deep=False).items() if value is not None}
        self.tagger_ = tagloom.train(
            _labelled(X, y), **{"progress": False, **named.pop("settings", {}), **named}
        )
        targets = [] if y is None else list(y)
        self._output_form = (
            "records" if y is None else "layers" if isinstance(targets[0], Mapping) else "single"
        )
        # Labels that are not strings, such as numbers, are predicted in the form in which they were given.
        self._values = {
            (layer.lower(), _name(label)): label
            for target in targets
            for layer, labels in _layers(target).items()
            for label in (labels if _is_tags(labels) or isinstance(labels, Set) else [labels])
        }
        return self

    def predict(self, X: Any) -> Any:
        check_is_fitted(self)
        records = self.tagger_.tag(X, threads=self.threads, progress=False)
        if self._output_form == "records":
            return records
        layers = self.tagger_.layers
        targets = [{layer: self._target(record, layer) for layer in layers} for record in records]
        return targets if self._output_form == "layers" else [target[_LAYER] for target in targets]

    def _target(self, record: Mapping[str, Any], layer: str) -> Any:
        def value(label: str | None) -> Any:
            return self._values.get((layer.lower(), label), label)

        tags = record.get("tags", {}).get(layer)
        if tags is not None:
            return list(map(value, tags))
        classes = record.get("labels", {}).get(layer)
        return set(map(value, classes)) if isinstance(classes, list) else value(classes)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean F1 of the layers that are not auxiliary; that of spans, for a span layer."""
        check_is_fitted(self)
        layers = self.tagger_.evaluate(_labelled(X, y), threads=self.threads, progress=False)["layers"]
        aux = {name.lower() for name in self.tagger_.info["settings"]["aux"]}
        return fmean(scores["f1"] for layer, scores in layers.items() if layer.lower() not in aux)
