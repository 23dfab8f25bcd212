"""Prints the time and memory of `score` and `compare`, intervals included, on up to a million sentences."""

from __future__ import annotations

import argparse
import random
import tempfile
from pathlib import Path

from process import TAGLOOM, header, row, run

TYPES = ("PER", "LOC", "ORG", "DATE")
TOKENS = 10
SENTENCES_PER_DOCUMENT = 20


def write(path: Path, sentences: int, error_rate: float, seed: int) -> Path:
    """The same gold for every `seed`, with this share of its spans missed."""
    gold, errors = random.Random(0), random.Random(seed)
    with path.open("w", encoding="utf-8") as file:
        file.write("token\tner\n")
        for sentence in range(sentences):
            if sentence % SENTENCES_PER_DOCUMENT == 0:
                file.write("-DOCSTART-\tO\n\n")
            for token in range(TOKENS):
                tag = f"B-{gold.choice(TYPES)}" if gold.random() < 0.2 else "O"
                file.write(f"w{token}\t{'O' if errors.random() < error_rate else tag}\n")
            file.write("\n")
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[100_000, 1_000_000])
    header("sentences", "command", "seconds", "MB")
    for size in parser.parse_args().sizes:
        with tempfile.TemporaryDirectory() as folder:
            rates = enumerate((0.0, 0.2, 0.1))
            gold, old, new = (write(Path(folder, f"{seed}.tsv"), size, rate, seed) for seed, rate in rates)
            for command in (["score", gold, old], ["compare", gold, old, new]):
                outcome = run(TAGLOOM, *command, one_core=True)
                row(size, command[0], f"{outcome.seconds:.1f}", f"{outcome.megabytes:.0f}")


if __name__ == "__main__":
    main()
