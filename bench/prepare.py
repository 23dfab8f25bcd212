"""Derives in DATA two stand-ins for the paper's FAMULUS documents, and text for its character model."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

Sentence = list[list[str]]
"""A row for each token."""

SENTENCES_PER_DOCUMENT = 10
TYPES = ("PER", "LOC", "ORG", "OTH")
ENGLISH = ("streusle", "sst", "conll2000", "wnut17", "realec", "snips")


def read(path: Path) -> list[Sentence]:
    blocks = path.read_text("utf-8").split("\n\n")
    sentences = ([line.split("\t") for line in block.split("\n") if "\t" in line] for block in blocks)
    return [sentence for sentence in sentences if sentence]


def documents(sentences: list[Sentence]) -> Iterator[Sentence]:
    """Adjacent sentences, joined into one sequence."""
    for start in range(0, len(sentences), SENTENCES_PER_DOCUMENT):
        yield [row for sentence in sentences[start : start + SENTENCES_PER_DOCUMENT] for row in sentence]


def types(sentences: list[Sentence]) -> Iterator[Sentence]:
    """A layer for each type of GermEval's outer entities, with its derived and partial forms."""
    for sentence in sentences:
        yield [[token, *(tag if tag[2:5] == kind else "O" for kind in TYPES)] for token, tag, _ in sentence]


def derive(source: Path, target: Path, change: Callable[[list[Sentence]], Iterator[Sentence]]) -> None:
    target.mkdir(exist_ok=True)
    for name in ("train.conll", "dev.conll", "test.conll"):
        blocks = ("".join("\t".join(row) + "\n" for row in rows) for rows in change(read(source / name)))
        (target / name).write_text("\n".join(blocks), "utf-8")


def plain_text(data: Path) -> str:
    """The words of the English training sets, a sentence on each line."""
    sentences = (sentence for name in ENGLISH for sentence in read(data / name / "train.conll"))
    return "".join(" ".join(row[0] for row in sentence) + "\n" for sentence in sentences)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="has a folder for each corpus")
    data = parser.parse_args().data
    derive(data / "bioscope", data / "bioscope-documents", documents)
    derive(data / "germeval2014", data / "germeval-types", types)
    (data / "english.txt").write_text(plain_text(data), "utf-8")


if __name__ == "__main__":
    main()
