"""Reading, writing and scoring, which need no model."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from tagloom import _native
from tagloom._calls import calling
from tagloom._results import Sentence, Sentences
from tagloom._sources import Data, Path, reading_flags, source


def read(path: Data, **options: Any) -> Sentences:
    """The gold sentences of a file, a folder or a list of them, as `tagloom convert --to jsonl` gives them.

    The options are the command line's flags for reading: `format` (for --from), `columns`, `text`,
    `spans`, `offsets`, `unit`, `skip_bad`, `encoding`, `empty`, `annotator`, `merge`, `project` and `misc`;
    `map`, a dict with a new name or None for each label; and `label_names`, a dict with a list for each
    layer.
    """
    with calling() as call:
        lines = _native.read(call, source("sentences", path, strings_are_paths=True), reading_flags(options))
    return Sentences(Sentence(json.loads(line)) for line in lines)


def stats(data: Data, **options: Any) -> dict[str, Any]:
    """Describes a corpus and its annotators, as `tagloom stats --json` does. It has the options of `read`."""
    sentences = source("sentences", data, strings_are_paths=True)
    with calling() as call:
        return dict(json.loads(_native.stats(call, sentences, reading_flags(options))))


def write(
    sentences: Data,
    path: Path,
    format: str | None = None,
    *,
    force: bool = False,
    control: str | Mapping[str, str] | None = None,
) -> None:
    """Writes `path` atomically. Without a `format`, its extension decides, or else it is JSON Lines.

    The format `spans` is a table with a row for each span.

    Only with `force` does it replace a file that is not tagloom's own earlier output. For Label
    Studio, `control` names the control of the only span layer, or as a dict that of each layer.
    """
    controls = [control] if isinstance(control, str) else [f"{a}={b}" for a, b in (control or {}).items()]
    with calling() as call:
        records = source("sentences", sentences, strings_are_paths=False)
        _native.write(call, records, path, format, force, controls)


def score(
    gold: Data,
    predicted: Data,
    *,
    strict: bool = False,
    neutral: Mapping[str, str] | None = None,
    evidence: Mapping[str, str] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Scores any tagger's predictions, as `tagloom score --json` does. The `options` are those of `read`."""
    sources = (
        source("gold", gold, strings_are_paths=True),
        source("predicted", predicted, strings_are_paths=True),
    )
    scoring = strict, False, dict(neutral or {}), dict(evidence or {})
    with calling() as call:
        return dict(json.loads(_native.score(call, sources, reading_flags(options), scoring)))
