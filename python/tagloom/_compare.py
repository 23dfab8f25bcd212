"""Sets an old and a new tagger, or their predictions, side by side."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any

from tagloom import _native
from tagloom._calls import calling
from tagloom._sources import Data, Source, names, reading_flags, source
from tagloom._tagger import Tagger


class GateFailed(AssertionError):
    """The new tagger has failed the gate of `compare`. Bad input raises ValueError instead."""

    def __init__(self, comparison: dict[str, Any]) -> None:
        super().__init__(comparison)
        #: What `compare` would have returned.
        self.comparison = comparison

    def __str__(self) -> str:
        return "\n".join(self.comparison["failures"])


def system(name: str, given: Tagger | Data) -> _native.Model | Source:
    return given._model if isinstance(given, Tagger) else source(name, given, strings_are_paths=True)


def compare(
    gold: Data,
    old: Tagger | Data,
    new: Tagger | Data,
    *,
    fail_if_worse: bool = False,
    layers: str | Iterable[str] = (),
    raw: bool = False,
    strict: bool = False,
    neutral: Mapping[str, str] | None = None,
    evidence: Mapping[str, str] | None = None,
    threads: int | None = None,
    **options: Any,
) -> dict[str, Any]:
    """How `new` differs from `old` on `gold`, as `tagloom compare --json` prints it.

    Each is a Tagger, the path of a model, or predictions as a path or as sentences. With `fail_if_worse`,
    it raises `GateFailed` unless the result's `failures` are empty. The `options` are those of `read`.
    """
    sentences = source("gold", gold, strings_are_paths=True)
    systems = system("old", old), system("new", new)
    scoring = strict, raw, dict(neutral or {}), dict(evidence or {})
    with calling(threads=threads) as call:
        text = _native.compare(call, sentences, systems, reading_flags(options), scoring, list(names(layers)))
    comparison = dict(json.loads(text))
    if fail_if_worse and comparison["failures"]:
        raise GateFailed(comparison)
    return comparison
