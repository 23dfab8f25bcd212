"""How soon and how well `tagloom serve` learns a correction, and what that does to other sentences."""

from __future__ import annotations

import argparse
import json
import os
import tempfile
import time
from pathlib import Path
from statistics import median

from accuracy import COLUMNS
from process import TAGLOOM, header, hide_all_but_avx2, row, run, slashed
from serving import Client, Record, serving

STORED = 500
CORRECTIONS = 20


def dev_scores(client: Client, dev: Path) -> list[float]:
    tokens = [json.loads(line)["tokens"] for line in dev.read_text("utf-8").splitlines()]
    tagged = client.call("POST", "/v1/tag", {"sentences": tokens})["sentences"]
    predicted = dev.with_name("predicted.jsonl")
    predicted.write_text("\n".join(map(json.dumps, tagged)), "utf-8")
    return [
        100 * layer["f1"]
        for layer in run(TAGLOOM, "score", dev, predicted, "--json").json()["layers"].values()
    ]


def correct(name: str, test: list[Record], dev: Path, pauses: bool, *arguments: object) -> None:
    """Corrects sentences that the model gets wrong. With `pauses`, thorough trainings start in between."""
    with serving(*arguments) as (port, _):
        client = Client(port)
        while client.state() != "idle":
            time.sleep(0.2)
        before = dev_scores(client, dev)
        delays: list[float] = []
        right = 0

        def is_right(record: Record) -> bool:
            return bool(client.post("/v1/tag", record["tokens"])["sentences"][0]["tags"] == record["tags"])

        for record in test:
            if len(delays) == CORRECTIONS or is_right(record):
                continue
            started = time.monotonic()
            client.post("/v1/annotations", record)
            while client.state() == "learning":
                time.sleep(0.005)
            delays.append(time.monotonic() - started)
            right += is_right(record)
            time.sleep(pauses * (len(delays) % 4))
        timing = f"{median(delays):.2f} s, {max(delays):.2f} s"
        row(name, timing, f"{right} of {len(delays)}", slashed(before), slashed(dev_scores(client, dev)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="has the folder streusle")
    parser.add_argument("--encoders", nargs="+", default=["sparse", "small"])
    parser.add_argument("--no-pauses", action="store_true", help="so that dev shows the corrections alone")
    parser.add_argument("--avx2", action="store_true", help="hides AVX-512, VNNI and AMX")
    arguments = parser.parse_args()
    train, dev, test = (
        run(
            TAGLOOM, "convert", arguments.data / f"streusle/{name}.conll", "--columns", COLUMNS["streusle"]
        ).out.splitlines()
        for name in ("train", "dev", "test")
    )
    records = [{"tokens": record["tokens"], "tags": record["tags"]} for record in map(json.loads, test)]
    header("the server has", "median and longest", "then right", "dev F1 before", "after")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ.update(TAGLOOM_CACHE_DIR=scratch, TAGLOOM_CACHE_MB="")
        if arguments.avx2:
            hide_all_but_avx2(folder)
        for name, lines in {"stored": train[:STORED], "rest": train[STORED:], "dev": dev}.items():
            (folder / f"{name}.jsonl").write_text("\n".join(lines), "utf-8")
        for encoder in arguments.encoders:
            model = folder / f"{encoder}.model"
            run(TAGLOOM, "train", folder / "rest.jsonl", "--encoder", encoder, "--out", model)
            for name, first in {
                f"`{encoder}`": ("--encoder", encoder),
                f"a `{encoder}` MODEL": (model,),
            }.items():
                store = ("--store", tempfile.mkdtemp(dir=scratch), "--train", folder / "stored.jsonl")
                correct(name, records, folder / "dev.jsonl", not arguments.no_pauses, *first, *store)


if __name__ == "__main__":
    main()
