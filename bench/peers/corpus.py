"""Column-format corpora, low-resource sampling and scoring, shared by the peer scripts."""

from __future__ import annotations

import argparse
import random
import resource
from collections.abc import Sequence
from pathlib import Path

Sentence = dict[str, list[str]]
"""Column name -> one value per token. The first column is always called "token"."""


def read(path: Path, columns: Sequence[str]) -> list[Sentence]:
    """Read a tab-separated file with one token per line and blank lines between sentences."""
    sentences: list[Sentence] = []
    rows: list[list[str]] = []
    for number, line in enumerate([*path.read_text("utf-8").split("\n"), ""], start=1):
        if not line.strip():
            if rows:
                sentences.append({c: [r[i] for r in rows] for i, c in enumerate(columns)})
            rows = []
        elif line.startswith("#") and "\t" not in line:
            continue
        else:
            rows.append(line.split("\t"))
            if len(rows[-1]) != len(columns):
                raise ValueError(f"{path}:{number}: expected {len(columns)} columns")
    return sentences


def sample_indices(total: int, n: int, seed: int) -> list[int]:
    """The first `n` positions of a seeded shuffle; all of them when `n` is 0."""
    order = list(range(total))
    random.Random(seed).shuffle(order)
    return order[:n] if n else order


def spans(tags: Sequence[str]) -> set[tuple[int, int, str]]:
    """Spans by conlleval rules: an I tag that continues nothing opens a span."""
    found: set[tuple[int, int, str]] = set()
    start, kind = -1, ""
    for i, tag in enumerate([*tags, "O"]):
        prefix, _, label = tag.partition("-")
        if start >= 0 and (prefix != "I" or label != kind):
            found.add((start, i, kind))
            start = -1
        if start < 0 and prefix in ("B", "I"):
            start, kind = i, label
    return found


def is_bio(column: Sequence[Sequence[str]]) -> bool:
    """Whether every tag is O, B, I, B-x or I-x."""
    return all(t == "O" or t.partition("-")[0] in ("B", "I") for tags in column for t in tags)


def score(gold: Sequence[Sequence[str]], predicted: Sequence[Sequence[str]]) -> float:
    """Span micro-F1 for BIO columns, token accuracy for any other, in percent."""
    if not is_bio(gold):
        hits = sum(a == b for g, p in zip(gold, predicted, strict=True) for a, b in zip(g, p, strict=True))
        return round(100 * hits / sum(map(len, gold)), 2)
    hits = size = 0
    for g, p in zip(gold, predicted, strict=True):
        want, got = spans(g), spans(p)
        hits += len(want & got)
        size += len(want) + len(got)
    return round(200 * hits / max(size, 1), 2)


def count_tokens(sentences: Sequence[Sentence]) -> int:
    return sum(len(s["token"]) for s in sentences)


def peak_rss_mb() -> int:
    """Peak resident memory of this process (Linux reports it in KiB)."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def parser(description: str | None) -> argparse.ArgumentParser:
    """The arguments that every script takes."""
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("corpus", type=Path, help="folder with train.conll, dev.conll and test.conll")
    arguments.add_argument("--columns", default="token,pos,ssc,mwe", help="names, starting with token")
    arguments.add_argument("-n", type=int, default=0, help="training sentences (0: all)")
    arguments.add_argument("--seed", type=int, default=1)
    arguments.add_argument("--threads", type=int, default=1)
    return arguments


def load(args: argparse.Namespace) -> tuple[list[Sentence], list[Sentence], list[Sentence]]:
    """The sampled training set and the full development and test sets."""
    columns = args.columns.split(",")
    train, dev, test = (read(args.corpus / f"{s}.conll", columns) for s in ("train", "dev", "test"))
    return [train[i] for i in sample_indices(len(train), args.n, args.seed)], dev, test
