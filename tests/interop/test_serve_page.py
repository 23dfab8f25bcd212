"""The server's own page, in Chromium."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from conftest import ROOT
from playwright.sync_api import expect
from server import spans_of, until

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
expect.set_options(timeout=60_000)


@pytest.fixture
def page(page):
    """Fails a test in which the page has an error, or asks another address for anything."""
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on(
        "request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url)
    )
    yield page
    assert faults == []


def ready(page):
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        ready(page)


def test_pasted_text_shows_every_layer_with_confidence_and_evidence(serve, page, tagloom, example, tmp_path):
    files = example / "train.tsv", ROOT / "examples/notices/train.csv"
    tagloom(
        "train", *files, "--neutral", "label=certain", "--coupling", "multi-head", "--out", tmp_path / "m"
    )
    page.goto(serve("m", token="tide").url + "/token/tide")
    ready(page)
    page.fill("#text", f"Oda Brisk may sail to Velm.\n\n{MARKUP}")
    press(page, "Control+Enter")
    first, second = page.locator("#tagged .sentence").all()
    assert first.locator(".names .cell").all_text_contents() == ["pos", "ner", "label", "evidence"]
    assert (
        first.locator(".token", has_text="Velm")
        .locator(".marked[title^='LOC ']")
        .text_content()
        .endswith("%")
    )
    assert first.locator(".token:has(.evidence:has-text('%')) .word").all_text_contents() == ["may"]
    assert "".join(second.locator(".word").all_text_contents()) == MARKUP.replace(" ", "")
    assert page.locator("#tagged img, #tagged b").count() == 0
    expect(page.locator("#accept")).to_be_hidden()


def test_classes_are_added_to_a_set_and_taken_from_it(serve, page, records, tagloom, tmp_path):
    tagloom("train", ROOT / "examples/tickets/train.csv", "--out", tmp_path / "m")
    page.goto(serve("m", "--store", "s").url)
    page.fill("#text", "The lid is cracked and I was charged twice.")
    page.click("#pool")
    expect(page.locator("#editor .marked.first")).to_contain_text(["billing", "damage"])
    ready(page)
    press(page, "1", "3", "Enter")
    assert records(tmp_path / "s")[0]["labels"] == {"topics": ["damage", "delay"]}


def test_a_project_is_annotated_from_nothing_by_keyboard(serve, page, records, tmp_path):
    server = serve("--store", "s")
    page.goto(server.url)
    expect(page.locator("#empty")).to_be_visible()
    page.fill(
        "#text", "\n".join(f"The Grey {name} left {MARKUP}" for name in ("Tern", "Gannet", "Puffin", "Skua"))
    )
    page.click("#pool")
    ready(page)
    for name, kind in ("mood", "sentence"), (MARKUP, "span"):
        page.fill("#layer-name", name)
        page.select_option("#layer-kind", kind)
        page.press("#layer-name", "Enter")
    name = page.locator("#editor .token .word").nth(2).text_content()
    press(page, "ArrowRight", "Shift+ArrowRight", "l")
    page.keyboard.type(MARKUP)
    press(page, "Enter", "ArrowUp", "l", *"calm", "Enter", "Enter")
    [first] = records(tmp_path / "s")
    assert (spans_of(first, MARKUP), first["labels"]) == ([(f"Grey {name}", MARKUP)], {"mood": "calm"})

    server.learnt()
    press(page, "s")
    expect(page.locator("#editor .marked.first")).to_contain_text([MARKUP])
    press(page, "ArrowDown", "ArrowRight", "Backspace", "Home", "1", "Shift+End", "Shift+1", "Enter")
    assert [(span["start"], span["end"]) for span in records(tmp_path / "s")[1]["spans"][MARKUP]] == [
        (0, 1),
        (0, len(first["tokens"])),
    ]
    press(page, "b", "Backspace", "Enter")
    assert [len(record["spans"][MARKUP]) for record in records(tmp_path / "s")] == [1, 0]

    expect(page.locator("#counts")).to_have_text("2 annotated; 1 of 4 texts waiting.")
    expect(page.locator("#quality")).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    server.stop()
    shown = page.locator("#editor").text_content()
    press(page, "Enter")
    expect(page.locator("#error")).to_contain_text("does not answer")
    assert page.locator("#editor").text_content() == shown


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
