"""Sorts the data that a caller passes into files and sentences, converting other libraries' objects."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

Path: TypeAlias = str | os.PathLike[str]
#: One sentence or several; files; spaCy's Docs or a DocBin; a Hugging Face Dataset; a data frame.
Data: TypeAlias = Path | Iterable[Any]

READING_FLAGS = (
    "format",
    "columns",
    "text",
    "spans",
    "offsets",
    "unit",
    "map",
    "skip_bad",
    "encoding",
    "empty",
    "annotator",
    "merge",
    "project",
    "misc",
    "label_names",
)


class Source(NamedTuple):
    """Data for the native module: either files or sentences in memory."""

    #: What messages call the sentences.
    name: str
    files: Sequence[Path]
    sentences: Sequence[Any]


def packages_of(value: object) -> set[str]:
    """The packages that define a value's class and its bases. Unlike `isinstance`, it needs no import."""
    return {cls.__module__.partition(".")[0] for cls in type(value).__mro__}


def source(name: str, data: Data, *, strings_are_paths: bool) -> Source:
    """Callers that need labels set `strings_are_paths`: a plain text has no labels, so a string is a path."""
    if "spacy" in packages_of(data):
        items: list[Any] = [data]
    elif "datasets" in packages_of(data):
        from tagloom import datasets

        return Source(name, [], datasets.sentences(data))
    elif "pandas" in packages_of(data) and hasattr(data, "columns"):
        items = data.to_dict("records")  # type: ignore[union-attr]
    elif isinstance(data, str | os.PathLike | Mapping):
        items = [data]
    else:
        items = list(data)
    path_types = (str, os.PathLike) if strings_are_paths else os.PathLike
    is_paths = all(isinstance(item, path_types) for item in items)
    if is_paths and not any(os.fspath(path).endswith(".spacy") for path in items):
        return Source(name, items, [])
    if is_paths or "spacy" in packages_of(items[0]):
        from tagloom import spacy

        return Source(name, [], spacy.sentences(items))
    if any(isinstance(item, os.PathLike) for item in items):
        raise TypeError(f"`{name}` has both paths and sentences\nhelp: read the files with tagloom.read")
    return Source(name, [], items)


def labelled(name: str, data: Data | None) -> Source | None:
    return None if data is None else source(name, data, strings_are_paths=True)


def names(value: Any) -> Any:
    """A list, which may be written with commas as on the command line."""
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


def reading_flags(options: Mapping[str, Any]) -> dict[str, Any]:
    for name in options.keys() - READING_FLAGS:
        raise TypeError(
            f"there is no option `{name}`\nhelp: those for reading are {', '.join(READING_FLAGS)}"
        )
    flags = {
        "from" if name == "format" else name: value for name, value in options.items() if value is not None
    }
    if isinstance(flags.get("label_names"), Mapping):
        flags["label_names"] = {layer: names(labels) for layer, labels in flags["label_names"].items()}
    return flags
