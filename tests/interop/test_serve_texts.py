"""Searching texts, decisions, second annotators, the overview and downloads, by their routes."""

import io
import json
import shutil
import zipfile
from urllib.parse import quote, unquote

import pytest
from conftest import ROOT
from server import sentence, spans_of, until


def found(server, query):
    return [text["excerpt"]["text"] for text in server.described("/v1/texts", query=f"?{query}")["texts"]]


def test_a_search_takes_any_case_and_spacing_and_pages_through_the_pool(serve):
    server = serve("--store", "s").prepare([], *(f"Boat {number} left." for number in range(2100)))
    server.annotate("[Ödön|PER]  Brisk left.", "Boat 7 left.", "100% of [Velm|LOC]_ left.")
    assert found(server, "q=%C3%B6D%C3%96N+brisk") == ["Ödön  Brisk left."]
    assert (
        found(server, "q=%25")
        == found(server, "q=_")
        == found(server, "label=LOC")
        == ["100% of Velm_ left."]
    )
    assert (
        found(server, "q=boat+7+") == found(server, "q=BOAT+7")
        and len(found(server, "q=boat+7&n=200")) == 111
    )
    first = server.ok("/v1/texts?n=200")
    assert (first["total"], first["has_more"]) == (1200, True)
    pages = [found(server, f"skip={skip}&n=200") for skip in range(0, 2200, 200)]
    assert len(set(sum(pages, []))) == sum(map(len, pages)) == 2102
    server.refuses(400, ["`disputed`"], "/v1/texts?state=done")
    server.refuses(404, ["no text"], "/v1/texts/0123456789abcdef")


def test_waiting_texts_are_found_in_any_script_and_however_accents_are_stored(serve):
    texts = ["Zoe\u0308 left.", "To İZMİR.", "ΟΔΟΣ μία", 'Он сказал "ДА".', "東京に行く"]
    server = serve("--store", "s").prepare([], *texts)
    for text, words in zip(texts, ["zoë", "izmir", "οδος", 'сказал "да"', "京に"], strict=True):
        assert found(server, f"q={quote(words)}") == [text]


def test_a_decision_is_the_one_record_whoever_makes_it(serve, stored):
    server = serve("--store", "s")
    server.annotate("[Oda|PER] left Velm.", annotator="ann")
    server.annotate("Oda left [Velm|LOC].", annotator="bob")
    [listed] = server.described("/v1/review")["texts"]
    text = server.described("/v1/texts/{id}", id=listed["id"])
    assert text["state"] == "disputed" and [version["annotator"] for version in text["versions"]] == [
        "ann",
        "bob",
    ]
    for name, label in ("ann", "PER"), ("cy", "SHIP"):
        body = {"record": sentence(f"[Oda|{label}] left Velm."), "annotator": name, "ground_truth": True}
        server.described("/v1/texts/{id}", body, "put", id=text["id"])
        assert stored() == [[("Oda", label)]]
    text = server.described("/v1/texts/{id}", id=text["id"])
    assert (text["state"], len(text["history"]), found(server, "label=LOC")) == ("decided", 1, [])
    server.refuses(
        400, ["as it came"], f"/v1/texts/{text['id']}", {"record": sentence("[Ivo|PER].")}, method="PUT"
    )


def test_annotators_agree_whether_or_not_their_tokens_have_an_invisible_character(serve):
    server = serve("--store", "s")
    for name, record in {
        "ann": {
            "text": "To \u200eVelm",
            "spans": {"ner": [{"start_char": 4, "end_char": 8, "label": "LOC"}]},
        },
        "bob": {"tokens": ["To\u200e", "Velm"], "tags": {"ner": ["O", "B-LOC"]}},
    }.items():
        server.ok("/v1/annotations", {"sentences": [record], "annotator": name})
    assert [text["state"] for text in server.ok("/v1/texts")["texts"]] == ["annotated"]


def test_the_chosen_share_goes_to_one_other_annotator(serve):
    server = serve("--store", "s")
    server.annotate(*(f"[Boat {number}|BOAT] left." for number in range(400)), annotator="ann")
    server.described("/v1/settings", {"overlap": 0.25}, "post")
    assert [server.ok(f"/v1/next?annotator={name}")["ids"] for name in ("ann", "")] == [[], []]
    second = server.described("/v1/next", query="?annotator=bob&n=200")
    assert 70 < second["second_opinions"] == len(second["ids"]) < 130
    assert not any("spans" in record for record in second["sentences"])
    assert server.ok("/v1/next?annotator=cy")["ids"] == []
    server.annotate(*(record["text"] for record in second["sentences"][1:]), annotator="bob")
    assert server.ok(f"/v1/pool/{second['ids'][0]}", method="DELETE") == {"skipped": True}
    assert (
        server.ok("/v1/next?annotator=bob")["ids"] == [] and server.ok("/v1/review")["awaiting_second"] == 0
    )
    server.described("/v1/pool/{id}", method="post", id=second["ids"][0])
    assert server.ok("/v1/next?annotator=cy")["ids"] == second["ids"][:1]


