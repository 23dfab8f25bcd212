"""Prints what training costs as a layer of sets gets more classes."""

from __future__ import annotations

import json
import random
import tempfile
from pathlib import Path

from process import TAGLOOM, header, row, run

TEXTS = 600
FILLERS = [f"w{number}" for number in range(2000)]


def write_texts(path: Path, classes: int) -> None:
    """Texts of 15 random words, and a word for each of their one to three classes."""
    chance = random.Random(1)
    with path.open("w", encoding="utf-8") as file:
        for _ in range(TEXTS):
            topics = [f"topic{number}" for number in chance.sample(range(classes), chance.randint(1, 3))]
            words = chance.choices(FILLERS, k=15) + topics
            chance.shuffle(words)
            print(json.dumps({"text": " ".join(words), "labels": {"topics": topics}}), file=file)


def main() -> None:
    header("classes", "time", "memory", "model")
    with tempfile.TemporaryDirectory() as scratch:
        texts, model = Path(scratch, "texts.jsonl"), Path(scratch, "model")
        for classes in (20, 100):
            write_texts(texts, classes)
            outcome = run(TAGLOOM, "train", texts, "--out", model)
            size = f"{model.stat().st_size / 1e6:.0f} MB"
            row(classes, f"{outcome.seconds:.0f} s", f"{outcome.megabytes:.0f} MB", size)


if __name__ == "__main__":
    main()
