"""Simulates annotating what `tagloom suggest` picks, against random sentences with as many tokens."""

from __future__ import annotations

import argparse
import json
import random
import tempfile
from itertools import accumulate
from pathlib import Path
from statistics import mean
from typing import Any

from accuracy import COLUMNS, SEEDS
from process import TAGLOOM, header, means, row, run

CORPORA = {
    "streusle": "STREUSLE",
    "conll2000": "CoNLL-2000",
    "malwaretextdb": "MalwareTextDB",
    "snips": "SNIPS",
}
START = 100
"""The sentences that are labelled before the first suggestion."""
CHOSEN = 200
"""The sentences that are added, over all rounds."""
ROUNDS = 4
DRAWS = 2
"""The last point of the random baseline is the mean of this many draws."""

SCRATCH = tempfile.TemporaryDirectory()
MODEL = Path(SCRATCH.name) / "model"
Record = dict[str, Any]


def write(name: str, records: list[Record]) -> Path:
    path = Path(SCRATCH.name) / f"{name}.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in records), "utf-8")
    return path


def tokens(records: list[Record]) -> int:
    return sum(len(record["tokens"]) for record in records)


def score(records: list[Record], folder: Path) -> float:
    """Trains MODEL, and returns its test F1 as the mean over layers."""
    run(TAGLOOM, "train", write("train", records), "--out", MODEL)
    scores = run(TAGLOOM, "eval", MODEL, folder / "test.conll", "--columns", COLUMNS[folder.name], "--json")
    return 100 * float(mean(layer["f1"] for layer in scores.json()["layers"].values()))


def simulate(folder: Path, seed: int, rounds: int) -> list[list[float]]:
    """At the start and after each round: the tokens that are labelled, and F1 by `suggest` and at random."""
    lines = run(
        TAGLOOM, "convert", folder / "train.conll", "--columns", COLUMNS[folder.name]
    ).out.splitlines()
    corpus = [{"tokens": record["tokens"], "tags": record["tags"]} for record in map(json.loads, lines)]
    random.Random(seed).shuffle(corpus)
    labelled, rest = corpus[:START], corpus[START:]
    pool = write("pool", [{"id": index, "tokens": record["tokens"]} for index, record in enumerate(rest)])
    points = [[tokens(labelled), score(labelled, folder)]]
    for _ in range(rounds):
        picked = run(
            TAGLOOM, "suggest", MODEL, pool, "-n", CHOSEN // rounds, "--exclude", write("done", labelled)
        )
        labelled += [rest[json.loads(line)["id"]] for line in picked.out.splitlines()]
        points.append([tokens(labelled), score(labelled, folder)])

    def at_random(budget: float, draw: int) -> float:
        """Takes random sentences until they reach the budget, so never fewer tokens than `suggest`."""
        order = corpus[:START] + random.Random(100 * seed + draw).sample(rest, len(rest))
        count = sum(total < budget for total in accumulate(len(record["tokens"]) for record in order))
        return score(order[: count + 1], folder)

    later = [
        [*point, mean(at_random(point[0], draw) for draw in range(DRAWS if point is points[-1] else 1))]
        for point in points[1:]
    ]
    return [[*points[0], points[0][1]], *later]


def panel(title: str, curve: list[list[float]]) -> str:
    first, last = curve[0][0], curve[-1][0]
    low, high = 2 * int(curve[0][1] // 2), 2 * int(max(max(point[1:]) for point in curve) // 2) + 2

    def x(count: float) -> int:
        return round(232 * (count - first) / (last - first))

    def y(f1: float) -> int:
        return round(190 * (high - f1) / (high - low))

    parts = [f'<text x="116" y="-10">{title}</text><text x="116" y="226">labelled tokens</text>']
    for f1 in range(low, high + 1, 2):
        parts.append(f'<path d="M0 {y(f1)}h232" stroke="#e4e4e4"/><text x="-14" y="{y(f1) + 4}">{f1}</text>')
    parts += [f'<text x="{x(point[0])}" y="207">{point[0]:.0f}</text>' for point in curve]
    for column, name, colour, dashes in (1, "suggest", "#0072b2", "none"), (2, "random", "#d55e00", "6 3"):
        line = " ".join(f"{x(point[0])},{y(point[column])}" for point in curve)
        style = f'fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}"'
        parts.append(f'<polyline points="{line}" {style}/><path d="M140 {141 + 18 * column}h28" {style}/>')
        parts.append(f'<text x="200" y="{145 + 18 * column}">{name}</text>')
    return "\n".join(parts)


def figure(panels: list[str]) -> str:
    style = 'font-family="Helvetica, Arial, sans-serif" font-size="12" text-anchor="middle" fill="#222"'
    placed = (
        f'<g transform="translate({52 + 296 * index} 28)">{content}</g>'
        for index, content in enumerate(panels)
    )
    size = 'width="900" height="266"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}><rect {size} fill="#fff"/>'
    title = '<text transform="translate(16 123) rotate(-90)">F1, mean over layers</text>'
    return "\n".join([start, title, *placed, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="has a folder for each corpus")
    parser.add_argument("--figure", type=Path, default=Path("suggest.svg"))
    arguments = parser.parse_args()
    panels = []
    header("corpus", "rounds", "tokens", "`suggest`", "random", "gain")
    for folder, title in CORPORA.items():
        for rounds in 1, ROUNDS:
            runs = [simulate(arguments.data / folder, seed, rounds) for seed in SEEDS]
            curve = [means(points) for points in zip(*runs, strict=True)]
            count, suggested, at_random = curve[-1]
            row(
                title,
                rounds,
                f"{count:,.0f}",
                f"{suggested:.1f}",
                f"{at_random:.1f}",
                f"{suggested - at_random:.1f}",
            )
        panels.append(panel(title, curve))
    arguments.figure.write_text(figure(panels[:3]), "utf-8")


if __name__ == "__main__":
    main()
