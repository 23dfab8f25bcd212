"""The page loses nothing: not to reloads, names, double clicks or a lost server."""

import signal

import pytest
from page import A_GLANCE
from playwright.sync_api import expect
from server import until

TEXTS = "Oda left Velm.", "Oda saw Velm.", "Oda likes Velm."


@pytest.fixture
def server(serve):
    return serve("--store", "s").prepare(["PER", "LOC"], *TEXTS)


def test_each_tab_keeps_its_name(serve, visit, stored):
    server = serve("--store", "s").prepare(["PER", "LOC"], TEXTS[0])
    first = visit(server.url)
    first.sign("ann")
    second = visit(None)
    second.page.goto(f"{server.url}/#/text/{server.ok('/v1/texts')['texts'][0]['id']}")
    expect(second.field("Your name")).to_have_value("ann")
    second.sign("bob")
    first.reload()
    expect(first.field("Your name")).to_have_value("ann")
    first.press("1", "Enter")
    second.press("2", "Enter")
    assert [stored("--annotator", name) for name in ("ann", "bob")] == [
        [[("Oda", "PER")]],
        [[("Oda", "LOC")]],
    ]


def test_a_correction_under_a_new_name_replaces_the_mistake(server, visit, stored):
    tab = visit(server.url)
    tab.press("2", "Enter")
    tab.sign("ann")
    tab.reload()
    tab.press("b", "1", "Enter")
    assert stored() == [[("Oda", "PER")]]
    assert [annotation["annotator"] for annotation in server.ok("/v1/annotations")["annotations"]] == ["ann"]


def test_a_double_click_or_a_bouncing_key_stores_one_record(server, visit, stored):
    tab = visit(server.url)
    tab.press("1")
    tab.button("Accept").dblclick(delay=100)
    tab.ready()
    assert len(stored()) == 1
    tab.page.wait_for_timeout(A_GLANCE)
    tab.page.keyboard.press("Enter")
    tab.press("Enter")
    assert len(stored()) == 2


def test_an_edit_outlasts_a_reload_and_going_back(server, visit, stored):
    tab = visit(server.url)
    tab.press("1", "Enter")
    second = tab.words()
    tab.press("End", "ArrowLeft", "2")
    edited = tab.marks()
    assert ("Velm", "LOC") in edited
    tab.reload()
    assert (tab.words(), tab.marks()) == (second, edited)
    tab.press("b", "Backspace")
    tab.go("Browse")
    tab.page.go_back()
    expect(tab.button("Forward")).to_be_visible()
    assert tab.marks() == []
    tab.click("Forward")
    assert (tab.words(), tab.marks()) == (second, edited)
    assert stored() == [[("Oda", "PER")]]


def test_a_label_that_is_typed_without_enter_is_stored(server, visit, stored):
    tab = visit(server.url)
    tab.word("Velm").click()
    tab.field("Type a label").fill("PORT")
    tab.click("Accept")
    assert stored() == [[("Velm", "PORT")]]


def test_a_new_layer_stays_unknown_in_an_older_text_until_it_is_checked(server, visit, records, tmp_path):
    tab = visit(server.url)
    tab.press("1", "Enter")
    tab.click("New layer")
    tab.field("Name").fill("verb")
    tab.click("Add the layer", "Back")
    expect(tab.page.locator(".grid .unknown")).to_have_count(1)
    tab.click("Accept")
    assert list(records(tmp_path / "s")[0]["tags"]) == ["ner"]
    tab.click("Back", "verb", "Checked", "Accept")
    assert records(tmp_path / "s")[0]["spans"]["verb"] == []


def test_the_page_says_when_the_server_is_gone_and_recovers(serve, server, visit, stored):
    tab = visit(server.url)
    server.stop()
    tab.says("does not answer", "#connection")
    tab.says("does not answer", "#training")
    tab.press("1", "Enter")
    tab.says("did not answer", "#error")
    serve("--store", "s", port=server.port)
    for message in "#connection", "#error":
        expect(tab.page.locator(message)).to_be_empty()
    tab.accept()
    assert stored() == [[("Oda", "PER")]]


def test_a_span_that_is_drawn_while_the_server_hangs_is_kept(server, visit, stored):
    tab = visit(server.url)
    tab.press("1")
    server.process.send_signal(signal.SIGSTOP)
    tab.page.keyboard.press("Enter")
    tab.word("Velm").click()
    tab.button("LOC").click()
    tab.says("does not answer", "#connection")
    server.process.send_signal(signal.SIGCONT)
    expect(tab.page.locator("#connection")).to_be_empty()
    tab.ready()
    assert tab.marks() == [("Oda", "PER"), ("Velm", "LOC")]
    tab.accept()
    until(lambda: stored() == [[("Oda", "PER"), ("Velm", "LOC")]])


def test_adding_a_finished_or_skipped_text_says_so(server, visit):
    server.annotate("[Oda|PER] rowed home.")
    tab = visit(server.url)
    skipped = tab.words().replace(" .", ".")
    tab.press("s")
    tab.go("Try it")
    for text, answer in [
        ("Oda rowed home.", "No text is new; 1 is annotated already."),
        (skipped, "No text is new; 1 is skipped already."),
        ("\n".join([*TEXTS, "Ivo swam."]), "Added 1 new text; 2 are waiting already; 1 is skipped already."),
    ]:
        tab.field("Text to tag").fill(text)
        tab.click("Add to the pool")
        tab.says(answer)
