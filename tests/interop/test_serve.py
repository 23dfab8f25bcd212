"""The routes under /v1, the store, and retraining."""

import base64
import json
import os
import random
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest
from conftest import BINARY, ROOT
from server import sentence, spans_of

BOATS = [
    sentence(f"The [{name}|BOAT] left at noon.") for name in ("Tern", "Gannet", "Puffin", "Skua", "Petrel")
]


def test_it_tags_as_the_command_does(serve, model, tagloom):
    server = serve(model)
    given = {"id": 7, "text": "🚢 Oda Brisk sailed to Velm. It rained."}
    answer = server.ok("/v1/tag", {"sentences": [given, given["text"], ["Oda", "sailed"], ""]})
    lines = [given, {"text": given["text"]}, {"tokens": ["Oda", "sailed"]}, {"text": ""}]
    printed = tagloom("tag", model, stdin="".join(json.dumps(line) + "\n" for line in lines))
    assert answer["sentences"] == [json.loads(line) for line in printed.splitlines()]
    assert answer["model_version"] == serve(model).ok("/v1/status")["model_version"]

    known = {"tokens": ["Oda", "sailed"], "tags": {"ner": ["B-SHIP", None]}}
    [kept] = server.ok("/v1/tag", {"sentences": [known], "keep_known": True, "n_best": 2})["sentences"]
    assert (spans_of(kept), len(kept["n_best"]["pos"])) == ([("Oda", "SHIP")], 2)
    server.refuses(409, ["--store"], "/v1/annotations", {"sentences": BOATS})
    server.stop()
    assert "POST /v1/tag 200" in server.log()


def test_bad_requests_get_their_cause(serve, model):
    server = serve(model, "--store", "s")
    server.refuses(400, ["line 1"], "/v1/tag", b"{")
    server.refuses(400, ["`sentences`"], "/v1/tag", {"text": "Oda"})
    server.refuses(400, ["sentences:2", "not a sentence"], "/v1/tag", {"sentences": ["Oda", 5]})
    server.refuses(400, ["recursion limit"], "/v1/tag", b'{"sentences": ' + b"[" * 100_000)
    server.refuses(400, ["/projects/NAME"], "/v1/status?project=a")
    server.refuses(400, ["cannot name a project"], "/projects/..%2Fx/v1/status")
    server.refuses(400, ["`n` is `0`"], "/v1/next?n=0")
    server.refuses(404, ["/label-studio"], "/setup", {})
    server.refuses(405, [], "/v1/tag")
    for record, cause in [
        ({"text": "Oda"}, "no labels"),
        ({"tokens": ["Oda"], "tags": {"ner": ["PER"]}}, "not a BIO tag"),
        ({"text": "Oda", "labels": {"ner": "x"}}, "labels tokens"),
        ({"text": "Oda", "spans": {"ner": [{"start_char": 0, "end_char": 9, "label": "X"}]}}, "0..9"),
    ]:
        server.refuses(400, ["sentences:2", cause], "/v1/annotations", {"sentences": [BOATS[0], record]})
    assert server.ok("/v1/status")["counts"]["annotations"] == 0


