"""Measures how well plain text that is hard-wrapped is told from text with a sentence on each line."""

from __future__ import annotations

import argparse
import json
import random
import re
import tempfile
import textwrap
from collections.abc import Callable
from pathlib import Path

from prepare import read
from process import TAGLOOM, header, row, run, slashed

PROSE = ("crossner-ai", "conll2000", "bioscope", "germeval2014", "realec", "sst", "chinese-gsd")
#: Many of their sentences have no final punctuation.
FRAGMENTS = ("noisebench", "wnut17", "snips", "mit-movie")
SENTENCES_PER_FILE = (3, 10, 100)
WIDTHS = (30, 40, 60, 72, 80, 100, 120)
FILES = 140

Layout = Callable[[list[str], random.Random], tuple[list[str], set[int]]]
"""Gives the lines of a file, and the numbers of those that must go on from the one before."""


def sentences(path: Path) -> list[str]:
    """The sentences of a column file, with their punctuation set as in running text."""
    space = "" if "chinese" in path.parent.name else " "
    texts = (space.join(cells[0] for cells in sentence) for sentence in read(path))
    return [re.sub(r" ([.,;:!?)]|'s|n't)(?= |$)", r"\1", text).replace("( ", "(") for text in texts]


def wrapped(texts: list[str], chance: random.Random) -> tuple[list[str], set[int]]:
    """Paragraphs of up to five sentences. A break between two of them cuts no entity, and is not counted."""
    is_spaced = " " in texts[0][:20]
    width = chance.choice(WIDTHS) // (1 if is_spaced else 2)
    lines: list[str] = []
    inside = set()
    while texts:
        count = chance.randint(1, 5)
        paragraph, texts = texts[:count], texts[count:]
        letters = [len("".join(paragraph[:end]).replace(" ", "")) for end in range(count)]
        done = 0
        for line in textwrap.wrap((" " if is_spaced else "").join(paragraph), width):
            lines.append(line)
            inside |= set() if done in letters else {len(lines)}
            done += len(line.replace(" ", ""))
        lines.append("")
    return lines, inside


def by_line(texts: list[str], chance: random.Random) -> tuple[list[str], set[int]]:
    """Half of the files have a blank line here and there."""
    rate = chance.choice((0, 0.3))
    return [line for text in texts for line in ([text, ""] if chance.random() < rate else [text])], set()


def bare(texts: list[str], chance: random.Random) -> tuple[list[str], set[int]]:
    return by_line([text.lower().rstrip(".!?。 ") for text in texts], chance)


def share_right(texts: list[str], size: int, layout: Layout) -> float:
    """The percentage of breaks inside sentences that are joined, or without any, of files read by line."""
    chance = random.Random(size)
    with tempfile.TemporaryDirectory() as folder:
        files = {}
        for number in range(FILES):
            start = chance.randrange(len(texts) - size)
            path = Path(folder, f"{number}.txt")
            lines, _ = files[str(path)] = layout(texts[start : start + size], chance)
            path.write_text("\n".join(lines) + "\n", "utf-8")
        output = run(TAGLOOM, "convert", folder, "--skip-bad", "--to", "jsonl").out
    # A few lines of one word each are taken for a column of tokens, which has no place in its file.
    records = map(json.loads, output.split("\n")[:-1])
    starts = {(record["file"], record["line"]) for record in records if "file" in record}
    were_read = {file for file, _ in starts}
    breaks = [(file, line) for file, (_, inside) in files.items() for line in inside]
    if breaks:
        return 100 * sum(each[0] in were_read and each not in starts for each in breaks) / len(breaks)
    whole = (all((file, line + 1) in starts for line in range(len(files[file][0]))) for file in files)
    return 100 * sum(whole) / FILES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="has a folder for each corpus")
    parser.add_argument("--split", default="test", choices=("dev", "test"))
    arguments = parser.parse_args()
    print(f"Percentages, for files of {' / '.join(map(str, SENTENCES_PER_FILE))} sentences")
    header("corpus", "wrapped: breaks joined", "by line: files kept", "of similar lengths", "bare lower case")
    for corpus in PROSE + FRAGMENTS:
        texts = sentences(arguments.data / corpus / f"{arguments.split}.conll")
        cases = ((texts, wrapped), (texts, by_line), (sorted(texts, key=len), by_line), (texts, bare))
        shares = (
            [share_right(given, size, layout) for size in SENTENCES_PER_FILE] for given, layout in cases
        )
        row(corpus, *map(slashed, shares))


if __name__ == "__main__":
    main()
