"""Silver labels and audits."""

import copy
from pathlib import Path

import pytest

import tagloom

HARBOUR = Path(__file__).parents[2] / "examples/harbour"


@pytest.fixture
def sentences():
    return [
        {"tokens": s["tokens"], "tags": {"ner": s["tags"]["ner"]}}
        for s in tagloom.read(HARBOUR / "train.tsv")
    ]


def test_sources_are_paths_or_sentences_one_or_several(sentences):
    def names(silver):
        tagger = tagloom.train(sentences[:20], silver=silver, layers="ner")
        return [source["source"] for source in tagger.info["silver"]["sources"]]

    assert names(sentences) == ["silver-1.jsonl"]
    assert names(str(HARBOUR / "train.tsv")) == ["train.tsv"]
    assert names([HARBOUR / "train.tsv", sentences]) == ["train.tsv", "silver-2.jsonl"]


def test_rules_alone_give_a_tagger_that_keeps_their_names(sentences):
    silver = tagloom.prelabel([s["tokens"] for s in sentences], rules=HARBOUR / "names.csv")
    with pytest.warns(tagloom.TagloomWarning, match="no estimate of accuracy"):
        tagger = tagloom.train(silver=silver)
    assert tagger.info["held_out"] is None
    assert [span["label"] for span in tagger.tag(["We saw Halden there."])[0]["spans"]["ner"]] == ["LOC"]
    with pytest.raises(ValueError, match="no sentences to train on"):
        tagloom.train()


def test_an_audit_is_corrected_and_applied(sentences):
    wrong = copy.deepcopy(sentences)
    wrong[0]["tags"]["ner"][4] = "B-PER"
    [found] = tagloom.audit(wrong, 1)
    assert found["id"] == 1 and found["doubt"] > 0.5
    corrected = {"id": found["id"], "tokens": found["tokens"], "tags": found["suggested"]}
    assert [s["tags"] for s in tagloom.audit(wrong, apply=[corrected])] == [s["tags"] for s in sentences]
