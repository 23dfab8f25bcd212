"""Tagging and experiments on Ray, against the same work on one machine."""

import json
from pathlib import Path

from isolation import run_with_ray


def runs(folder):
    return [json.loads(line) | {"seconds": 0} for line in Path(folder, "runs.jsonl").read_text().splitlines()]


def test_two_nodes_give_one_machines_results_though_workers_are_killed(tagger, train, harbour, command):
    texts = [" ".join(record["tokens"]) for record in train] * 100
    tagger.save("m")
    Path("texts.json").write_text(json.dumps(texts))
    corpus = f'[corpora.harbour]\ntrain = "{harbour}/train.tsv"\ntest = "{harbour}/test.tsv"\n'
    Path("plan.toml").write_text(
        f'sizes = [20, 60]\nseeds = 2\ncouplings = ["multi-head", "stacked"]\n{corpus}'
    )
    Path("broken.toml").write_text(f'seeds = 1\n{corpus}settings = {{ layers = ["absent"] }}')
    run_with_ray(Path(__file__).with_name("on_two_nodes.py"))

    rows = json.loads(Path("rows.json").read_text())
    assert [row["text"] for row in rows] == texts
    for row, wanted in zip(rows, tagger.tag(texts), strict=True):
        assert (row["predicted_pos"], row["predicted_ner_spans"]) == (
            wanted["tags"]["pos"],
            wanted["spans"]["ner"],
        )

    assert command("experiment", "plan.toml", "--out", "alone") == Path("tables.md").read_text()
    assert runs("spread") == runs("alone") and len(runs("alone")) == 8
    assert command("experiment", "plan.toml", "--out", "spread", "--dry-run") == ""
    assert "`absent` is not a layer" in Path("error.txt").read_text()
    assert "`absent` is not a layer" in runs("broken")[0]["error"]
