"""CoNLL-U, against the conllu library."""

import conllu
from conllu.models import Token, TokenList


def word(id, form, upos=None, feats=None, misc=None):
    empty = dict.fromkeys(["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"])
    return Token(empty | {"id": id, "form": form, "upos": upos, "feats": feats, "misc": misc})


SENTENCE = TokenList(
    [
        word((1, "-", 2), "Zum"),
        word(1, "Zu", "ADP", misc={"NE": "O"}),
        word(2, "dem", "DET", {"Case": "Dat", "Number": "Sing"}, {"NE": "O"}),
        word((2, ".", 1), "alten", "ADJ"),
        word(3, "Örsk", "PROPN", misc={"NE": "B-LOC", "SpaceAfter": "No"}),
        word(4, "#", "SYM", misc={"NE": "O"}),
    ],
    {"sent_id": "harbour-1", "text": "Zum Örsk#"},
)


def test_we_read_what_conllu_writes(records, tmp_path):
    (tmp_path / "a.conllu").write_text(SENTENCE.serialize(), "utf-8")
    [record] = records(tmp_path / "a.conllu", "--misc", "NE")
    assert record["tokens"] == ["Zu", "dem", "Örsk", "#"]
    assert record["tags"]["upos"] == ["ADP", "DET", "PROPN", "SYM"]
    assert record["tags"]["feats"][1] == "Case=Dat|Number=Sing"
    assert record["tags"]["NE"] == ["O", "O", "B-LOC", "O"]


def test_conllu_reads_what_we_write(tagloom, records, example):
    sentences = conllu.parse(tagloom("convert", example / "test.tsv", "--to", "conllu"))
    for sentence, record in zip(sentences, records(example / "test.tsv"), strict=True):
        assert [token["form"] for token in sentence] == record["tokens"]
        assert [token["misc"]["ner"] for token in sentence] == record["tags"]["ner"]


def test_tagging_changes_only_the_predicted_column(tagloom, example, tmp_path):
    model = tmp_path / "upos.model"
    tagloom("train", example / "train.tsv", "--columns", "token,upos,_", "--out", model)
    [tagged] = conllu.parse(tagloom("tag", model, stdin=SENTENCE.serialize()))
    assert tagged.metadata == SENTENCE.metadata
    for before, after in zip(conllu.parse(SENTENCE.serialize())[0], tagged, strict=True):
        assert after == (before | {"upos": after["upos"]} if isinstance(before["id"], int) else before)
