"""A lead's work on the page: browsing, labels, review, the overview and files."""

import csv
import json

import pytest
from conftest import ROOT
from page import MARKUP
from playwright.sync_api import expect
from server import spans_of, until

AXE = ROOT / "node_modules/axe-core/axe.min.js"


@pytest.fixture
def server(serve):
    server = serve("--store", "s").prepare(["PER", "LOC", "PLACE"], "Ivo rowed to Velm.", "It rained.")
    server.annotate("[Oda|PER] left Velm.", "[Orsk|PLACE] is near [Upper Velm|LOC].", annotator="ann")
    server.annotate("Velm is where [Nils|PER] lives.", annotator="bob")
    return server


@pytest.fixture
def harbour(serve, records, example):
    """Ann has labelled 60 sentences. Bob has done ten of them again, and takes every ship for a person."""
    server = serve("--store", "s")
    sentences = [
        {"tokens": record["tokens"], "tags": {"ner": record["tags"]["ner"]}}
        for record in records(example / "train.tsv")
    ]
    server.ok("/v1/annotations", {"sentences": sentences[:60], "annotator": "ann"})
    wrong = json.loads(json.dumps(sentences[:10]).replace("-SHIP", "-PER"))
    server.ok("/v1/annotations", {"sentences": wrong, "annotator": "bob"})
    server.ok("/v1/pool", {"sentences": ["Oda Brisk sailed to Zarnak on the Quill."]})
    return server


def test_texts_are_found_corrected_at_their_address_and_brought_back(server, visit, stored):
    tab = visit(server.url + "/#/browse")
    listed = tab.page.locator(".texts li")
    expect(listed).to_have_count(5)
    tab.field("Words").fill("VELM")
    expect(listed).to_have_count(4)
    tab.field("State").select_option("waiting")
    expect(listed).to_contain_text(["Ivo rowed"])
    tab.field("State").select_option("any")
    tab.field("Annotator").select_option("ann")
    tab.field("Label").select_option("PER")
    expect(listed).to_contain_text(["left Velm"])
    tab.reload()
    expect(listed).to_have_count(1)
    tab.sign("ann")
    tab.follow("left Velm")
    tab.draw("Velm", "Velm", "LOC")
    tab.click("Save")
    assert stored()[0] == [("Oda", "PER"), ("Velm", "LOC")]

    other = visit(tab.page.url, locale="en-GB")
    assert other.marks() == [("Oda", "PER"), ("Velm", "LOC")]
    other.click("Bring back")
    assert other.marks() == stored()[0] == [("Oda", "PER")]
    other.press("2")
    other.click("Save as ground truth")
    assert [("Oda", "LOC")] in stored() and len(stored()) == 3


def test_a_skipped_text_is_found_and_offered_again_by_keyboard(server, visit):
    tab = visit(server.url)
    words = tab.words()
    tab.press("s")
    tab.go("Browse")
    tab.field("State").focus()
    tab.press("End")
    expect(tab.page.locator(".texts li")).to_have_count(1)
    tab.press("Tab", "Tab", "Enter")
    expect(tab.button("Offer again")).to_be_visible()
    assert tab.words() == words
    tab.button("Offer again").focus()
    tab.press("Enter")
    assert server.ok("/v1/status")["counts"]["waiting"] == 2


def test_a_phrase_is_labelled_everywhere_after_a_preview_and_undone(server, visit, stored):
    before = stored()
    tab = visit(server.url + "/#/browse?q=Velm")
    tab.click("Label a phrase everywhere…")
    tab.field("Label").fill("LOC")
    tab.says("2 places in annotated texts will be labelled. 1 will not be", "dialog")
    assert stored() == before
    tab.page.locator("dialog li", has_text="Nils").get_by_role("checkbox").uncheck()
    tab.click("Label them")
    assert stored() == [[("Oda", "PER"), ("Velm", "LOC")], *before[1:]]
    assert ("Velm", "LOC") in spans_of(server.tag("Ivo rowed to Velm."))
    tab.click("Undo this change")
    assert stored() == before


