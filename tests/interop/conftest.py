"""Other projects' libraries read what tagloom writes, and write what it reads."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from page import Tab
from playwright.sync_api import sync_playwright
from server import Server, spans_of

ROOT = Path(__file__).parents[2]
BINARY = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve() / "debug/tagloom"
CHROMIUM_FLAGS = (
    "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"
)


def run(*arguments, stdin=""):
    done = subprocess.run([BINARY, *map(str, arguments)], input=stdin, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def tagloom():
    return run


@pytest.fixture
def records():
    """Reads a file with tagloom."""
    return lambda *arguments: [json.loads(line) for line in run("convert", *arguments).split("\n") if line]


@pytest.fixture
def example():
    return ROOT / "examples/harbour"


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "harbour.model"
    run("train", ROOT / "examples/harbour/train.tsv", "--coupling", "multi-head", "--out", path)
    return path


@pytest.fixture
def serve(tmp_path):
    """Starts servers in `tmp_path`, and kills those that are left."""
    servers = []

    def start(*arguments, prefix=(), port=0, **options):
        servers.append(Server([*prefix, BINARY, "serve", *arguments, "--port", port], tmp_path, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.kill()


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on the path")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS.split())


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        yield context.new_page()


@pytest.fixture
def visit(browser):
    """Opens tabs of the server's page. A test fails if one has an error, or calls another address."""
    faults = []
    contexts = {}

    def open_tab(url, **options):
        if (key := str(options)) not in contexts:
            contexts[key] = browser.new_context(**options)
        page = contexts[key].new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on(
            "request", lambda sent: re.match("(blob:)?http://127.0.0.1:", sent.url) or faults.append(sent.url)
        )
        return Tab(page, url)

    yield open_tab
    for context in contexts.values():
        context.close()
    assert faults == []


@pytest.fixture
def stored(records, tmp_path):
    """The spans of each record of the store `s`."""
    return lambda *flags, layer="ner": [spans_of(record, layer) for record in records(tmp_path / "s", *flags)]
