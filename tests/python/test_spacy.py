"""The spaCy component, and spaCy's documents as training data."""

import subprocess
import sys
from pathlib import Path

import pytest
import spacy
from spacy.tokens import Doc, DocBin

import tagloom
import tagloom.spacy

TEXT = "Oda  Brisk sailed to\nVelm."


def test_the_component_annotates_and_survives_to_disk(tagger, classifier):
    tagger.save("m")
    nlp = spacy.blank("en")
    nlp.add_pipe("tagloom", config={"model": "m"})
    nlp.add_pipe("tagloom", name="hedges").tagger = classifier
    doc, empty = nlp.pipe([TEXT, ""])
    assert [(ent.text, ent.label_) for ent in doc.ents] == [("Oda  Brisk", "PER"), ("Velm", "LOC")]
    assert doc[3].pos_ == "VERB" and len(doc.spans["ner"].attrs["scores"]) == 2 and not empty.ents
    assert (
        sum(doc.cats.values()) == pytest.approx(1, abs=0.01) and max(doc.cats, key=doc.cats.get) == "certain"
    )
    assert Doc(nlp.vocab).from_bytes(doc.to_bytes()).user_data["tagloom"]["tokens"][1] == "Brisk"

    nlp.to_disk("pipeline")
    Path("m").unlink()
    # A new process, which finds the component without importing tagloom.
    code = f"import spacy; print([ent.label_ for ent in spacy.load('pipeline')({TEXT!r}).ents])"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "['PER', 'LOC']\n", done.stderr


def test_it_trains_from_docs_a_docbin_or_its_file(train, test, command):
    nlp = spacy.blank("en")
    docs = [
        Doc(nlp.vocab, record["tokens"], pos=record["tags"]["pos"], ents=record["tags"]["ner"])
        for record in train
    ]
    DocBin(docs=docs).to_disk("train.spacy")
    wanted = [record["tags"] for record in tagloom.train(train, test, coupling="multi-head").tag(test)]
    for data in (docs, DocBin(docs=docs), "train.spacy"):
        assert [
            record["tags"] for record in tagloom.train(data, test, coupling="multi-head").tag(test)
        ] == wanted


def test_what_a_doc_lacks_is_unknown():
    doc = spacy.blank("en")("Port  Ember sank")
    assert tagloom.read([doc])[0].keys().isdisjoint({"tags", "labels"})
    doc.set_ents([doc.char_span(0, 11, "LOC")], missing=[doc[3:]])
    doc.spans["sc"] = [doc.char_span(0, 11, "A"), doc.char_span(6, 16, "B")]
    doc.cats = {"news": 1.0, "sport": 0.0}
    [record] = tagloom.read([doc])
    assert record["tags"]["ner"] == ["B-LOC", "I-LOC", None] and record["labels"] == {"cats": "news"}
    assert [span["text"] for span in record["spans"]["sc"]] == ["Port  Ember", "Ember sank"]


def test_a_sentence_or_an_entity_may_start_on_white_space():
    words = ["Oda", "left", "\n", " ", "Velm", "fell"]
    starts = [True, False, True, False, False, False]
    ents = ["B-PER", "O", "B-LOC", "I-LOC", "I-LOC", "O"]
    [record] = tagloom.spacy.sentences(Doc(spacy.blank("en").vocab, words, sent_starts=starts, ents=ents))
    assert record["sentences"] == [(0, 2), (2, 4)] and record["tags"]["ner"] == ["B-PER", "O", "B-LOC", "O"]