def test_it_learns_from_nothing_and_answers_as_described(serve, records, tmp_path):
    server = serve("--store", "s")
    checked = server.described
    server.refuses(503, ["no model yet"], "/v1/tag", {"sentences": ["Oda"]})
    texts = [boat["text"] for boat in BOATS] + ["The Fulmar left at noon.", "Rain is due."]
    assert checked("/v1/pool", {"sentences": texts[:5]}, "post")["added"] == 5
    # This leases a random text to the unnamed annotator, so the two that others need are added later.
    assert checked("/v1/next")["model_version"] is None
    assert [checked("/v1/pool", {"sentences": texts}, "post")["added"] for _ in range(2)] == [2, 0]

    first, again = (checked("/v1/annotations", {"sentences": BOATS}, "post") for _ in range(2))
    assert (first["added"], again["unchanged"], first["ids"]) == (5, 5, again["ids"])
    assert server.settled()["quality"]["layers"]["ner"]["support"] == 5
    assert spans_of(checked("/v1/tag", {"sentences": [texts[5]]}, "post")["sentences"][0]) == [
        ("Fulmar", "BOAT")
    ]

    ann, bob, third = (server.ok(f"/v1/next?annotator={name}") for name in "abc")
    assert {answer["sentences"][0]["text"] for answer in (ann, bob)} == set(texts[5:]) and third["ids"] == []
    assert checked("/v1/pool/{id}", method="delete", id=ann["ids"][0]) == {"skipped": True}
    assert checked("/v1/annotations/{id}", method="delete", id=first["ids"][0]) == {"deleted": True}
    corrected = {"sentences": [sentence("The [Gannet|BIRD] left at noon.")]}
    assert checked("/v1/annotations", corrected, "post")["replaced"] == 1
    deleted, replaced = checked("/v1/history")["versions"]
    assert checked("/v1/history/{number}", method="delete", number=deleted["number"]) == {"deleted": True}
    assert checked("/v1/history/{number}", method="post", number=replaced["number"]) == {
        "restored": replaced["id"]
    }
    assert checked("/v1/annotations", corrected, "post")["replaced"] == 1
    assert checked("/v1/status")["counts"] == {"annotations": 4, "shared": 0, "pool": 7, "waiting": 2}
    assert [annotation["id"] for annotation in checked("/v1/annotations")["annotations"]] == first["ids"][1:]
    assert [spans_of(record) for record in records(tmp_path / "s")][:2] == [
        [("Gannet", "BIRD")],
        [("Puffin", "BOAT")],
    ]

    version = server.settled()["model_version"]
    server.stop()
    again = serve("--store", "s")
    assert again.settled()["model_version"] == version and "Trained" not in again.log()
    assert "another server" in serve("--store", "s").log()


def test_projects_stay_apart_and_share_what_is_imported(serve, example, records, tmp_path):
    server = serve("--store", "s", "--train", example / "test.tsv")
    count = len(records(example / "test.tsv"))
    for project, label in ("a", "BOAT"), ("B", "BIRD"):
        relabelled = json.loads(json.dumps(BOATS).replace("BOAT", label))
        server.ok(f"/projects/{project}/v1/annotations", {"sentences": relabelled})
    for project, labels in ("a", {"BOAT"}), ("b", {"BIRD"}), ("new", set()):
        assert set(server.learnt(project)["layers"]["ner"]["labels"]) & {"BOAT", "BIRD"} == labels
        tagged = server.tag("The Tern left at noon.", project)
        assert {label for _, label in spans_of(tagged)} & {"BOAT", "BIRD"} == labels and "pos" in tagged[
            "tags"
        ]

    refusal = subprocess.run([BINARY, "stats", tmp_path / "s"], capture_output=True, text=True)
    assert refusal.returncode == 1 and "`a`, `b`" in refusal.stderr and "--project" in refusal.stderr
    assert len(records(tmp_path / "s", "--project", "a")) == count + 5

    first = records(example / "test.tsv")[0]
    server.ok(
        "/projects/a/v1/annotations",
        {"sentences": [{"text": " ".join(first["tokens"]), "spans": {"ner": []}}]},
    )
    imported, *_, correction = records(tmp_path / "s", "--project", "a")
    assert (list(imported["tags"]), correction["spans"]) == (["pos"], {"ner": []})

    server.stop()
    before = (tmp_path / "s/annotations.sqlite").read_bytes()
    assert (
        f"0 new records, 0 replaced, {count} unchanged"
        in serve("--store", "s", "--train", example / "test.tsv").log()
    )
    (tmp_path / "before.sqlite").write_bytes(before)
    assert records(tmp_path / "before.sqlite", "--project", "b") == records(tmp_path / "s", "--project", "b")


def test_a_large_store_learns_a_correction_from_its_last_model(serve, example, records, tmp_path):
    lines = [json.dumps(record) for record in records(example / "train.tsv")]
    (tmp_path / "twice.jsonl").write_text("\n".join(lines * 2))
    server = serve("--store", "s", "--train", "twice.jsonl", "--project", "default")
    server.settled()
    server.ok("/v1/annotations", {"sentences": [sentence("[Oda Brisk|PER] ate [turnips|FOOD].")]})
    for wait in server.learnt, server.settled:
        wait()
        wanted = [("Oda Brisk", "PER"), ("turnips", "FOOD"), ("Velm", "LOC")]
        assert spans_of(server.tag("Oda Brisk ate turnips. He sailed to Velm.")) == wanted


