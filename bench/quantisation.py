"""What 8-bit products cost in test F1, from 100 sentences of STREUSLE and of four entity corpora."""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path
from statistics import mean

from accuracy import COLUMNS
from entities import CORPORA
from process import TAGLOOM, header, row, run


def scores(folder: Path, model: Path, *flags: object) -> dict[str, float]:
    """Each layer's F1, by the name of its corpus and its own."""
    common = ("--columns", COLUMNS.get(folder.name, "token,entity"), "--threads", 1)
    run(TAGLOOM, "train", folder / "train.conll", "--sample", 100, "--out", model, *flags, *common)
    layers = run(TAGLOOM, "eval", model, folder / "test.conll", "--json", *common).json()["layers"]
    return {f"{folder.name} `{name}`": 100 * layer["f1"] for name, layer in layers.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="has the corpora's folders")
    parser.add_argument("--encoder", default="base")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    header("layer", "`--quantise none`", "`int8`", "difference")
    differences = []
    with tempfile.TemporaryDirectory() as scratch:
        for corpus in ("streusle", *CORPORA):
            paths = (arguments.data / corpus, Path(scratch) / "model")
            exact, rounded = (
                [
                    scores(*paths, "--encoder", arguments.encoder, "--quantise", how, "--seed", seed)
                    for seed in range(1, arguments.seeds + 1)
                ]
                for how in ("none", "int8")
            )
            for layer in exact[0]:
                before, after = (mean(by_layer[layer] for by_layer in runs) for runs in (exact, rounded))
                differences.append(after - before)
                row(layer, f"{before:.1f}", f"{after:.1f}", f"{after - before:+.2f}")
    row("mean", "", "", f"{mean(differences):+.2f}")


if __name__ == "__main__":
    main()
