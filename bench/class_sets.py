"""Prints how well a model finds several classes at once, beside one that learns each set as a class."""

from __future__ import annotations

import argparse
import itertools
import json
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

from prepare import read
from process import TAGLOOM, header, means, row, run, slashed

SEEDS = (1, 2, 3)
TEXTS = 700

Text = tuple[str, list[str]]
"""A text and its classes."""


def intents(path: Path) -> dict[str, list[str]]:
    """The requests of SNIPS that have each intent."""
    blocks = (block.strip().split("\n") for block in path.read_text("utf-8").strip().split("\n\n"))
    requests: dict[str, list[str]] = {}
    for comment, *rows in blocks:
        requests.setdefault(comment.split(" = ")[1], []).append(" ".join(row.split("\t")[0] for row in rows))
    return requests


def mixed(
    requests: dict[str, list[str]], pairs: list[tuple[str, str]], share: float, generator: random.Random
) -> list[Text]:
    """Texts of which a `share` are two requests with one of the `pairs` of intents."""
    texts = []
    for _ in range(TEXTS):
        is_pair = generator.random() < share
        chosen = (
            generator.sample(generator.choice(pairs), 2) if is_pair else generator.sample(sorted(requests), 1)
        )
        texts.append((" and ".join(generator.choice(requests[name]) for name in chosen), sorted(chosen)))
    return texts


def slot_types(path: Path) -> list[Text]:
    return [
        (" ".join(token for token, _ in rows), sorted({tag[2:] for _, tag in rows if tag != "O"}))
        for rows in read(path)
    ]


def tasks(data: Path, scored: str, seed: int) -> Iterator[tuple[str, list[Text], list[Text]]]:
    generator = random.Random(seed)
    train, test = (intents(data / f"snips/{name}.conll") for name in ("train", scored))
    pairs = generator.sample(list(itertools.combinations(sorted(train), 2)), 21)
    seen, unseen = pairs[:10], pairs[10:]
    some_pairs = mixed(train, seen, 0.3, generator)
    yield "30% pairs of intents; the same", some_pairs, mixed(test, seen, 0.3, generator)
    yield "30% pairs of intents; other pairs", some_pairs, mixed(test, unseen, 1, generator)
    yield "single intents; pairs", mixed(train, seen, 0, generator), mixed(test, pairs, 1, generator)
    movies = generator.sample(slot_types(data / "mit-movie/train.conll"), TEXTS)
    yield "the 12 types of slot in MIT Movie", movies, slot_types(data / f"mit-movie/{scored}.conll")


def scores(train: list[Text], test: list[Text], joins: bool) -> list[float]:
    """The F1 of the classes, and the share of texts whose whole set is right."""
    with tempfile.TemporaryDirectory() as folder:
        for name, texts in ("train", train), ("test", test):
            with open(f"{folder}/{name}.jsonl", "w", encoding="utf-8") as file:
                for text, classes in texts:
                    given = ("+".join(classes) or "none") if joins and name == "train" else classes
                    print(json.dumps({"text": text, "labels": {"topics": given}}), file=file)
        run(TAGLOOM, "train", f"{folder}/train.jsonl", "--layers", "topics", "--out", f"{folder}/model")
        layer = run(TAGLOOM, "eval", f"{folder}/model", f"{folder}/test.jsonl", "--json").json()["layers"][
            "topics"
        ]
    return [100 * layer["f1"], 100 * layer["accuracy"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="has the folders snips and mit-movie")
    parser.add_argument("--on", choices=["dev", "test"], default="test")
    options = parser.parse_args()
    header("trained on; scored on", "each set as one class", "sets")
    for of_seeds in zip(*(tasks(options.data, options.on, seed) for seed in SEEDS), strict=True):
        cells = (means(scores(train, test, joins) for _, train, test in of_seeds) for joins in (True, False))
        row(of_seeds[0][0], *map(slashed, cells))


if __name__ == "__main__":
    main()
