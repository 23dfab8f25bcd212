"""Prints what silver labels add, what useless ones cost, and how the time grows with them.

It fails if ten times the silver text takes more than 12 times as long, so run it on a quiet machine.
"""

from __future__ import annotations

import argparse
import random
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from prepare import Sentence, read
from process import TAGLOOM, header, means, row, run

COLUMNS = {"clean": 1, "llm": 2, "distant": 3, "weak": 4}
"""Those of noisebench."""
THREE = ("llm", "distant", "weak")
SEEDS = (1, 2, 3)
MOST_GROWTH = 12

Tagger = Callable[[list[str]], str]
"""Gives the row of a token its tag."""


def save(path: Path, sentences: Sequence[Sentence], tag: Tagger) -> Path:
    blocks = ("".join(f"{cells[0]}\t{tag(cells)}\n" for cells in rows) for rows in sentences)
    path.write_text("token\tner\n" + "\n".join(blocks), "utf-8")
    return path


def column(index: int) -> Tagger:
    return lambda cells: cells[index]


class NoiseBench:
    """A file of the training sentences for each source, and one of the clean dev and test sets."""

    def __init__(self, data: Path, scratch: Path) -> None:
        train, dev, test = (read(data / f"noisebench/{name}.conll") for name in ("train", "dev", "test"))
        generator = random.Random(1)
        tags = ["O"] * 24 + ["B-PER", "B-LOC", "B-ORG", "B-MISC"]
        taggers: dict[str, Tagger] = {
            **{name: column(index) for name, index in COLUMNS.items()},
            "random": lambda _: generator.choice(tags),
            "nothing": lambda _: "O",
            "llm, with LOC as ORG": lambda cells: cells[COLUMNS["llm"]].replace("LOC", "ORG"),
            "only LOC, as PER": lambda cells: cells[1].replace("LOC", "PER") if "LOC" in cells[1] else "O",
        }
        numbered = enumerate(taggers.items())
        self.files = {name: save(scratch / f"{number}.tsv", train, tag) for number, (name, tag) in numbered}
        self.test = save(scratch / "test.tsv", dev + test, column(COLUMNS["clean"]))
        self.model = scratch / "model"

    def scores(self, gold: int, sources: Sequence[str], encoder: str) -> str:
        """The mean test F1, with the held-out F1 that `train` printed in brackets."""
        if not gold and not sources:
            return ""
        arguments: list[object] = [self.files["clean"], "--sample", gold] if gold else []
        arguments += [word for name in sources for word in ("--silver", self.files[name])]
        rows = []
        for seed in SEEDS:
            settings = ["--encoder", encoder, "--seed", seed, "--out", self.model, "--json"]
            held_out = run(TAGLOOM, "train", *arguments, *settings).json()["held_out"]
            tested = run(TAGLOOM, "eval", self.model, self.test, "--json").json()
            rows.append([100 * result["layers"]["ner"]["f1"] for result in (tested, held_out) if result])
        test, *printed = means(rows)
        return f"{test:.1f}" + "".join(f" ({f1:.1f})" for f1 in printed)


def growth(data: Path, scratch: Path) -> float:
    """Trains on 200 sentences of conll2000, with a tenth of it and then all as two sources with slips."""
    sentences = read(data / "conll2000/train.conll")
    gold = save(scratch / "gold.tsv", sentences[:200], column(2))
    generator = random.Random(1)
    seconds = []
    header("silver tokens", "seconds on one core", "MB")
    for count in (len(sentences) // 10, len(sentences) // 10 * 10):
        text, arguments = sentences[:count], list[object]()
        for name in ("first.tsv", "second.tsv"):
            source = save(scratch / name, text, lambda cells: "O" if generator.random() < 0.1 else cells[2])
            arguments += ["--silver", source]
        outcome = run(TAGLOOM, "train", gold, *arguments, "--out", scratch / "model", one_core=True)
        row(f"{sum(map(len, text)):,}", f"{outcome.seconds:.1f}", f"{outcome.megabytes:.0f}")
        seconds.append(outcome.seconds)
    return seconds[1] / seconds[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="has the folders noisebench and conll2000")
    parser.add_argument("--encoder", default="sparse", help="with another, only the first table is printed")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        corpus = NoiseBench(options.data, Path(scratch))
        header("gold sentences", "gold alone", "with `llm`", "with all three")
        for gold in (0, 50, 200):
            row(gold, *(corpus.scores(gold, sources, options.encoder) for sources in ((), ["llm"], THREE)))
        if options.encoder != "sparse":
            return
        header("source", "50 gold sentences", "200")
        for name in list(corpus.files)[len(COLUMNS) :]:
            row(name, *(corpus.scores(gold, [name], "sparse") for gold in (50, 200)))
        if (factor := growth(options.data, Path(scratch))) > MOST_GROWTH:
            sys.exit(f"ten times the silver text took {factor:.1f} times as long")


if __name__ == "__main__":
    main()
