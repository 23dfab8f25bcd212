"""Sentences as HTML: a column for each token, and a row for each layer. Colours suit light and dark pages."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import Any

MAX_RECORDS = 20
MAX_TOKENS = 300
#: A longer sentence continues in another table.
TOKENS_PER_TABLE = 12
#: A tag's confidence is shown below this; a span's always.
LOW_CONFIDENCE = 0.9
CELL_STYLE = "text-align:center;padding:1px 6px;border:0;border-radius:4px;white-space:nowrap"
TABLE_STYLE = (
    "border-collapse:separate;border-spacing:2px;border:0;margin:0 0 8px;width:auto;table-layout:auto"
)


def shade(label: str, strength: float = 1.0) -> str:
    return f"background:hsla({zlib.crc32(label.encode()) % 360},70%,55%,{0.3 * strength:.2f})"


def cell(text: str = "", confidence: float | None = None, style: str = "", width: int = 1) -> str:
    percent = "" if confidence is None else f' <small style="opacity:.7">{confidence:.0%}</small>'
    return f'<td colspan="{width}" style="{CELL_STYLE};{style}">{escape(text)}{percent}</td>'


def row(name: str, cells: Sequence[str]) -> str:
    return f'<tr style="background:none">{cell(name, style="opacity:.6")}{"".join(cells)}</tr>'


def span_rows(spans: Sequence[Mapping[str, Any]], tokens: range) -> list[list[str]]:
    """Spans that overlap take a row each."""
    rows: list[list[str]] = [[]]
    ends = [tokens.start]
    for span in spans:
        start, end = max(span["start"], tokens.start), min(span["end"], tokens.stop)
        if start >= end:
            continue
        if start < min(ends):
            rows.append([])
            ends.append(tokens.start)
        free = next(index for index, taken in enumerate(ends) if taken <= start)
        rows[free] += [cell()] * (start - ends[free])
        rows[free].append(cell(span["label"], span.get("confidence"), shade(span["label"]), end - start))
        ends[free] = end
    return rows


def rows(record: Mapping[str, Any], tokens: range) -> Iterator[str]:
    yield row("", [cell(record["tokens"][token], style="font-weight:600") for token in tokens])
    for layer, tags in record.get("tags", {}).items():
        if layer in record.get("spans", {}):
            yield from (row(layer, cells) for cells in span_rows(record["spans"][layer], tokens))
            continue
        confidences = record.get("confidence", {}).get(layer) or [1.0] * len(tags)
        shown = [
            confidence if confidence < LOW_CONFIDENCE else None
            for confidence in confidences[tokens.start : tokens.stop]
        ]
        yield row(
            layer,
            [cell(tags[token] or "_", confidence) for token, confidence in zip(tokens, shown, strict=True)],
        )
    for classes in record.get("evidence", {}).values():
        for name, scores in classes.items():
            yield row(
                name, [cell(f"{scores[token]:.0%}", style=shade(name, 2 * scores[token])) for token in tokens]
            )


def tables(record: Mapping[str, Any]) -> Iterator[str]:
    count = len(record["tokens"])
    for start, end in record.get("sentences", [(0, count)]):
        end = min(end, MAX_TOKENS)
        for first in range(start, end, TOKENS_PER_TABLE):
            yield "".join(rows(record, range(first, min(first + TOKENS_PER_TABLE, end))))
    if count > MAX_TOKENS:
        yield row(f"and {count - MAX_TOKENS:,} more tokens", [])
    for layer, classes in record.get("labels", {}).items():
        confidence = record.get("confidence", {}).get(layer)
        if isinstance(classes, str):
            classes, confidence = [classes], {classes: confidence}
        chosen = [name for name in classes if isinstance(classes, list) or classes[name]]
        yield row(layer, [cell(name, (confidence or {}).get(name), shade(name)) for name in chosen])


def draw(records: Sequence[Mapping[str, Any]]) -> str:
    parts = [table for record in records[:MAX_RECORDS] for table in tables(record)]
    if len(records) > MAX_RECORDS:
        parts.append(row(f"and {len(records) - MAX_RECORDS:,} more", []))
    drawn = "".join(f'<table style="{TABLE_STYLE}">{part}</table>' for part in parts)
    # Without these classes, notebooks would typeset the text between two dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore" style="overflow-x:auto">{drawn}</div>'
