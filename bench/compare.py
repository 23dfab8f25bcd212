"""Runs tagloom and its peers in turn on one core, and prints how many times as fast tagloom is."""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from process import HERE, TAGLOOM, Outcome, header, hide_all_but_avx2, peer, row, run

SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name)
COLUMNS = ("--columns", "token,pos,ssc,mwe")
MINILM = ("--encoder", "sentence-transformers/all-MiniLM-L6-v2", "--coupling", "multi-head")
BASE = ("--encoder", "base", "--sample", 100)
HALF_OF_MINILM = (*MINILM, "--depth", 3)
#: The work, the peer's name, and the outcomes of the peer and of tagloom.
Comparison = tuple[str, str, Outcome, Outcome]


@dataclass
class Bench:
    """The data of the comparisons.

    The peers time their tagging on dev and test, so `corpus` is STREUSLE with its training set added to its
    test set. `text` has the same sentences in one file, for tagloom to tag.
    """

    corpus: Path
    text: Path
    tokens: int
    adapter_sentences: int
    #: An earlier build of tagloom.
    earlier: Path | None

    @staticmethod
    def of(streusle: Path, adapter_sentences: int, earlier: Path | None) -> Bench:
        train, dev, test = (
            (streusle / f"{name}.conll").read_text("utf-8") for name in ("train", "dev", "test")
        )
        for name, parts in {
            "train": [train],
            "dev": [dev],
            "test": [train, test],
            "all": [dev, train, test],
        }.items():
            (FOLDER / f"{name}.conll").write_text("\n".join(parts), "utf-8")
        tokens = run(TAGLOOM, "stats", FOLDER / "all.conll", *COLUMNS, "--json").json()["tokens"]
        return Bench(FOLDER, FOLDER / "all.conll", tokens, adapter_sentences, earlier)

    def train(self, model: str, *flags: object) -> Outcome:
        flags += ("--out", FOLDER / model)
        return run(TAGLOOM, "train", self.corpus / "train.conll", *COLUMNS, *flags, one_core=True)

    def model(self, name: str, *flags: object, tagloom: object = TAGLOOM) -> str:
        """Trains a model once, without timing it."""
        if not (FOLDER / name).exists():
            run(tagloom, "train", self.corpus / "train.conll", *COLUMNS, "--out", FOLDER / name, *flags)
        return name

    def tag(self, model: str, *flags: object, to: str = "columns", tagloom: object = TAGLOOM) -> Outcome:
        (FOLDER / "tagged").unlink(missing_ok=True)
        flags += (*COLUMNS, "--to", to, "--out", FOLDER / "tagged")
        return run(tagloom, "tag", FOLDER / model, self.text, *flags, one_core=True)

    def tagging(self, outcome: Outcome, rate: str = "tag_tokens_per_s") -> Outcome:
        """A peer's outcome with the time of its tagging alone, from the rate that it printed."""
        return replace(outcome, seconds=self.tokens / outcome.json()[rate])


def training(outcome: Outcome) -> Outcome:
    """A peer's outcome with the time of its training alone."""
    return replace(outcome, seconds=outcome.json()["train_s"])


def sparse(bench: Bench) -> Iterator[Comparison]:
    joint = bench.model("joint", "--coupling", "joint")
    crfsuite = peer("crfsuite_baseline.py", bench.corpus, *COLUMNS)
    yield (
        "train `sparse`, `multi-head`",
        "CRFsuite",
        training(crfsuite),
        bench.train("m", "--coupling", "multi-head"),
    )
    viterbi = bench.tag("m", "--decode", "viterbi")
    yield "tag `multi-head` with `--decode viterbi`", "CRFsuite", bench.tagging(crfsuite), viterbi
    yield "the same by marginals", "CRFsuite", bench.tagging(crfsuite), bench.tag("m")
    yield "tag `joint`, to JSON Lines", "CRFsuite", bench.tagging(crfsuite), bench.tag(joint, to="jsonl")
    yield "train with the defaults", "CRFsuite", training(crfsuite), bench.train("m")


def bilstm(bench: Bench) -> Iterator[Comparison]:
    pytorch = peer("torch_bilstm_crf.py", bench.corpus, *COLUMNS, "--bucket")
    yield (
        "train `bench/bilstm.toml`",
        "PyTorch",
        training(pytorch),
        bench.train("m", "--config", HERE / "bilstm.toml"),
    )
    yield "tag with it", "PyTorch", bench.tagging(pytorch), bench.tag("m")


