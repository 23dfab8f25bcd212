"""Prints the tables of docs/performance.md. Run it on a quiet Linux machine."""

from __future__ import annotations

import argparse
import gzip
import os
import tempfile
from collections.abc import Callable, Iterator
from itertools import chain, cycle, islice, repeat
from pathlib import Path

from process import HERE, TAGLOOM, Outcome, header, peer, row, run

SCRATCH = tempfile.TemporaryDirectory()
MODEL, INPUT = Path(SCRATCH.name) / "model", Path(SCRATCH.name) / "input"
COLUMNS = ("--columns", "token,pos,ssc,mwe")


def measured(outcome: Outcome) -> tuple[str, str]:
    return f"{outcome.seconds:.1f} s", f"{outcome.megabytes:.0f} MB"


def train(corpus: Path, *flags: object) -> Outcome:
    return run(TAGLOOM, "train", corpus / "train.conll", *COLUMNS, "--out", MODEL, *flags, one_core=True)


def training(corpus: Path) -> None:
    header("training", "time", "peak memory", "CRFsuite's time over this")
    crfsuite = peer("crfsuite_baseline.py", corpus, *COLUMNS)
    crfsuite.seconds = crfsuite.json()["train_s"]
    row("CRFsuite, three models", *measured(crfsuite), "")
    for coupling in ("multi-head", "auto"):
        ours = train(corpus, "--coupling", coupling)
        row(f"`{coupling}`", *measured(ours), f"{crfsuite.seconds / ours.seconds:.1f}")


def bilstm(corpus: Path) -> None:
    """The two take turns, so that a change in the machine's load meets both."""
    epochs, rounds = 2, 3
    header("round", "PyTorch", "its peak memory", "tagloom", "its peak memory", "PyTorch's time over this")
    for number in range(1, rounds + 1):
        theirs = peer("torch_bilstm_crf.py", corpus, *COLUMNS, "--bucket", "--epochs", epochs)
        theirs.seconds = theirs.json()["train_s"]
        ours = train(corpus, "--config", HERE / "bilstm.toml", "--epochs", epochs)
        row(number, *measured(theirs), *measured(ours), f"{theirs.seconds / ours.seconds:.1f}")


def pretrained(corpus: Path) -> None:
    """With the default settings and no dev set, once the encoder is in the cache."""
    header("encoder", "training", "peak memory", "tagging", "peak memory")
    for encoder in ("small", "base"):
        flags = (*COLUMNS, "--encoder", encoder, "--threads", 2, "--out", MODEL)
        run(TAGLOOM, "train", corpus / "train.conll", "--sample", 1, *flags)
        trained = run(TAGLOOM, "train", corpus / "train.conll", "--sample", 100, *flags)
        tagged = run(TAGLOOM, "tag", MODEL, corpus / "test.conll", *COLUMNS, "--threads", 2)
        row(f"`{encoder}`", *measured(trained), *measured(tagged))


def scaling(corpus: Path) -> None:
    train(corpus, "--sample", 500)
    lines = (corpus / "test.conll").read_text("utf-8").split("\n")
    words = [line.split("\t")[0] for line in lines]

    def sentences(tokens: int) -> Iterator[str]:
        return islice(cycle(words), tokens * len(words) // sum(map(bool, words)))

    def one_sentence(tokens: int) -> Iterator[str]:
        return islice(cycle(filter(None, words)), tokens)

    header("tagging", "tokens", "time", "peak memory")
    for name, make, sizes in (
        ("sentences", sentences, (500_000, 5_000_000)),
        ("one sentence", one_sentence, (10_000, 100_000)),
    ):
        for tokens in sizes:
            with INPUT.open("w", encoding="utf-8") as file:
                file.writelines(f"{word}\n" for word in make(tokens))
            flags = ("--columns", "token", "--to", "jsonl", "--out", os.devnull)
            row(name, f"{tokens:,}", *measured(run(TAGLOOM, "tag", MODEL, INPUT, *flags, one_core=True)))


def limits(_: Path) -> None:
    """Each input is past a limit, and must be refused with 1 GB of address space."""
    nested = ",".join(f'[0,{end},"X"]' for end in range(1, 20_000, 2))
    inputs: dict[str, Iterator[bytes]] = {
        "a line of 500 MB": repeat(b"a" * 10**6, 500),
        "a sentence of 50 million tokens": repeat(b"word\tO\n" * 10**5, 500),
        "a million columns": repeat(b"a\t" * 10**6 + b"a\n", 3),
        "JSON a million deep": iter([b'{"text":"a","x":', b"[" * 10**6, b"]" * 10**6, b"}"]),
        "spans 10,000 deep": iter([f'{{"text":"{"a " * 10_000}","label":[{nested}]}}'.encode()]),
        "XML a million deep": iter([b'<?xml version="1.0"?><xmi:XMI>', b"<a>" * 10**6]),
        "gzip of 10 GB": chain([gzip.compress(b"a\tO\n")], repeat(gzip.compress(b"\n" * 10**7), 1000)),
    }
    header("refusing", "time", "peak memory")
    for name, parts in inputs.items():
        with INPUT.open("wb") as file:
            file.writelines(parts)
        outcome = run(TAGLOOM, "stats", INPUT, one_core=True, cap_megabytes=1024, check=False)
        is_refused = outcome.code == 1 and "limit" in outcome.err
        row(name if is_refused else f"{name}: NOT REFUSED ({outcome.err[:200]})", *measured(outcome))


def main() -> None:
    tables: dict[str, Callable[[Path], None]] = {
        table.__name__: table for table in (training, bilstm, pretrained, scaling, limits)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="has the folder streusle")
    parser.add_argument("--only", nargs="+", choices=tables, default=tables)
    arguments = parser.parse_args()
    for name in arguments.only:
        tables[name](arguments.data / "streusle")


if __name__ == "__main__":
    main()
