"""Trains `base` with an empty cache of vectors, and again with one more sentence, on one core."""

from __future__ import annotations

import argparse
import os
import tempfile
from pathlib import Path
from statistics import median

from accuracy import COLUMNS
from process import TAGLOOM, header, hide_all_but_avx2, row, run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="has the folders streusle and crossner-music")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--avx2", action="store_true", help="hides AVX-512, VNNI and AMX")
    arguments = parser.parse_args()
    header("99 sentences, and then 100", "first", "again", "share")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ.update(TAGLOOM_CACHE_DIR=scratch, TAGLOOM_CACHE_MB="")
        if arguments.avx2:
            hide_all_but_avx2(folder)

        def seconds(lines: list[str], flags: tuple[object, ...]) -> float:
            (folder / "train.jsonl").write_text("\n".join(lines), "utf-8")
            flags += ("--encoder", "base", "--out", folder / "model")
            return run(TAGLOOM, "train", folder / "train.jsonl", *flags, one_core=True).seconds

        for corpus in ("crossner-music", "streusle"):
            columns = ("--columns", COLUMNS.get(corpus, "token,entity"))
            train, dev = (
                run(TAGLOOM, "convert", arguments.data / corpus / f"{name}.conll", *columns).out
                for name in ("train", "dev")
            )
            (folder / "dev.jsonl").write_text(dev, "utf-8")
            for name, flags in {
                corpus: (),
                f"{corpus}, with `--dev`": ("--dev", folder / "dev.jsonl"),
            }.items():
                rounds = []
                for _ in range(arguments.rounds):
                    run(TAGLOOM, "cache", "--clear")
                    rounds.append([seconds(train.splitlines()[:count], flags) for count in (99, 100)])
                first, again = map(median, zip(*rounds, strict=True))
                row(name, f"{first:.1f} s", f"{again:.1f} s", f"{median(b / a for a, b in rounds):.2f}")


if __name__ == "__main__":
    main()