def test_the_overview_has_the_scores_of_train_and_a_rising_curve(serve, example, tagloom, tmp_path):
    server = serve("--store", "s", "--train", example / "train.tsv")
    server.settled()
    until(lambda: server.ok("/v1/overview")["curve"]["result"])
    overview = server.described("/v1/overview")
    trained = json.loads(tagloom("train", example / "train.tsv", "--out", tmp_path / "m", "--json"))
    ner = overview["quality"]["layers"]["ner"]
    by_label = ner.pop("by_label")
    assert ner == trained["held_out"]["layers"]["ner"]
    assert sum(label["support"] for label in by_label.values()) == ner["support"]
    assert all(
        label["f1_interval"][0] <= label["f1"] <= label["f1_interval"][1] for label in by_label.values()
    )
    curve = overview["curve"]["result"]["layers"]["ner"]
    assert [point["records"] for point in curve["points"]] == [11, 22, 44, 88]
    assert curve["points"][0]["f1"] < curve["points"][-1]["f1"] < 1 and curve["verdict"] == "rising"
    assert server.described("/v1/annotators") == {"annotators": []} and overview["texts"]["imported"] == 110


def test_no_curve_is_scored_on_what_the_first_model_has_learnt(serve, model, example):
    server = serve(model, "--store", "s", "--train", example / "train.tsv")
    curve = until(lambda: not (curve := server.ok("/v1/overview")["curve"])["is_running"] and curve)
    assert (curve["result"], curve["error"]) == (None, None)


@pytest.mark.parametrize(
    "name",
    ["jsonl", "columns", "conllu", "csv", "spans", "hf-jsonl", "doccano", "prodigy", "label-studio", "brat"],
)
def test_every_download_can_be_uploaded_again(serve, records, tmp_path, name):
    server = serve("--store", "s")
    server.annotate("[Oda Brisk|PER] left [Velm|LOC].", "🚢 [Tern|SHIP] sank.")
    response = server.send(f"/v1/downloads/annotations?to={name}")
    file_name = response.getheader("content-disposition").split('"')[1]
    content = response.content
    assert str(tmp_path).encode() not in content and (
        name != "brat" or zipfile.ZipFile(io.BytesIO(content)).testzip() is None
    )
    server.ok(f"/projects/again/v1/uploads?kind=annotations&name={file_name}", content)
    again = records(tmp_path / "s", "--project", "again")
    assert [spans_of(record) for record in again] == [
        [("Oda Brisk", "PER"), ("Velm", "LOC")],
        [("Tern", "SHIP")],
    ]


def test_a_download_says_what_its_format_cannot_hold(serve):
    server = serve("--store", "s")
    server.refuses(409, ["no annotations"], "/v1/downloads/annotations")
    server.refuses(409, ["no model"], "/v1/downloads/model")
    server.annotate("[Oda|PER] left.")
    [warning] = json.loads(
        unquote(server.send("/v1/downloads/annotations?to=text").getheader("tagloom-warnings"))
    )
    assert "ner" in warning


def test_a_store_of_the_first_format_is_browsed_and_changed(serve, tagloom, tmp_path):
    shutil.copytree(ROOT / "tests/stores/v1", tmp_path / "s")
    server = serve("--store", "s")
    for project in "default", "label-studio-1", "inception-1":
        for text in server.ok(f"/projects/{project}/v1/texts")["texts"]:
            assert server.ok(f"/projects/{project}/v1/texts/{text['id']}")["state"] == text["state"]
        change = server.ok(f"/projects/{project}/v1/renames", {"layer": "ner", "label": "LOC", "to": "PLACE"})
        assert "LOC" not in tagloom("convert", tmp_path / "s", "--project", project)
        server.ok(f"/projects/{project}/v1/changes/{change['change']}", method="DELETE")
        wanted = (ROOT / f"tests/stores/v1-{project}.jsonl").read_text("utf-8")
        assert tagloom("convert", tmp_path / "s", "--project", project) == wanted
    assert [len(found(server, f"state={state}")) for state in ("disputed", "skipped", "waiting")] == [1, 1, 1]
