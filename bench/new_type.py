"""Prints what `--init` costs a model's old span types, on sentences that are annotated only for a new one."""

from __future__ import annotations

import argparse
import random
import tempfile
from collections.abc import Callable
from pathlib import Path

from prepare import Sentence, read
from process import TAGLOOM, header, row, run

OLD_SENTENCES = 1000
NEW_SENTENCES = 200
TASKS = [("germeval2014", 1, "ORG"), ("snips", 1, "artist"), ("malwaretextdb", 2, "Action")]
"""A corpus, the column of its spans, and the type that is new."""


def write(path: Path, sentences: list[Sentence], column: int, keeps: Callable[[str], bool]) -> Path:
    def line(cells: list[str]) -> str:
        return f"{cells[0]}\t{cells[column] if keeps(cells[column][2:]) else 'O'}\n"

    path.write_text("token\tspan\n" + "\n".join("".join(map(line, rows)) for rows in sentences), "utf-8")
    return path


def f1(model: Path, test: Path, counts: Callable[[str], bool]) -> str:
    labels = run(TAGLOOM, "eval", model, test, "--json").json()["layers"]["span"]["by_label"]
    counted = [scores for label, scores in labels.items() if counts(label)]
    correct = sum(scores["correct"] for scores in counted)
    total = sum(scores["support"] + scores["predicted"] for scores in counted)
    return f"{200 * correct / total:.1f}"


def measure(corpus: Path, column: int, new_type: str, encoder: str, scratch: Path) -> None:
    def is_old(label: str) -> bool:
        return label != new_type

    def is_new(label: str) -> bool:
        return label == new_type

    sentences = read(corpus / "train.conll")
    random.Random(1).shuffle(sentences)
    old = write(scratch / "old.tsv", sentences[:OLD_SENTENCES], column, is_old)
    new = write(scratch / "new.tsv", sentences[OLD_SENTENCES:][:NEW_SENTENCES], column, is_new)
    test = write(scratch / "test.tsv", read(corpus / "test.conll"), column, lambda _: True)
    before, after = scratch / "before", scratch / "after"
    run(TAGLOOM, "train", old, "--encoder", encoder, "--out", before)
    run(TAGLOOM, "train", new, "--init", before, "--out", after)
    scores = f1(before, test, is_old), f1(after, test, is_old), f1(after, test, is_new)
    row(f"{corpus.name}, `{new_type}`", f"`{encoder}`", *scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="has a folder for each corpus")
    data = parser.parse_args().data
    header("corpus, new type", "encoder", "old types before", "after", "the new type")
    with tempfile.TemporaryDirectory() as scratch:
        for encoder in ("sparse", "small"):
            for corpus, column, new_type in TASKS:
                measure(data / corpus, column, new_type, encoder, Path(scratch))


if __name__ == "__main__":
    main()
