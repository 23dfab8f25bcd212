"""Prints the table of entities from 100 sentences in docs/results.md: test F1, without a dev set."""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path
from statistics import mean

from process import TAGLOOM, header, means, row, run

CORPORA = ("crossner-ai", "crossner-literature", "crossner-music", "mit-movie")
SYSTEMS = {
    "sparse": ("", 3),
    "small": ("--encoder small", 3),
    "base": ("--encoder base", 3),
    "large": ("--encoder large", 3),
    "base-top": ("--encoder base --tune top", 1),
    "large-top": ("--encoder large --tune top", 1),
}
"""Each one's flags, and its number of seeds."""


def trial(folder: Path, flags: list[object], threads: int) -> tuple[float, float]:
    """The test F1 of a model of 100 sentences, and the seconds of its training."""
    common = ("--columns", "token,entity", "--threads", threads)
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch) / "model"
        training = run(
            TAGLOOM, "train", folder / "train.conll", "--sample", 100, "--out", model, *flags, *common
        )
        scores = run(TAGLOOM, "eval", model, folder / "test.conll", "--json", *common).json()
    return 100 * scores["layers"]["entity"]["f1"], training.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="has a folder for each corpus")
    parser.add_argument("--only", nargs="+", choices=SYSTEMS, default=SYSTEMS)
    parser.add_argument("--unlabelled", action="store_true", help="also learn from the dev set's text")
    parser.add_argument("--seeds", type=int, help="in place of each system's own number")
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    header("system", *CORPORA, "mean", "longest training")
    for name in args.only:
        flags, seeds = SYSTEMS[name]
        results = []
        for folder in (args.data / corpus for corpus in CORPORA):
            given = [*flags.split(), *(["--unlabelled", folder / "dev.conll"] if args.unlabelled else [])]
            trials = (
                trial(folder, [*given, "--seed", seed + 1], args.threads)
                for seed in range(args.seeds or seeds)
            )
            results.append(means(trials))
        scores, seconds = zip(*results, strict=True)
        row(name, *(f"{score:.1f}" for score in (*scores, mean(scores))), f"{max(seconds):.0f} s")


if __name__ == "__main__":
    main()
