"""Measures `tagloom serve` on loopback, with a sparse model of STREUSLE's three layers."""

from __future__ import annotations

import argparse
import http.client
import json
import re
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle, takewhile
from pathlib import Path
from statistics import median, quantiles
from typing import Any

from accuracy import COLUMNS
from process import TAGLOOM, header, row, run

CLIENTS = 64
SECONDS = 60
SWAP_CLIENTS = 16
SWAPS = 20
LEFT_OUT = 500
POOLS = (100_000, 1_000_000)
Record = dict[str, Any]


class Client:
    def __init__(self, port: int) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port)

    def send(self, method: str, path: str, body: object = None) -> bytes:
        sent = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        self.connection.request(method, path, sent)
        response = self.connection.getresponse()
        answer = response.read()
        if response.status != 200:
            raise RuntimeError(json.loads(answer)["error"]["message"])
        return answer

    def call(self, method: str, path: str, body: object = None) -> Any:
        return json.loads(self.send(method, path, body))

    def post(self, path: str, sentence: object) -> Any:
        return self.call("POST", path, {"sentences": [sentence]})

    def state(self) -> Any:
        return self.call("GET", "/v1/status")["training"]["state"]

    def milliseconds(self, record: Record) -> float:
        started = time.perf_counter()
        self.post("/v1/tag", " ".join(record["tokens"]))
        return 1000 * (time.perf_counter() - started)


@contextmanager
def serving(*arguments: object) -> Iterator[tuple[int, int]]:
    """The server's port and process id."""
    with tempfile.NamedTemporaryFile("a") as log:
        server = subprocess.Popen([TAGLOOM, "serve", *map(str, arguments), "--port", "0"], stderr=log)
        try:
            while not (port := re.search(r"Listening on .*:(\d+)\n", Path(log.name).read_text())):
                if server.poll() is not None:
                    raise RuntimeError(Path(log.name).read_text())
                time.sleep(0.05)
            yield int(port[1]), server.pid
        finally:
            server.terminate()
            server.wait()


def megabytes(pid: int, measure: str = "VmRSS") -> float:
    return int(re.findall(rf"{measure}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def latencies(times: list[float]) -> str:
    return f"median {median(times):.1f} ms, 99th percentile {quantiles(times, n=100)[-1]:.1f} ms"


def tagging(model: Path, test: list[Record]) -> None:
    with serving(model) as (port, pid):
        client = Client(port)
        row("one client, one sentence", latencies([client.milliseconds(record) for record in test * 10]))
        end = time.monotonic() + SECONDS

        def keep_asking(first: int) -> list[float]:
            client = Client(port)
            records = cycle(test[first:] + test[:first])
            times = []
            while time.monotonic() < end:
                times.append(client.milliseconds(next(records)))
            return times

        with ThreadPoolExecutor(CLIENTS) as pool:
            clients = pool.map(keep_asking, range(CLIENTS))
            memory = []
            for _ in range(6):
                time.sleep(SECONDS / 6 - 0.1)
                memory.append(f"{megabytes(pid):.0f}")
            times = [milliseconds for client_times in clients for milliseconds in client_times]
        row(f"{CLIENTS} clients for {SECONDS} s", f"{len(times):,} requests, none failed; {latencies(times)}")
        row("memory every 10 s of that", ", ".join(memory) + " MB")


def swapping(models: list[Path], test: list[Record]) -> None:
    """Renames the `models` onto the served file in turn, each when the one before has answered."""
    served, fresh = models[0].with_name("served"), models[0].with_name("fresh")
    shutil.copy(models[0], served)
    with serving(served) as (port, pid), ThreadPoolExecutor(SWAP_CLIENTS) as pool:
        done = threading.Event()
        delays = []

        def keep_asking(first: int) -> list[float]:
            client = Client(port)
            records = takewhile(lambda _: not done.is_set(), cycle(test[first:] + test[:first]))
            return [client.milliseconds(record) for record in records]

        clients = pool.map(keep_asking, range(SWAP_CLIENTS))
        try:
            client = Client(port)
            for swap in range(1, SWAPS + 1):
                old = client.post("/v1/tag", "")["model_version"]
                shutil.copy(models[swap % len(models)], fresh)
                fresh.replace(served)
                started = time.monotonic()
                while client.post("/v1/tag", "")["model_version"] == old:
                    time.sleep(0.01)
                delays.append(time.monotonic() - started)
        finally:
            done.set()
        times = [milliseconds for client_times in clients for milliseconds in client_times]
        work = f"{SWAP_CLIENTS} clients during {SWAPS} swaps of the model"
        row(work, f"{len(times):,} requests, none failed; {latencies(times)}")
        outcome = f"median {median(delays):.2f} s, longest {max(delays):.2f} s"
        row("from a swap until the new model answers", outcome)
        row("peak memory of that", f"{megabytes(pid, 'VmHWM'):.0f} MB")


def import_once(pool: Path) -> tuple[float, float, float]:
    """The seconds and the megabytes written until the server listens, and its peak memory."""
    with tempfile.TemporaryDirectory() as name:
        started = time.perf_counter()
        with serving("--store", Path(name) / "store", "--pool", pool) as (_, pid):
            written = int(re.findall(r"wchar: (\d+)", Path(f"/proc/{pid}/io").read_text())[0])
            return time.perf_counter() - started, written / 1e6, megabytes(pid, "VmHWM")


def importing(texts: list[str]) -> None:
    """The median of five rounds, in which the pools take turns, so that a busy host slows them alike."""
    with tempfile.TemporaryDirectory() as name:
        pools = [Path(name) / f"{lines}.txt" for lines in POOLS]
        for pool, lines in zip(pools, POOLS, strict=True):
            pool.write_text("".join(f"{line} {texts[line % len(texts)]}\n" for line in range(lines)), "utf-8")
        rounds = [[import_once(pool) for pool in pools] for _ in range(5)]
    header("lines in the pool", "time", "written", "peak memory")
    for lines, measurements in zip(POOLS, zip(*rounds, strict=True), strict=True):
        seconds, written, memory = map(median, zip(*measurements, strict=True))
        row(f"{lines:,}", f"{seconds:.2f} s", f"{written:.0f} MB", f"{memory:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="has the folder streusle")
    parser.add_argument("--only-pool", action="store_true", help="measures only the import of a pool")
    arguments = parser.parse_args()
    folder = arguments.data / "streusle"
    train, test = (
        run(TAGLOOM, "convert", folder / name, "--columns", COLUMNS["streusle"]).out.splitlines()
        for name in ("train.conll", "test.conll")
    )
    records = [{"tokens": record["tokens"], "tags": record["tags"]} for record in map(json.loads, test)]
    importing([" ".join(record["tokens"]) for record in records])
    if arguments.only_pool:
        return
    with tempfile.TemporaryDirectory() as name:
        rest, model = Path(name) / "rest.jsonl", Path(name) / "model"
        rest.write_text("\n".join(train[LEFT_OUT:]), "utf-8")
        run(TAGLOOM, "train", rest, "--out", model)
        header("work", "result")
        tagging(model, records)
        run(TAGLOOM, "train", rest, "--seed", 2, "--out", model.with_name("other"))
        swapping([model, model.with_name("other")], records)


if __name__ == "__main__":
    main()
