"""Other projects' libraries read what tagloom writes, and write what it reads."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BINARY = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve() / "debug/tagloom"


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
