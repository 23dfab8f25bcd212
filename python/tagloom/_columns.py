"""A tagger's answers as a table's columns. Types are stated, since a batch may have no span to show them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from tagloom._tagger import Tagger

SPAN = pa.struct(
    [(name, pa.int64()) for name in ("start", "end", "start_char", "end_char")]
    + [("text", pa.string()), ("label", pa.string()), ("confidence", pa.float64())]
)
STRINGS, NUMBERS = pa.list_(pa.string()), pa.list_(pa.float64())


class Columns:
    """`PREFIXtokens`, and for each layer `PREFIXLAYER`, with `_confidence` and for a span layer `_spans`."""

    def __init__(self, tagger: Tagger, column: str | None, prefix: str) -> None:
        self.tagger, self.column = tagger, column
        #: For each column, its type and where a record has its value.
        self.places: dict[str, tuple[Any, tuple[str, ...]]] = {f"{prefix}tokens": (STRINGS, ("tokens",))}
        for layer, described in tagger.info["layers"].items():
            name, is_class = prefix + layer, described["kind"] == "sentence"
            self.places[name] = (pa.string(), ("labels", layer)) if is_class else (STRINGS, ("tags", layer))
            self.places[f"{name}_confidence"] = pa.float64() if is_class else NUMBERS, ("confidence", layer)
            if described["kind"] == "span":
                self.places[f"{name}_spans"] = pa.list_(SPAN), ("spans", layer)

    def schema(self) -> Any:
        return pa.schema((name, kind) for name, (kind, _) in self.places.items())

    def needed(self, names: Sequence[str]) -> dict[str, str]:
        """Which of the table's columns are read, and as what member of a sentence."""
        column = self.column or next(
            (own for own in ("tokens", "words", "text", "sentence") if own in names), None
        )
        if column not in names:
            cause = (
                f"there is no column `{self.column}`" if self.column else "no column is called tokens or text"
            )
            raise ValueError(f"{cause}\nhelp: give `column` one of {', '.join(names)}")
        wanted = {name.lower() for name in self.tagger._inputs} | self.tagger._features
        return {name: name for name in names if name.lower() in wanted} | {str(column): "tokens"}

    def values(self, batch: Mapping[str, Sequence[Any]], threads: int | None) -> dict[str, list[Any]]:
        """`batch` has a list for each column. A missing sentence is an empty one."""
        needed = self.needed(list(batch))
        sentences = [
            dict(zip(needed.values(), row, strict=True))
            for row in zip(*map(batch.__getitem__, needed), strict=True)
        ]
        for sentence in sentences:
            if sentence["tokens"] is None or isinstance(sentence["tokens"], str):
                sentence["text"] = sentence.pop("tokens") or ""
        records = self.tagger.tag(sentences, threads=threads, progress=False)
        return {name: [find(record, path) for record in records] for name, (_, path) in self.places.items()}


def find(record: Mapping[str, Any], path: tuple[str, ...]) -> Any:
    return record[path[0]] if len(path) == 1 else record.get(path[0], {}).get(path[1])
