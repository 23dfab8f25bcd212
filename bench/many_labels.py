"""How time grows with the number of layers, of span types and of tags, on one core.

The corpora are STREUSLE's words with made-up labels, so that the number of labels is all that changes.
"""

from __future__ import annotations

import argparse
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path
from statistics import median

from process import TAGLOOM, header, row, run

#: A token's word, part of speech, supersense and multiword tag.
Token = list[str]
#: Makes the label columns of a sentence's tokens, for a number of layers or labels.
Labeller = Callable[[list[Token], int], list[list[str]]]


def bucket(text: str, count: int) -> int:
    return zlib.crc32(text.encode()) % count


def span_types(sentence: list[Token], count: int) -> list[list[str]]:
    """The spans of the supersenses, with a type that follows from the first word."""
    kind, tags = 0, []
    for word, _, tag, _ in sentence:
        kind = bucket(word.lower(), count) if tag.startswith("B-") else kind
        tags.append([f"{tag[:2]}T{kind}" if tag[:2] in ("B-", "I-") else "O"])
    return tags


def tags(sentence: list[Token], count: int) -> list[list[str]]:
    return [[f"T{bucket(word.lower(), count)}"] for word, *_ in sentence]


def layers(sentence: list[Token], count: int) -> list[list[str]]:
    """Each layer merges the parts of speech into 8 tags, or the supersenses into 8 types, in its own way."""

    def label(layer: int, pos: str, tag: str) -> str:
        if layer % 3 == 0:
            return f"T{bucket(f'{pos} {layer}' * layer + pos, 8)}"
        return f"{tag[:2]}T{bucket(tag[2:] * layer, 8)}" if tag[:2] in ("B-", "I-") else "O"

    return [[label(layer, pos, tag) for layer in range(count)] for _, pos, tag, _ in sentence]


def write(path: Path, sentences: list[list[Token]], labeller: Labeller, count: int) -> str:
    """Returns the names of the columns."""
    labels = [labeller(sentence, count) for sentence in sentences]
    blocks = (
        "".join(
            "\t".join([token[0], *cells]) + "\n" for token, cells in zip(sentence, of_sentence, strict=True)
        )
        for sentence, of_sentence in zip(sentences, labels, strict=True)
    )
    path.write_text("\n".join(blocks), "utf-8")
    return ",".join(["token", *(f"layer{layer}" for layer in range(len(labels[0][0])))])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="has the folder streusle")
    parser.add_argument("--sentences", type=int, default=500, help="how many to train on; all are tagged")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--encoder", default="sparse")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the corpora and the models")
    arguments = parser.parse_args()
    blocks = (arguments.data / "streusle/train.conll").read_text("utf-8").strip().split("\n\n")
    sentences = [[line.split("\t") for line in block.splitlines() if "\t" in line] for block in blocks]
    header("from", "to", "coupling", "training", "times as long", "tagging", "times as long")
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        text = folder / "text.txt"
        write(text, sentences, lambda sentence, _: [[] for _ in sentence], 0)

        def seconds(labeller: Labeller, count: int, coupling: str) -> tuple[float, float]:
            corpus, model = (folder / f"{labeller.__name__}{count}.{kind}" for kind in ("tsv", "model"))
            columns = write(corpus, sentences[: arguments.sentences], labeller, count)
            flags: tuple[object, ...] = (
                "--columns",
                columns,
                "--encoder",
                arguments.encoder,
                "--coupling",
                coupling,
            )
            training = run(TAGLOOM, "train", corpus, *flags, "--out", model, one_core=True)
            flags = ("--from", "columns", "--columns", "token", "--out", folder / "tagged.tsv")
            return training.seconds, run(TAGLOOM, "tag", model, text, *flags, one_core=True).seconds

        cases = [(layers, 3, coupling) for coupling in ("multi-head", "stacked", "auto")]
        for labeller, few, coupling in [
            *cases,
            (span_types, 5, "auto"),
            (span_types, 50, "auto"),
            (tags, 200, "auto"),
        ]:
            rounds = [
                [seconds(labeller, count, coupling) for count in (few, 10 * few)]
                for _ in range(arguments.rounds)
            ]
            cells = [f"{few} {labeller.__name__.replace('_', ' ')}", f"{10 * few}", f"`{coupling}`"]
            for work in (0, 1):
                before, after = (median(times[side][work] for times in rounds) for side in (0, 1))
                ratio = median(times[1][work] / times[0][work] for times in rounds)
                cells += [f"{before:.2f} s, {after:.2f} s", f"{ratio:.1f}"]
            row(*cells)


if __name__ == "__main__":
    main()
