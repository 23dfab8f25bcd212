"""A browser opens the report, and users' text stays text in it and in an experiment's tables and curves."""

import csv
import json
import re
from html import unescape
from xml.etree import ElementTree

import pytest
from conftest import ROOT, run
from markdown_it import MarkdownIt

SCRIPT, FORMULA, SIGNS = "<script>", "=1+1", "50%_&"
MARKUP = "*a*|[b](c)\\d{}"
IMAGE = "\"'><img/src=x.png>"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The example corpus, with awkward layers, labels and tokens."""
    folder = tmp_path_factory.mktemp("outputs")
    changes = {
        "\tpos\tner": f"\t{SCRIPT}\t{FORMULA}",
        "PROPN": SIGNS,
        "-LOC": f"-{SCRIPT}",
        "the\t": f"{IMAGE}\t",
    }
    for name in ("train.tsv", "test.tsv"):
        text = (ROOT / "examples/harbour" / name).read_text("utf-8")
        for old, new in changes.items():
            text = text.replace(old, new)
        (folder / name).write_text(text, "utf-8")
    return folder


@pytest.fixture(scope="module")
def results(folder):
    systems = "".join(
        f"{json.dumps(name)} = {{ coupling = 'single' }}\n" for name in (SIGNS, FORMULA, MARKUP)
    )
    corpus = f"[corpora.'../{SCRIPT}']\ntrain = 'train.tsv'\ntest = 'test.tsv'\n"
    (folder / "plan.toml").write_text(f"sizes = [5, 10]\nseeds = 2\n{corpus}[systems]\n{systems}", "utf-8")
    run("experiment", folder / "plan.toml", "--out", folder / "results")
    return folder / "results"


def test_the_report_opens_in_chromium_without_requests_or_scripts(folder, page):
    run("train", folder / "train.tsv", "--sample", 15, "--coupling", "weighted", "--out", folder / "model")
    run("report", folder / "model", folder / "test.tsv", "--out", folder / "report.html")
    requests, messages = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))
    page.goto((folder / "report.html").as_uri())

    assert (requests, messages) == ([page.url], [])
    assert page.locator("script, img").count() == 0
    assert len(page.locator("h2").all()) == len(page.locator("nav a").all()) == 7
    for section, figures in {"confusions": 2, "reliability": 2, "coupling": 2, "transitions": 4}.items():
        boxes = [figure.bounding_box() for figure in page.locator(f"#{section} svg").all()]
        assert len(boxes) == figures and all(min(box["width"], box["height"]) > 100 for box in boxes)
    assert {SCRIPT, FORMULA, SIGNS} <= set(page.locator("#scores th").all_text_contents())
    assert {SCRIPT, FORMULA, SIGNS} <= set(page.locator("#coupling text").all_text_contents())
    assert IMAGE in page.locator("#most-confident-errors td").all_text_contents()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_markdown_renders_names_as_they_are(results):
    html = MarkdownIt("commonmark").enable("table").render((results / "results.md").read_text("utf-8"))
    cells = [unescape(cell) for cell in re.findall(r"<t[hd]>([^<]*)</t[hd]>", html)]
    assert cells[:7] == ["layer", "sentences", SIGNS, FORMULA, MARKUP, SCRIPT, "5"]
    assert SCRIPT not in html


def test_csv_has_no_formula(results):
    with (results / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["system"] for row in rows} == {SIGNS, f"'{FORMULA}", MARKUP}
    assert {row["layer"] for row in rows} == {SCRIPT, f"'{FORMULA}"}


def test_latex_has_names_escaped(results):
    header = r"layer & sentences & 50\%\_\& & =1+1 & {*}a{*}\textbar{}{[}b{]}(c)\textbackslash{}d\{\} \\"
    lines = (results / "results.tex").read_text("utf-8").splitlines()
    assert header in lines
    assert any(line.startswith(r"\textless{}script\textgreater{} & 5 & ") for line in lines)


def test_curves_stay_in_their_folder_and_have_names_as_text(results):
    (path,) = results.glob("*.svg")
    texts = {element.text for element in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")}
    assert {SCRIPT, FORMULA, SIGNS, MARKUP} <= texts
    assert path.with_suffix(".png").exists()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_report_is_readable_in_a_narrow_window(folder, page, scheme):
    model, report = folder / f"{scheme}.model", folder / f"{scheme}.html"
    run("train", folder / "train.tsv", "--sample", 15, "--coupling", "weighted", "--out", model)
    run("report", model, folder / "test.tsv", "--out", report)
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme=scheme)
    page.goto(report.as_uri())

    def brightness(selector, style):
        colour = page.locator(selector).first.evaluate(f"element => getComputedStyle(element).{style}")
        return sum(map(int, re.findall(r"\d+", colour)[:3])) / (3 * 255)

    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.locator(".errors li").evaluate_all("all => all.every(li => li.scrollWidth <= li.clientWidth)")
    # A figure that was shrunk to fit could not be read.
    assert page.locator("svg").evaluate_all(
        "all => all.every(svg => svg.clientWidth == svg.viewBox.baseVal.width)"
    )
    paper = brightness("body", "backgroundColor")
    assert (paper < 0.5) == (scheme == "dark")
    assert brightness("svg .paper", "fill") == paper
    for selector, style in [
        ("body", "color"),
        ("svg text", "fill"),
        ("svg .axis", "stroke"),
        ("svg .blue", "fill"),
    ]:
        assert abs(brightness(selector, style) - paper) > 0.5, selector
