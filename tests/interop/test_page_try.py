"""Tagging pasted text on the page, in Chromium."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from conftest import ROOT
from page import MARKUP
from playwright.sync_api import expect
from server import until


def test_pasted_text_shows_every_layer_with_confidence_and_evidence(serve, visit, tagloom, example, tmp_path):
    files = example / "train.tsv", ROOT / "examples/notices/train.csv"
    tagloom(
        "train", *files, "--neutral", "label=certain", "--coupling", "multi-head", "--out", tmp_path / "m"
    )
    tab = visit(serve("m", token="tide").url + "/token/tide")
    tab.field("Text to tag").fill(f"Oda Brisk may sail to Velm.\n\n{MARKUP}")
    tab.press("Control+Enter")
    first, second = tab.page.locator(".tagged .grid").all()
    expect(first.locator(".name")).to_have_text(["label", "pos", "ner", "evidence"])
    assert first.locator(".mark[title^='LOC ']").text_content().endswith("%")
    evidence = [
        int(cell.get_attribute("title")[:-1]) for cell in first.locator(".evidence[data-token]").all()
    ]
    assert [token for token, score in enumerate(evidence) if score >= 50] == [2]
    assert "".join(second.locator(".word").all_text_contents()) == MARKUP.replace(" ", "")
    assert tab.page.locator("main img, main b").count() == 0
    expect(tab.page.get_by_role("link")).to_have_count(0)


def test_a_second_text_takes_the_place_of_one_that_is_slow(serve, visit, model):
    tab = visit(serve(model).url)
    held = []
    tab.page.route("**/v1/tag", lambda route: held.append(route))
    for text in "Oda sailed.", "Ivo rowed.":
        tab.field("Text to tag").fill(text)
        tab.button("Tag").click()
        tab.says("Tagging…", "main")
    until(lambda: tab.page.wait_for_timeout(10) or len(held) == 2)
    for route in reversed(held):
        route.continue_()
    expect(tab.page.locator(".word")).to_have_text(["Ivo", "rowed", "."])
    tab.ready()
    assert tab.words() == "Ivo rowed ." and "Tagging" not in tab.page.locator("main").text_content()


def test_only_what_is_in_view_of_20000_words_is_drawn(serve, visit, model):
    tab = visit(serve(model).url)
    sentences = [f"Oda Brisk sailed to Velm with {number} barrels." for number in range(2500)]
    tab.field("Text to tag").fill(" ".join(sentences))
    tab.click("Tag")
    expect(tab.word("0")).to_be_visible()
    assert tab.page.locator("*").count() < 8000
    tab.page.locator(".line").last.scroll_into_view_if_needed()
    expect(tab.word("2499")).to_be_visible()
    expect(tab.word("0")).to_have_count(0)

    tab.field("Text to tag").fill("\n".join(sentences[:120]))
    tab.click("Tag", "Tag more")
    tab.says("100 of 120 lines", "main")
    expect(tab.page.locator(".tagged .grid")).to_have_count(100)


def test_mixed_directions_are_ordered_as_the_browser_orders_running_text(serve, visit, example):
    tab = visit(serve("--store", "s", "--rules", example / "names.csv").url + "/#/try")
    script = """([words, dir]) => {
        const line = Object.assign(document.createElement("p"), {dir});
        const spans = words.map((word) => Object.assign(document.createElement("span"), {textContent: word}));
        spans.forEach((span) => line.append(span, " "));
        document.body.append(line);
        const left = (span) => span.getBoundingClientRect().left;
        return spans.toSorted((a, b) => left(a) - left(b)).map((span) => spans.indexOf(span));
    }"""
    for direction, text in [
        ("rtl", "הספינה Grey Heron ( Velm ) הפליגה אל נמל ביום 12 במאי ."),
        ("rtl", "Oda سافرت إلى Port Ember 7 في يوم ١٢ مايو ."),
        ("ltr", "She read ספר 3 של עודד , and then left for Velm ."),
    ]:
        tab.field("Text to tag").fill(text)
        tab.click("Tag")
        expect(tab.page.locator(".word")).to_have_count(len(text.split()))
        shown = sorted(tab.page.locator(".word").all(), key=lambda word: word.bounding_box()["x"])
        order = [int(word.get_attribute("data-token")) for word in shown]
        assert order == tab.page.evaluate(script, [text.split(), direction])


def test_a_page_of_another_origin_cannot_write(serve, page, tmp_path):
    server = serve("--store", "s")
    other = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=other.serve_forever, daemon=True).start()
    page.goto(f"http://127.0.0.1:{other.server_port}/")
    other.shutdown()
    script = """url => fetch(url, {method: "POST", mode: "no-cors", body: '{"sentences": ["Oda"]}'})"""
    page.evaluate(script + ".then(() => 0, () => 1)", server.url + "/v1/pool")
    until(lambda: "POST /v1/pool 403" in server.log())
    assert server.ok("/v1/status")["counts"]["pool"] == 0
