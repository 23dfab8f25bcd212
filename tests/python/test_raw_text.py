"""Scores from raw text, word boundaries and lemmas."""

import json
import pickle

import tagloom


def test_raw_scores_are_those_of_the_command_line(tagger, harbour, command):
    tagger.save("python.model")
    scores = tagger.evaluate(harbour / "test.tsv", raw=True)
    assert scores == json.loads(command("eval", "python.model", harbour / "test.tsv", "--raw", "--json"))
    assert scores["tokens"]["f1"] == 1
    assert "tokens" not in tagger.evaluate(harbour / "test.tsv")


def test_a_copy_of_a_tagger_finds_words_and_their_lemmas():
    records = [
        {"tokens": [town, "で", verb + "い", "た"], "tags": {"lemma": [town, "で", verb + "く", "た"]}}
        for town in ("東京", "大阪", "京都", "奈良", "横浜")
        for verb in "書聞歩泣"
    ]
    tagger = pickle.loads(pickle.dumps(tagloom.train(records, layers="lemma")))
    [tagged] = tagger.tag(["大阪で働いた"])
    assert tagged["tokens"] == ["大阪", "で", "働い", "た"]
    assert tagged["tags"]["lemma"] == ["大阪", "で", "働く", "た"]
