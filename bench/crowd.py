"""Prints how good each way of merging annotators is: its labels' F1, and that of a tagger trained on them."""

from __future__ import annotations

import argparse
import json
import random
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from prepare import read
from process import TAGLOOM, header, row, run

Record = dict[str, Any]

MERGES = ("model", "vote", "unanimous")
SOURCES = {"clean": 1, "llm": 2, "distant": 3, "weak": 4, "crowd": 5, "expert": 6}
"""The columns of noisebench."""
SLIPS = 0.05
"""The share of spans that a simulated annotator misses or mislabels."""


def load(path: Path) -> list[Record]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def save(path: Path, records: Iterable[Record]) -> Path:
    path.write_text("".join(json.dumps(record) + "\n" for record in records), "utf-8")
    return path


def f1(result: Any) -> str:
    return f"{100 * result['layers']['ner']['f1']:.1f}"


def half(records: list[Record], parity: int) -> list[Record]:
    """The even or the odd documents of `crowd`, whose ids start with the document's number."""
    return [record for record in records if int(record["id"].split("-")[0]) % 2 == parity]


def column(data: Path, name: str) -> list[Record]:
    """The training sentences of noisebench, as one source labelled them."""
    return [
        {
            "id": number,
            "annotator": name,
            "tokens": [cells[0] for cells in rows],
            "tags": {"ner": [cells[SOURCES[name]] for cells in rows]},
        }
        for number, rows in enumerate(read(data / "noisebench/train.conll"))
    ]


def with_slips(records: list[Record], annotator: str) -> list[Record]:
    """A simulated annotator's copies, in which some spans are missed or get a random label."""
    rng = random.Random(annotator)
    labels = sorted({tag[2:] for record in records for tag in record["tags"]["ner"]})
    copies = []
    for record in records:
        tags, label = [], ""
        for tag in record["tags"]["ner"]:
            if tag[0] != "I":
                is_slip = tag != "O" and rng.random() < SLIPS
                label = rng.choice([other for other in labels if other != tag[2:]]) if is_slip else tag[2:]
            tags.append(tag[:2] + label if label else "O")
        copies.append({**record, "annotator": annotator, "tags": {"ner": tags}})
    return copies


def merged_labels(name: str, copies: list[Record], gold: list[Record], scratch: Path) -> None:
    copies_file, gold_file = save(scratch / "copies.jsonl", copies), save(scratch / "gold.jsonl", gold)
    scores, seconds = [], []
    for merge in MERGES:
        converted = run(TAGLOOM, "convert", copies_file, "--merge", merge, "--to", "jsonl", one_core=True)
        (scratch / "merged.jsonl").write_text(converted.out, "utf-8")
        scores.append(f1(run(TAGLOOM, "score", gold_file, scratch / "merged.jsonl", "--json").json()))
        seconds.append(converted.seconds)
    # Annotators' own scores compare with the merge's only if they labelled every sentence.
    names = sorted({copy["annotator"] for copy in copies})
    own = []
    for annotator in names if len(copies) == len(names) * len(gold) else []:
        own_file = save(scratch / "own.jsonl", (copy for copy in copies if copy["annotator"] == annotator))
        own.append(f1(run(TAGLOOM, "score", gold_file, own_file, "--json").json()))
    row(name, ", ".join(own), *scores, f"{seconds[0]:.1f}")


def taggers(workers: list[Record], gold: list[Record], scratch: Path) -> None:
    copies, test = (
        save(scratch / "copies.jsonl", half(workers, 0)),
        save(scratch / "test.jsonl", half(gold, 1)),
    )
    trainings: dict[str, list[object]] = {
        f"`--merge {merge}`": [copies, "--merge", merge] for merge in MERGES
    }
    trainings["the experts' labels"] = [save(scratch / "experts.jsonl", half(gold, 0))]
    for name, arguments in trainings.items():
        info = run(TAGLOOM, "train", *arguments, "--out", scratch / "model", "--json").json()
        held_out = f1(info["held_out"])
        row(name, f1(run(TAGLOOM, "eval", scratch / "model", test, "--json").json()), held_out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="has the folders crowd and noisebench")
    data = parser.parse_args().data
    workers, gold = load(data / "crowd/workers.jsonl"), load(data / "crowd/gold.jsonl")
    clean = [{**record, "annotator": None} for record in column(data, "clean")]

    def sources(*names: str) -> list[Record]:
        return [record for name in names for record in column(data, name)]

    corpora = [
        ("`crowd`", workers, gold),
        ("its even documents", half(workers, 0), half(gold, 0)),
        ("its odd documents", half(workers, 1), half(gold, 1)),
        ("`crowd`, `distant`, `llm`, `weak`", sources("crowd", "distant", "llm", "weak"), clean),
        ("`crowd`, `expert`", sources("crowd", "expert"), clean),
        ("`clean`, `expert`", sources("clean", "expert"), clean),
        ("two simulated", with_slips(clean, "first") + with_slips(clean, "second"), clean),
        ("`expert` alone", sources("expert"), clean),
    ]
    with tempfile.TemporaryDirectory() as scratch:
        header("annotators", "their own F1", *(f"`{merge}`" for merge in MERGES), "seconds for `model`")
        for name, copies, truth in corpora:
            merged_labels(name, copies, truth, Path(scratch))
        header("trained on", "test F1", "held-out F1, as `train` prints it")
        taggers(workers, gold, Path(scratch))


if __name__ == "__main__":
    main()
