"""Measures what the page asks of a server that has 50,000 annotations, and as many texts that wait."""

from __future__ import annotations

import argparse
import json
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import Any

from accuracy import COLUMNS
from process import TAGLOOM, header, row, run
from serving import Client, Record, megabytes, serving

ANNOTATIONS = 50_000
ANNOTATORS = 5
# Every tenth annotation is a second annotator's, who has missed the text's names.
DOUBLED = 10
BATCH = 5000
ROUNDS = 30
REQUESTS = {
    "the next text": "/v1/next?annotator=new",
    "a search for a common word": "/v1/texts?q=der",
    "a search for a word that no text has": "/v1/texts?q=xyzzy",
    "a search for a label and an annotator": "/v1/texts?label=PER&annotator=a1",
    "the overview": "/v1/overview",
    "the review queue": "/v1/review",
    "the status": "/v1/status",
}


def numbered(sentences: list[Record], number: int) -> Record:
    """The corpus has too few sentences, so each is used several times, after a number."""
    sentence = sentences[number % len(sentences)]
    return {"tokens": [str(number), *sentence["tokens"]], "tags": {"ner": ["O", *sentence["tags"]["outer"]]}}


def fill(client: Client, sentences: list[Record]) -> None:
    texts = ANNOTATIONS - ANNOTATIONS // DOUBLED
    lines = (
        json.dumps({"tokens": numbered(sentences, number)["tokens"]}) for number in range(texts + ANNOTATIONS)
    )
    client.call("POST", "/v1/uploads?kind=texts&name=pool.jsonl", "\n".join(lines).encode())
    for start in range(0, ANNOTATIONS, BATCH):
        records = [numbered(sentences, number % texts) for number in range(start, start + BATCH)]
        for record in records if start >= texts else []:
            record["tags"]["ner"] = ["O"] * len(record["tokens"])
        annotator = "second" if start >= texts else f"a{start // BATCH % ANNOTATORS}"
        client.call("POST", "/v1/annotations", {"sentences": records, "annotator": annotator})
    client.call("POST", "/v1/settings", {"overlap": 0.001})
    while client.state() != "idle":
        time.sleep(1)


def timed(client: Client, method: str, path: str, body: object = None) -> tuple[float, bytes]:
    started = time.perf_counter()
    answer = client.send(method, path, body)
    return time.perf_counter() - started, answer


def annotate(client: Client) -> None:
    """Accepts a text every half second, so the server trains all the time."""
    seconds: dict[str, list[float]] = defaultdict(list)
    for _ in range(ROUNDS):
        answers = {}
        for name, path in REQUESTS.items():
            took, answers[name] = timed(client, "GET", path)
            seconds[name].append(took)
        offered = json.loads(answers["the next text"])
        record = {"spans": {"ner": []}, **offered["sentences"][0]}
        body = {"record": record, "annotator": "new"}
        seconds["storing a text"].append(timed(client, "PUT", f"/v1/texts/{offered['ids'][0]}", body)[0])
        time.sleep(0.5)
    header("request", "the first after a start", "median", "longest")
    for name, all_seconds in seconds.items():
        row(
            name,
            *(f"{1000 * took:.0f} ms" for took in (all_seconds[0], median(all_seconds), max(all_seconds))),
        )


def change(client: Client) -> None:
    header("work", "time")

    def report(name: str, method: str, path: str, body: object = None) -> Any:
        took, answer = timed(client, method, path, body)
        row(name, f"{took:.1f} s")
        return answer

    rename = {"layer": "ner", "to": "names"}
    renamed = json.loads(
        report("renaming the layer, which rewrites every annotation", "POST", "/v1/renames", rename)
    )
    report("undoing that", "DELETE", f"/v1/changes/{renamed['change']}")
    phrase = {"phrase": "Jahr", "layer": "ner", "label": "TIME", "apply": True}
    report("labelling a word everywhere", "POST", "/v1/phrases", phrase)
    report("downloading the annotations", "GET", "/v1/downloads/annotations")
    report("downloading the pool's spans", "GET", "/v1/downloads/spans")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="has the folder germeval2014")
    corpus = parser.parse_args().data / "germeval2014/train.conll"
    lines = run(TAGLOOM, "convert", corpus, "--columns", COLUMNS["germeval2014"]).out.splitlines()
    with tempfile.TemporaryDirectory() as name:
        with serving("--store", name) as (port, _):
            fill(Client(port), [json.loads(line) for line in lines])
        started = time.perf_counter()
        with serving("--store", name) as (port, pid):
            start = time.perf_counter() - started
            annotate(Client(port))
            change(Client(port))
            row("starting the server", f"{start:.1f} s")
            print(f"\nPeak memory: {megabytes(pid, 'VmHWM'):,.0f} MB")


if __name__ == "__main__":
    main()
