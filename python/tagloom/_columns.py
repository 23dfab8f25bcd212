"""A tagger's predictions as a table's columns.

Their types are declared, since they cannot be inferred from a batch that has no span.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from tagloom._tagger import Tagger

SPAN = pa.struct(
    [(name, pa.int64()) for name in ("start", "end", "start_char", "end_char")]
    + [("text", pa.string()), ("label", pa.string()), ("confidence", pa.float64())]
)
STRINGS = pa.list_(pa.string())
NUMBERS = pa.list_(pa.float64())


class Columns:
    """`PREFIXtokens`, and for each layer `PREFIXLAYER`, with `_confidence` and for a span layer `_spans`."""

    def __init__(self, tagger: Tagger, column: str | None, prefix: str) -> None:
        self.tagger = tagger
        self.column = column
        #: For each output column, its Arrow type and the path to its value in a record.
        self.outputs: dict[str, tuple[Any, tuple[str, ...]]] = {f"{prefix}tokens": (STRINGS, ("tokens",))}
        for layer, described in tagger.info["layers"].items():
            name = prefix + layer
            is_class = described["kind"] == "sentence"
            is_single = is_class and not described["multi_label"]
            self.outputs[name] = (
                pa.string() if is_single else STRINGS,
                ("labels" if is_class else "tags", layer),
            )
            self.outputs[f"{name}_confidence"] = pa.float64() if is_single else NUMBERS, ("confidence", layer)
            if described["kind"] == "span":
                self.outputs[f"{name}_spans"] = pa.list_(SPAN), ("spans", layer)

    def schema(self) -> Any:
        return pa.schema((name, arrow_type) for name, (arrow_type, _) in self.outputs.items())

    def inputs(self, names: Sequence[str]) -> dict[str, str]:
        """Maps each column that the tagger reads to the member of a sentence that it fills."""
        defaults = (name for name in ("tokens", "words", "text", "sentence") if name in names)
        column = self.column or next(defaults, None)
        if column not in names:
            cause = (
                f"there is no column `{self.column}`" if self.column else "no column is called tokens or text"
            )
            raise ValueError(f"{cause}\nhelp: give `column` one of {', '.join(names)}")
        wanted = {name.lower() for name in self.tagger._inputs} | self.tagger._features
        return {name: name for name in names if name.lower() in wanted} | {str(column): "tokens"}

    def values(self, batch: Mapping[str, Sequence[Any]], threads: int | None) -> dict[str, list[Any]]:
        """`batch` has a list for each column. A missing sentence is an empty one."""
        inputs = self.inputs(list(batch))
        sentences = [
            dict(zip(inputs.values(), row, strict=True))
            for row in zip(*map(batch.__getitem__, inputs), strict=True)
        ]
        for sentence in sentences:
            if sentence["tokens"] is None or isinstance(sentence["tokens"], str):
                sentence["text"] = sentence.pop("tokens") or ""
        records = self.tagger.tag(sentences, threads=threads, progress=False)
        return {
            name: [value_at(record, path) for record in records] for name, (_, path) in self.outputs.items()
        }


def value_at(record: Mapping[str, Any], path: tuple[str, ...]) -> Any:
    value = record[path[0]] if len(path) == 1 else record.get(path[0], {}).get(path[1])
    # The confidences of a set of classes become a list in the order of the classes.
    return list(value.values()) if isinstance(value, Mapping) else value
