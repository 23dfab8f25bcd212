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


def rankings(sentences: list[Sentence], given: Tags, encoder: str) -> list[list[int]]:
    """For each seed, the indices of the doubtful sentences, the most doubtful first."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".jsonl") as file:
        for number, (tokens, tags) in enumerate(zip(column(sentences, 0), given, strict=True)):
            print(
                json.dumps({"id": number, "tokens": tokens, "tags": {"labels": tags}}), file=file, flush=True
            )
        audits = (run(TAGLOOM, "audit", file.name, "--encoder", encoder, "--seed", seed) for seed in SEEDS)
        return [[json.loads(line)["id"] for line in audit.out.splitlines()] for audit in audits]


def average_precision(ranked: list[list[int]], given: Tags, clean: Tags, first: int = 0) -> list[str]:
    """Among the sentences from `first` on, the share of wrong ones and the score of the audit."""
    wrong = {index for index in range(first, len(given)) if given[index] != clean[index]}
    total = 0.0
    for ranking in ranked:
        scored = (index for index in ranking if index >= first)
        ranks = [rank for rank, index in enumerate(scored, 1) if index in wrong]
        total += sum(found / rank for found, rank in enumerate(ranks, 1)) / len(wrong)
    return [f"{100 * len(wrong) / (len(given) - first):.1f}", f"{100 * total / len(ranked):.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="has the folders noisebench, wnut17 and conll2000")
    parser.add_argument("--encoder", default="sparse")
    options = parser.parse_args()
    header("mistakes", "a random order", f"`{options.encoder}`")
    train, dev, test = (read(options.data / f"noisebench/{name}.conll") for name in ("train", "dev", "test"))
    sentences = train + dev + test
    given, clean = column(sentences, 6), column(sentences, 1)
    ranked = rankings(sentences, given, options.encoder)
    for name, first in [("all", 0), ("its test set", len(train) + len(dev))]:
        row(f"NoiseBench's `expert`, {name}", *average_precision(ranked, given, clean, first))
    for name, corpus in [("WNUT17's entities", "wnut17"), ("CoNLL-2000's parts of speech", "conll2000")]:
        sentences = read(options.data / corpus / "train.conll")[:1000]
        clean = column(sentences, 1)
        given = with_mistakes(clean)
        ranked = rankings(sentences, given, options.encoder)
        row(f"planted in {name}", *average_precision(ranked, given, clean))


if __name__ == "__main__":
    main()
