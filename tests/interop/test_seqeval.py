"""Scores of spans, against seqeval."""

import json
import random

import pytest
from seqeval.metrics import f1_score, precision_score, recall_score
from seqeval.scheme import IOB2, IOBES


@pytest.mark.parametrize("prefixes, strict", [("BI", None), ("BI", IOB2), ("BIES", None), ("BIES", IOBES)])
def test_scores_of_ill_formed_tags_equal_seqevals(tagloom, tmp_path, prefixes, strict):
    choose = random.Random(1).choice
    tags = ["O", "O"] + [f"{prefix}-{label}" for prefix in prefixes for label in ("PER", "WORK-OF-ART")]
    gold = [[choose(tags) for _ in range(length % 9 + 1)] for length in range(300)]
    predicted = [[choose([tag, tag, choose(tags)]) for tag in sentence] for sentence in gold]
    for name, sentences in [("gold", gold), ("predicted", predicted)]:
        rows = ("".join(f"word\t{tag}\n" for tag in sentence) for sentence in sentences)
        (tmp_path / name).write_text("token\tner\n" + "\n".join(rows))

    flags = ["--strict"] if strict else []
    report = json.loads(tagloom("score", tmp_path / "gold", tmp_path / "predicted", "--json", *flags))
    mode = {"mode": "strict", "scheme": strict} if strict else {}
    for name, score in [("precision", precision_score), ("recall", recall_score), ("f1", f1_score)]:
        assert report["layers"]["ner"][name] == pytest.approx(score(gold, predicted, **mode))