def encoder(bench: Bench) -> Iterator[Comparison]:
    whole = bench.model("whole", *MINILM, "--blend", 0, "--sample", 100)
    onnx = peer("onnx_encoder.py", bench.corpus, *COLUMNS, "--backend", "int8", "--repeats", 1)
    yield (
        "tag with all six layers of MiniLM",
        "ONNX Runtime, int8",
        bench.tagging(onnx, "words_per_s"),
        bench.tag(whole),
    )


def base(bench: Bench) -> Iterator[Comparison]:
    if bench.earlier:
        name, model = bench.earlier.name, bench.model("earlier", *BASE, tagloom=bench.earlier)
        baseline = bench.tag(model, tagloom=bench.earlier)
    else:
        name, baseline = (
            "`--quantise none`",
            bench.tag(bench.model("unquantised", *BASE, "--quantise", "none")),
        )
    yield "tag with `base`", name, baseline, bench.tag(bench.model("base", *BASE))


def adapters(bench: Bench) -> Iterator[Comparison]:
    count = bench.adapter_sentences
    pytorch = training(peer("torch_adapters.py", bench.corpus, *COLUMNS, "-n", count))
    flags: tuple[object, ...] = ("--tune", "adapters", "--blend", 0, "--batch", 32, "--epochs", 1)
    flags += ("--sample", count) if count else ()
    yield "train adapters on those", "PyTorch", pytorch, bench.train("m", *HALF_OF_MINILM, *flags)


def layer(_: Bench) -> Iterator[Comparison]:
    baseline, tagloom = (
        run(sys.executable, HERE / "crf_layer.py", library, one_core=True)
        for library in ("pytorch-crf", "tagloom")
    )
    yield "`tagloom.torch.CRF`", "pytorch-crf", training(baseline), training(tagloom)


def print_comparisons(comparisons: list[Comparison]) -> None:
    for work, name in dict.fromkeys(comparison[:2] for comparison in comparisons):
        pairs = [comparison[2:] for comparison in comparisons if comparison[0] == work]
        ratios = [baseline.seconds / tagloom.seconds for baseline, tagloom in pairs]
        sides = [
            f"{median(outcome.seconds for outcome in side):.2f} s, "
            f"{max(outcome.megabytes for outcome in side):.0f} MB"
            for side in zip(*pairs, strict=True)
        ]
        row(work, name, *sides, f"**{median(ratios):#.3g}** ({min(ratios):#.3g} to {max(ratios):#.3g})")


def print_kernels() -> None:
    example = Path(TAGLOOM).parent / "examples/kernels"
    floats, integers = (run("env", f"TAGLOOM_FP32={fp32}", example, one_core=True).json() for fp32 in (1, 0))
    in_bytes = run(example, "int8", one_core=True).json()
    peak = max(rates.pop("peak") for rates in (floats, integers, in_bytes))
    header(
        "rows × terms × columns", f"fp32, as a share of {peak} GFLOP/s", "16-bit integers", "8-bit integers"
    )
    for shape in floats:
        row(shape, *(f"{rates[shape] / peak:.0%}" for rates in (floats, integers, in_bytes)))


def main() -> None:
    benchmarks: dict[str, Callable[[Bench], Iterator[Comparison]]] = {
        benchmark.__name__: benchmark for benchmark in (base, encoder, sparse, bilstm, adapters, layer)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="has the folder streusle")
    parser.add_argument(
        "--only", nargs="+", choices=[*benchmarks, "kernels"], default=[*benchmarks, "kernels"]
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--adapter-sentences", type=int, default=0, help="how many to train adapters on (0: all)"
    )
    parser.add_argument("--avx2", action="store_true", help="hides AVX-512, VNNI and AMX from both sides")
    parser.add_argument("--against", type=Path, help="an earlier build of tagloom, as the peer of `base`")
    arguments = parser.parse_args()
    if arguments.avx2:
        hide_all_but_avx2(FOLDER)
    os.environ["OMP_NUM_THREADS"] = "1"
    bench = Bench.of(arguments.data / "streusle", arguments.adapter_sentences, arguments.against)
    header("work", "peer", "its time and peak memory", "tagloom's", "times as fast")
    for name in filter(benchmarks.__contains__, arguments.only):
        print_comparisons(
            [comparison for _ in range(arguments.rounds) for comparison in benchmarks[name](bench)]
        )
    if "kernels" in arguments.only:
        print_kernels()


if __name__ == "__main__":
    main()