def test_labels_are_described_renamed_merged_and_deleted(server, visit, stored):
    before = stored()
    tab = visit(server.url + "/#/labels")
    tab.field("Description of PER").fill(f"A person {MARKUP}")
    tab.field("Key of PER").fill("p")
    tab.press("Enter")
    tab.button("Rename PER").focus()
    tab.press("Enter")
    tab.page.keyboard.type(MARKUP)
    tab.press("Enter")
    tab.click("Merge PLACE")
    tab.field("Into").select_option("LOC")
    tab.click("Merge")
    assert stored() == [[("Oda", MARKUP)], [("Orsk", "LOC"), ("Upper Velm", "LOC")], [("Nils", MARKUP)]]
    tab.click("Delete LOC", "Delete", "Rename ner")
    tab.field("New name").fill("names")
    tab.click("Rename")
    assert stored(layer="names") == [[("Oda", MARKUP)], [], [("Nils", MARKUP)]]

    tab.go("Annotate")
    tab.says(f"A person {MARKUP}", "aside")
    expect(tab.page.locator("button.label")).to_have_text([f"{MARKUP}p"])
    tab.go("Labels")
    tab.click("Undo change 1")
    tab.says("Undo change 4 first", "#error")
    tab.click(*(f"Undo change {number}" for number in (4, 3, 2, 1)))
    assert stored() == before
    expect(tab.page.locator(".labels .chip")).to_have_text(["PER", "LOC", "PLACE"])
    assert tab.page.locator("img").count() == 0


def test_a_share_goes_to_a_second_annotator_and_their_disagreement_is_decided(serve, visit, stored):
    server = serve("--store", "s").prepare(["PER", "LOC"], "Oda left Velm.")
    lead = visit(server.url + "/#/review")
    lead.field("Share of texts").fill("100")
    lead.press("Enter")
    for name, keys in ("ann", ["1", "End", "ArrowLeft", "2"]), ("bob", ["2"]):
        tab = visit(server.url + "/#/try")
        tab.sign(name)
        tab.go("Annotate")
        assert tab.marks() == []
        tab.press(*keys, "Enter")
        server.learnt()
    lead.says("Disagreements (1)", "main")
    lead.sign("ann")
    lead.follow("left")
    expect(lead.page.locator(".line .name")).to_have_text(["ner", "ann", "bob"])
    lead.mark("PER", "other").click()
    lead.press("Enter")
    lead.says("still open", "#error")
    lead.press("n", "2", "Enter")
    lead.says("Nothing needs a decision", "main")
    assert stored() == [[("Oda", "PER"), ("Velm", "LOC")]]
    assert stored("--annotator", "bob") == [[("Oda", "LOC")]]


def test_a_likely_mistake_is_reviewed_and_the_overview_shows_the_team(harbour, visit, stored):
    harbour.annotate("[Oda Brisk|PER] sailed to [Velm|PER] in [May|DATE].", annotator="cy")
    tab = visit(harbour.url + "/#/review?kind=mistakes")
    tab.follow("in May")
    tab.mark("LOC", "other").click()
    tab.click("Save as ground truth")
    assert [("Oda Brisk", "PER"), ("Velm", "LOC"), ("May", "DATE")] in stored()

    tab.go("Overview")
    rows = lambda name: tab.page.get_by_role("group", name=name, exact=True).locator("tbody tr")  # noqa: E731
    expect(rows("Annotators")).to_contain_text(["ann60", "bob10", "cy1", "unnamed001"])
    expect(rows("Annotators of ner").filter(has_text="bob")).to_contain_text("SHIP as PER")
    expect(rows("Scores of ner")).to_have_count(6)
    expect(rows("Scores of ner").filter(has_text="SHIP")).to_contain_text("–")
    expect(tab.page.get_by_role("img", name="F1 of ner")).to_be_visible()
    tab.says("More labels should help", "figcaption")