def test_annotators_are_merged_where_they_agree(serve, records, tmp_path):
    server = serve("--store", "s")
    for name, text in ("ann", "[Oda|PER] saw [Velm|LOC]"), ("bob", "[Oda|PER] saw Velm"):
        server.ok("/v1/annotations", {"sentences": [sentence(text)], "annotator": name})
    assert [record["tags"]["ner"] for record in records(tmp_path / "s")] == [["B-PER", "O", None]]
    assert [record["tags"]["ner"] for record in records(tmp_path / "s", "--annotator", "bob")] == [
        ["B-PER", "O", "O"]
    ]


def test_a_failed_training_keeps_the_model_and_says_why(serve):
    server = serve("--store", "s")
    server.ok("/v1/annotations", {"sentences": BOATS})
    version = server.settled()["model_version"]
    tags = [f"B-T{number}" for number in range(600)]
    [id] = server.ok("/v1/annotations", {"sentences": [{"tokens": tags, "tags": {"ner": tags}}]})["ids"]
    status = server.settled()
    assert "more than the limit of 500" in status["training"]["error"] and "limit of 500" in server.log()
    assert status["model_version"] == version and spans_of(server.tag("The Tern left")) == [("Tern", "BOAT")]
    server.ok(f"/v1/annotations/{id}", method="DELETE")
    assert server.settled()["training"]["error"] is None


def test_first_texts_with_nothing_to_learn_are_no_failure(serve):
    server = serve("--store", "s")
    server.ok("/v1/annotations", {"sentences": [sentence("It rained.", labels={"mood": "sad"})]})
    assert server.settled()["training"]["error"] is None and server.learnt()["model_version"] is None
    server.annotate("The [Tern|BOAT] left.")
    assert server.learnt()["model_version"]


def check_one_correction(serve, tagloom, folder, train, test):
    """Corrects the model's first mistake on `test`. After each stage of retraining, the correction must be
    learnt, and no layer's F1 may be more than a point lower."""
    tagloom("train", train, "--out", folder / "base")
    server = serve(folder / "base", "--store", "s")
    gold = list(map(json.loads, tagloom("convert", test).splitlines()))

    def tagged():
        return server.ok("/v1/tag", {"sentences": [record["tokens"] for record in gold]})["sentences"]

    def scores(sentences):
        answer = tagloom("score", test, "-", "--json", stdin="\n".join(map(json.dumps, sentences)))
        return {name: layer["f1"] for name, layer in json.loads(answer)["layers"].items()}

    before = tagged()
    index = next(index for index, record in enumerate(before) if record["tags"] != gold[index]["tags"])
    server.ok("/v1/annotations", {"sentences": [gold[index]]})
    for wait in server.learnt, server.settled:
        wait()
        after = tagged()
        assert after[index]["tags"] == gold[index]["tags"]
        assert all(score >= scores(before)[layer] - 0.01 for layer, score in scores(after).items())
    settings = [
        json.loads(tagloom("info", path, "--json"))["settings"]
        for path in (folder / "base", folder / "s/models/default.model")
    ]
    assert {**settings[0], "layers": None} == {**settings[1], "layers": None}


def test_one_correction_is_learnt_and_costs_a_model_of_300_documents_at_most_a_point(
    serve, tagloom, records, example, tmp_path
):
    for name, count in ("train", 300), ("test", 100):
        sentences = records(example / f"{name}.tsv")
        rng = random.Random(1)
        lines = []
        for _ in range(count):
            first, second = rng.sample(sentences, 2)
            tags = {layer: first["tags"][layer] + second["tags"][layer] for layer in first["tags"]}
            lines.append(json.dumps({"tokens": first["tokens"] + second["tokens"], "tags": tags}))
        (tmp_path / f"{name}.jsonl").write_text("\n".join(lines))
    check_one_correction(serve, tagloom, tmp_path, tmp_path / "train.jsonl", tmp_path / "test.jsonl")


def test_one_correction_is_learnt_and_costs_a_model_of_streusle_at_most_a_point(serve, tagloom, tmp_path):
    data = Path(os.environ.get("TAGLOOM_DATA") or pytest.skip("TAGLOOM_DATA is not set")) / "streusle"
    for name, count in ("train", 1500), ("dev", None):
        lines = tagloom("convert", data / f"{name}.conll", "--columns", "token,pos,ssc,mwe").splitlines()
        (tmp_path / f"{name}.jsonl").write_text("\n".join(lines[:count]))
    check_one_correction(serve, tagloom, tmp_path, tmp_path / "train.jsonl", tmp_path / "dev.jsonl")


