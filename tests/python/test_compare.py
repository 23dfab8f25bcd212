"""`tagloom.compare`."""

import pickle
from pathlib import Path

import pytest

import tagloom

HARBOUR = Path(__file__).parents[2] / "examples/harbour"
pytestmark = pytest.mark.filterwarnings("ignore::tagloom.TagloomWarning")


def test_a_tagger_its_file_and_its_predictions_do_not_differ(tmp_path):
    gold = tagloom.read(HARBOUR / "test.tsv")
    tagger = tagloom.train(HARBOUR / "train.tsv", sample=8)
    tagger.save(tmp_path / "m")
    scores = tagger.evaluate(gold)["layers"]["ner"]
    assert scores["f1_interval"][0] < scores["f1"] <= scores["f1_interval"][1]
    for same in (tagger, tmp_path / "m", str(tmp_path / "m"), tagger.tag(gold)):
        layer = tagloom.compare(gold, tagger, same, fail_if_worse=True)["layers"]["ner"]
        assert (layer["new"], layer["difference_interval"], layer["changes"]) == (scores["f1"], [0, 0], [])


def test_a_failed_gate_is_not_bad_input():
    gold = tagloom.read(HARBOUR / "test.tsv")
    weak = tagloom.train(HARBOUR / "train.tsv", sample=3)
    with pytest.raises(tagloom.GateFailed, match="NEW is worse in `ner`") as failed:
        tagloom.compare(gold, gold, weak, layers="ner", fail_if_worse=True)
    assert pickle.loads(pickle.dumps(failed.value)).comparison == tagloom.compare(
        gold, gold, weak, layers=["ner"]
    )
    with pytest.raises(ValueError, match="5 records here"):
        tagloom.compare(gold, weak, gold[:5], fail_if_worse=True)
