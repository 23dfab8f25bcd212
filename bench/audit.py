"""Prints the average precision with which `audit` finds the sentences that have wrong labels."""

from __future__ import annotations

import argparse
import json
import random
import tempfile
from pathlib import Path

from prepare import Sentence, read
from process import TAGLOOM, header, row, run

SEEDS = (1, 2, 3)
PLANTED = 0.05
"""The share of sentences that get a mistake."""

Tags = list[list[str]]
"""Those of each sentence."""


def column(sentences: list[Sentence], index: int) -> Tags:
    return [[cells[index] for cells in rows] for rows in sentences]


def with_mistakes(clean: Tags) -> Tags:
    """In some sentences, one span is missed or gets another type, or one plain tag becomes another."""
    generator = random.Random(1)
    starts = sorted({tag for tags in clean for tag in tags if not tag.startswith("I-")})
    given = [list(tags) for tags in clean]
    for tags in given:
        places = [token for token, tag in enumerate(tags) if tag != "O" and not tag.startswith("I-")]
        if places and generator.random() < PLANTED:
            token = generator.choice(places)
            tags[token] = new = generator.choice([tag for tag in starts if tag != tags[token]])
            while (token := token + 1) < len(tags) and tags[token].startswith("I-"):
                tags[token] = new.replace("B-", "I-")
    return given


def average_precision(sentences: list[Sentence], given: Tags, clean: Tags, encoder: str) -> list[str]:
    """The score of a random order, which is the share of wrong sentences, and that of the audit."""
    is_wrong = [a != b for a, b in zip(given, clean, strict=True)]
    total = 0.0
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".jsonl") as file:
        for number, (tokens, tags) in enumerate(zip(column(sentences, 0), given, strict=True)):
            print(
                json.dumps({"id": number, "tokens": tokens, "tags": {"labels": tags}}), file=file, flush=True
            )
        for seed in SEEDS:
            lines = run(TAGLOOM, "audit", file.name, "--encoder", encoder, "--seed", seed).out.splitlines()
            ranks = [rank for rank, line in enumerate(lines, 1) if is_wrong[json.loads(line)["id"]]]
            total += sum(found / rank for found, rank in enumerate(ranks, 1)) / sum(is_wrong)
    return [f"{100 * sum(is_wrong) / len(given):.1f}", f"{100 * total / len(SEEDS):.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="has the folders noisebench, wnut17 and conll2000")
    parser.add_argument("--encoder", default="sparse")
    options = parser.parse_args()
    header("mistakes", "a random order", f"`{options.encoder}`")
    parts = [read(options.data / f"noisebench/{name}.conll") for name in ("train", "dev", "test")]
    for name, sentences in [
        ("all", [rows for part in parts for rows in part]),
        ("its training set", parts[0]),
    ]:
        scores = average_precision(sentences, column(sentences, 6), column(sentences, 1), options.encoder)
        row(f"NoiseBench's `expert`, {name}", *scores)
    for name, corpus in [("WNUT17's entities", "wnut17"), ("CoNLL-2000's parts of speech", "conll2000")]:
        sentences = read(options.data / corpus / "train.conll")[:1000]
        clean = column(sentences, 1)
        row(f"planted in {name}", *average_precision(sentences, with_mistakes(clean), clean, options.encoder))


if __name__ == "__main__":
    main()
