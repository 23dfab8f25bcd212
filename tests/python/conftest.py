"""Fixtures for the tests of the Python package."""

import subprocess
import sys
from pathlib import Path

import pytest

import tagloom

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def isolated_folder(tmp_path, monkeypatch):
    """Each test runs in a fresh folder, and downloads nothing from the Hugging Face Hub."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


@pytest.fixture(scope="session")
def harbour():
    return ROOT / "examples/harbour"


@pytest.fixture(scope="session")
def train(harbour):
    return tagloom.read(harbour / "train.tsv")


@pytest.fixture(scope="session")
def test(harbour):
    return tagloom.read(harbour / "test.tsv")


@pytest.fixture(scope="session")
def tagger(train, test):
    return tagloom.train(train, test, coupling="multi-head")


@pytest.fixture(scope="session")
def classifier():
    return tagloom.train(ROOT / "examples/notices/train.csv", neutral={"label": "certain"})


@pytest.fixture(scope="session")
def command():
    def run(*arguments, code=0):
        done = subprocess.run(
            [sys.executable, "-m", "tagloom", *map(str, arguments)], capture_output=True, text=True
        )
        assert done.returncode == code, done.stderr
        return done.stderr if code else done.stdout

    return run
