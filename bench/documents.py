"""Checks that tagging ten times the documents takes at most 12 times as long, in the same memory."""

from __future__ import annotations

import argparse
import random
import sys
import tempfile
import textwrap
from pathlib import Path

from process import TAGLOOM, header, row, run

EXAMPLE = Path(__file__).parents[1] / "examples/harbour/train.tsv"
MOST_TIME = 12
#: The list of a folder's files is the only thing that grows with it.
MOST_MEMORY = 1.2
RUNS = 3


def write_documents(folder: Path, sentences: list[str], count: int) -> None:
    """Wrapped reports of eight paragraphs. A third have CRLF, and a third are Markdown."""
    chance = random.Random(count)
    for number in range(count):
        paragraphs = [textwrap.fill(" ".join(chance.sample(sentences, 5)), 72) for _ in range(8)]
        name, title, newline = (("txt", "", "\n"), ("txt", "", "\r\n"), ("md", "# ", "\n"))[number % 3]
        path = folder / str(number // 100) / f"report-{number % 100}.{name}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(
            "\n\n".join([f"{title}Report {number}", *paragraphs]) + "\n", "utf-8", newline=newline
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=1000, help="how many the smaller folder has")
    fewer = parser.parse_args().documents
    sentences = run(TAGLOOM, "convert", EXAMPLE, "--to", "text").out.splitlines()
    header("documents", "time", "memory")
    with tempfile.TemporaryDirectory() as scratch:
        model, table = Path(scratch, "model"), Path(scratch, "spans.csv")
        run(TAGLOOM, "train", EXAMPLE, "--out", model)
        seconds, megabytes = [], []
        for count in (fewer, 10 * fewer):
            folder = Path(scratch, str(count))
            write_documents(folder, sentences, count)
            runs = [run(TAGLOOM, "tag", model, folder, "--to", "spans", "--out", table) for _ in range(RUNS)]
            seconds.append(min(outcome.seconds for outcome in runs))
            megabytes.append(min(outcome.megabytes for outcome in runs))
            row(f"{count:,}", f"{seconds[-1]:.2f} s", f"{megabytes[-1]:.0f} MB")
    time, memory = seconds[1] / seconds[0], megabytes[1] / megabytes[0]
    row("ratio", f"{time:.1f}", f"{memory:.2f}")
    if time > MOST_TIME or memory > MOST_MEMORY:
        sys.exit(f"the ratios may be at most {MOST_TIME} and {MOST_MEMORY}")


if __name__ == "__main__":
    main()
