"""Times `prelabel --rules` on one core, with made-up names and text. Run it on a quiet Linux machine.

It fails if 100,000 phrases label fewer than 200,000 tokens a second, or if ten times the text takes a
pattern more than 12 times as long. Times are those of the whole command, reading the rules included.
"""

from __future__ import annotations

import argparse
import json
import random
import sys
import tempfile
from pathlib import Path

from process import TAGLOOM, Outcome, header, row, run

PHRASES = 100_000
LEAST_TOKENS_A_SECOND = 200_000
MOST_GROWTH = 12
SYLLABLES = [consonant + vowel for consonant in "bdfghklmnprstvw" for vowel in "aeiou"]
USUAL_PATTERNS = [
    r"/\d{1,2}/\d{1,2}/\d{4}/",
    r"/\d+(\.\d+)? ?(kg|km|mg)/i",
    r"/[\w.]+@[\w.]+/",
    r"/[A-Z]{2,4}-\d+/",
    r"/\p{Lu}\w+ (Ltd|Inc)/",
]
#: Each with the piece that its text repeats.
HARD_PATTERNS = [
    ("/(a+)+b/", "a"),  # Exponential for a backtracking engine.
    ("/.*[^A-Z .]|[A-Z]+/", "AA AA AA. "),  # Quadratic for repeated searches.
    (r"/x(\w+\W+){1,20}\w+/", "Ab ab ab. "),  # Keeps many states alive, and never matches.
]


def word(generator: random.Random) -> str:
    return "".join(generator.choices(SYLLABLES, k=generator.randint(1, 4)))


def names(generator: random.Random) -> list[str]:
    """Distinct phrases of one to three words, many of which start alike."""
    found: dict[str, None] = {}
    while len(found) < PHRASES:
        found[" ".join(word(generator).title() for _ in range(generator.randint(1, 3)))] = None
    return list(found)


def text(generator: random.Random, listed: list[str], tokens: int) -> str:
    """Sentences of about 20 tokens, with two listed names in each."""
    words = [word(generator) for _ in range(20_000)]
    lines = []
    for _ in range(tokens // 20):
        parts = generator.choices(words, k=15) + generator.choices(listed, k=2)
        generator.shuffle(parts)
        lines.append(" ".join(parts) + ".\n")
    return "".join(lines)


def prelabel(folder: Path, rules: list[str], content: str) -> Outcome:
    """The fastest of three runs."""
    table = "".join(f"{rule}\tTYPE{index % 4}\n" for index, rule in enumerate(rules))
    (folder / "rules.tsv").write_text("phrase\tlabel\n" + table, "utf-8")
    (folder / "text.txt").write_text(content, "utf-8")
    flags = ("--from", "text", "--rules", folder / "rules.tsv", "--out", folder / "silver.jsonl")
    runs = (run(TAGLOOM, "prelabel", folder / "text.txt", *flags, one_core=True) for _ in range(3))
    return min(runs, key=lambda outcome: outcome.seconds)


def speed(folder: Path, size: int) -> bool:
    generator = random.Random(1)
    listed = names(generator)
    content = text(generator, listed, size)
    header("rules", "tokens", "spans", "time", "tokens a second", "memory")
    rates = []
    for name, patterns in ((f"{PHRASES:,} phrases", []), ("the same and 5 patterns", USUAL_PATTERNS)):
        outcome = prelabel(folder, listed + patterns, content)
        tokens = spans = 0
        with (folder / "silver.jsonl").open(encoding="utf-8") as lines:
            for record in map(json.loads, lines):
                tokens += len(record["tokens"])
                spans += len(record["spans"]["ner"])
        rates.append(tokens / outcome.seconds)
        used = f"{outcome.seconds:.1f} s", f"{rates[-1]:,.0f}", f"{outcome.megabytes:.0f} MB"
        row(name, f"{tokens:,}", f"{spans:,}", *used)
    return rates[0] >= LEAST_TOKENS_A_SECOND


def growth(folder: Path, size: int) -> bool:
    """Each text is one record, which is where a search that is worse than linear would show."""
    header("pattern", f"{size // 10:,} characters", f"{size:,}", "times as long")
    ratios = []
    for pattern, piece in HARD_PATTERNS:
        short, long = (
            prelabel(folder, [pattern], piece * (length // len(piece))).seconds
            for length in (size // 10, size)
        )
        ratios.append(long / short)
        row("`" + pattern.replace("|", r"\|") + "`", f"{short:.2f} s", f"{long:.2f} s", f"{ratios[-1]:.1f}")
    return max(ratios) <= MOST_GROWTH


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1_000_000, help="tokens, and characters for the patterns")
    size = parser.parse_args().size
    with tempfile.TemporaryDirectory() as folder:
        is_fast, is_linear = speed(Path(folder), size), growth(Path(folder), size)
    if not (is_fast and is_linear):
        sys.exit("too slow" if is_linear else "a pattern takes more than linear time")


if __name__ == "__main__":
    main()
