"""Measures the installed Python package: its import, and tagging through Ray with one worker."""

from __future__ import annotations

import argparse
import os
import sys
import time
from pathlib import Path
from statistics import median

import ray
from process import header, row, run

import tagloom
import tagloom.ray

IMPORT = "import time; started = time.perf_counter(); import tagloom; print(time.perf_counter() - started)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="has the folder streusle")
    train = tagloom.read(parser.parse_args().data / "streusle/train.conll", columns="token,pos,ssc,mwe")
    print(f"import: {1000 * median(run(sys.executable, '-c', IMPORT).json() for _ in range(21)):.0f} ms")

    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    ray.init(num_cpus=1, include_dashboard=False)
    header("model", "tokens", "tokens a second", "core-hours for a billion")
    for encoder, copies in (("sparse", 20), ("small", 2)):
        tagger = tagloom.train(train, encoder=encoder)
        rows = [{"tokens": record["tokens"]} for record in train] * copies
        dataset = ray.data.from_items(rows, override_num_blocks=4 * copies)
        started = time.perf_counter()
        tagloom.ray.tag(tagger, dataset).materialize()
        seconds = time.perf_counter() - started
        tokens = sum(len(record["tokens"]) for record in rows)
        rate = tokens / seconds
        row(f"`{encoder}`", f"{tokens:,}", f"{rate:,.0f}", f"{1e9 / rate / 3600:.0f}")


if __name__ == "__main__":
    main()