def test_files_go_in_and_come_out(serve, visit, tagloom, example, records, tmp_path):
    server = serve("--store", "s")
    tab = visit(server.url + "/#/files")

    def upload(kind, name, content):
        tab.field(f"Files of {kind}").set_input_files(
            {"name": name, "mimeType": "text/plain", "buffer": content}
        )
        tab.click(f"Upload {kind}")

    def download(what):
        with tab.page.expect_download() as started:
            tab.click(f"Download {what}")
        started.value.save_as(path := tmp_path / started.value.suggested_filename)
        return path

    name = "<img src=x onerror=alert(1)>.txt"
    upload("texts", name, b"Oda Brisk saw the Zarnak.\n=SUM(1) is what Oda Brisk wrote.\n")
    tab.says("Added 2 new texts")
    tab.says(name, ".entries")
    upload("annotations", "bad.jsonl", b'{"text": "Oda"}\n{')
    tab.says("bad.jsonl:2", "#error")
    upload("annotations", "train.tsv", (example / "train.tsv").read_bytes())
    upload("word lists", "SHIP.txt", b"Zarnak\nQuill\n")
    tab.says("2 phrases")
    server.settled()

    tab.field("Format").select_option("Columns (CoNLL)")
    assert [record["tags"] for record in records(download("annotations"))] == [
        record["tags"] for record in records(example / "train.tsv")
    ]
    assert spans_of(json.loads(tagloom("tag", download("the model"), stdin="Oda Brisk left.\n"))) == [
        ("Oda Brisk", "PER")
    ]
    rows = list(csv.DictReader(download("the pool's spans").open(encoding="utf-8-sig")))
    assert [(row["file"], row["line"], row["text"], row["label"]) for row in rows[:2]] == [
        (name, "1", "Oda Brisk", "PER"),
        (name, "1", "Zarnak", "SHIP"),
    ]
    assert rows[-1]["context"].startswith("'=SUM")
    tab.click("Undo change 1")
    assert server.ok("/v1/status")["counts"]["pool"] == 0 and tab.page.locator("img").count() == 0


def test_the_shared_project_is_explained_and_a_new_one_is_made(serve, visit, example):
    tab = visit(serve("--store", "s", "--train", example / "test.tsv").url)
    tab.field("Project").select_option("shared (part of every project)")
    tab.says("count in every other project", "header")
    tab.field("Project").select_option("New project…")
    tab.field("Name").fill("letters")
    tab.page.keyboard.press("Enter")
    tab.page.wait_for_url("**/projects/letters/")
    expect(tab.field("Project")).to_have_value("letters")


@pytest.mark.skipif(not AXE.exists(), reason="`npm ci` installs axe-core")
def test_every_view_fits_and_is_accessible_in_light_and_dark_on_a_desk_and_a_phone(harbour, visit):
    harbour.ok("/v1/labels", {"layer": "ner", "name": "PER", "description": "A person."})
    harbour.ok("/v1/renames", {"layer": "ner", "label": "DATE", "to": "A" * 200})
    harbour.settled()
    until(lambda: harbour.ok("/v1/overview")["curve"]["result"])
    disputed = harbour.ok("/v1/review")["texts"][0]["id"]
    tab = visit(None, bypass_csp=True)
    tab.page.add_init_script(path=AXE)

    def check(view):
        for width, scheme in (1280, "light"), (1280, "dark"), (390, "dark"), (390, "light"):
            tab.page.set_viewport_size({"width": width, "height": 800})
            tab.page.emulate_media(color_scheme=scheme)
            tab.page.wait_for_function("document.documentElement.scrollWidth <= innerWidth")
            found = tab.page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
            faults = [
                (fault["id"], fault["nodes"][0]["html"])
                for fault in found
                if fault["impact"] in ("serious", "critical")
            ]
            assert faults == [], (view, width, scheme)

    for view in (
        "annotate",
        f"text/{disputed}",
        "review",
        "labels",
        "overview",
        "files",
        "try",
        "browse?q=Velm",
    ):
        tab.page.goto(f"{harbour.url}/#/{view}")
        tab.reload()
        if view == "try":
            tab.field("Text to tag").fill("Oda Brisk sailed to Zarnak.")
            tab.click("Tag")
        check(view)
    tab.click("Label a phrase everywhere…")
    tab.field("Label").fill("PER")
    expect(tab.button("Label them")).to_be_enabled()
    check("phrase")