def test_a_store_of_the_first_format_opens_whole(serve, tagloom, tmp_path):
    shutil.copytree(ROOT / "tests/stores/v1", tmp_path / "s")
    for project in "default", "label-studio-1", "inception-1":
        wanted = (ROOT / f"tests/stores/v1-{project}.jsonl").read_text("utf-8")
        assert tagloom("convert", tmp_path / "s", "--project", project) == wanted
    assert (tmp_path / "s/annotations.sqlite").read_bytes() == (
        ROOT / "tests/stores/v1/annotations.sqlite"
    ).read_bytes()
    tagged = json.loads(
        tagloom("tag", tmp_path / "s/models/default.model", stdin="Oda Brisk sailed to Velm.\n")
    )
    assert tagged["tags"] == json.loads((ROOT / "tests/stores/v1-model.jsonl").read_text("utf-8"))["tags"]
    server = serve("--store", "s")
    assert server.learnt()["counts"] == {"annotations": 2, "shared": 3, "pool": 3, "waiting": 1}
    assert server.ok("/v1/history") == {"versions": []}
    assert tagloom("convert", tmp_path / "s", "--project", project) == wanted
    server.stop()

    with sqlite3.connect(tmp_path / "s/annotations.sqlite") as connection:
        connection.execute("PRAGMA user_version = 99")
    assert "from a later tagloom" in serve("--store", "s").log()
    (tmp_path / "s/annotations.sqlite").write_text("not a database, but long enough to be read as one")
    assert "restore the store" in serve("--store", "s").log()


def test_quality_is_never_measured_on_the_models_training_sentences(serve, tagloom, example, tmp_path):
    report = json.loads(tagloom("train", example / "train.tsv", "--out", tmp_path / "m", "--json"))
    held_out = report["held_out"]
    server = serve("m", "--store", "s", "--train", example / "train.tsv", "--project", "default")
    for _ in range(2):
        quality = server.settled()["quality"]["layers"]["ner"]
        assert quality["f1"] == held_out["layers"]["ner"]["f1"] < 1 and quality["inherited"]
        server.ok("/v1/annotations", {"sentences": [sentence("[Zed|SHIP] sank.")]})


def test_agreement_counts_spans_as_the_page_sends_them(serve, tagloom, tmp_path):
    server = serve("--store", "s")
    tokens = ["Oda", "sailed", "to", "Velm", "today", "."]
    for name, labels in ("ann", ["PER", "LOC"]), ("bob", ["LOC", "PER"]):
        spans = [
            {"start": start, "end": start + 1, "label": label}
            for start, label in zip((0, 3), labels, strict=True)
        ]
        tags = {"ner": [f"B-{labels[0]}", "O", "O", f"B-{labels[1]}", "O", "O"], "error": ["O"] * 6}
        tags["error"][len(name) if name == "ann" else 0] = "ERR"
        records = [
            {"tokens": tokens, "text": " ".join(tokens), "spans": {"ner": spans}},
            {"tokens": [*tokens[:5], "!"], "tags": tags},
        ]
        server.ok("/v1/annotations", {"sentences": records, "annotator": name})
    layers = json.loads(tagloom("stats", tmp_path / "s", "--json"))["layers"]
    assert [layers[name]["agreement"] for name in ("ner", "error")] == [
        {"records": 2, "f1": 0},
        {"records": 1, "f1": 0},
    ]


def test_an_edited_gazetteer_is_learnt_after_a_restart(serve, tagloom, tmp_path):
    (tmp_path / "c.toml").write_text('gazetteer = ["list.tsv"]')
    for phrases in ["Tern"], ["Tern", "Skua"]:
        (tmp_path / "list.tsv").write_text("".join(f"{phrase}\tBOAT\n" for phrase in phrases))
        server = serve("--store", "s", "--config", "c.toml")
        server.ok("/v1/annotations", {"sentences": BOATS})
        server.settled()
        server.stop()
        info = json.loads(tagloom("info", tmp_path / "s/models/default.model", "--json"))
        assert info["gazetteer_phrases"] == len(phrases)


def test_junk_is_never_offered(serve, model):
    server = serve(model, "--store", "s")
    image = "![](data:image/png;base64," + base64.b64encode(random.Random(1).randbytes(3000)).decode() + ")"
    server.ok("/v1/pool", {"sentences": [image, "---", "|", "Zed rowed home."]})
    assert [record["text"] for record in server.ok("/v1/next?n=4")["sentences"]] == ["Zed rowed home."]
    assert server.ok("/v1/status")["counts"]["waiting"] == 1
