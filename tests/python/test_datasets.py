"""Hugging Face datasets as training data, and tagging them with `map`."""

import pytest
from datasets import ClassLabel, Dataset, DatasetDict, Features, List, Value

import tagloom
import tagloom.datasets


def test_it_trains_on_the_names_of_class_labels(train, test):
    labels = ClassLabel(names=sorted({tag for record in train for tag in record["tags"]["ner"]}))
    rows = [
        {"id": "a", "tokens": record["tokens"], "ner_tags": labels.str2int(record["tags"]["ner"])}
        for record in train
    ]
    rows[0]["ner_tags"][2] = -1
    features = Features(id=Value("string"), tokens=List(Value("string")), ner_tags=List(labels))
    dataset = Dataset.from_list(rows, features).with_format("numpy")
    assert tagloom.read(dataset)[0]["tags"]["ner_tags"][:3] == ["B-PER", "I-PER", None]
    tagger = tagloom.train(dataset, dataset.select(range(20)), coupling="multi-head")
    assert tagger.layers == ["ner_tags"] and tagger.evaluate(dataset)["layers"]["ner_tags"]["f1"] > 0.95
    with pytest.raises(ValueError, match="choose one of train"):
        tagloom.train(DatasetDict(train=dataset))

    texts = Dataset.from_dict(
        {"sentence": ["fair winds", "foul seas", "fair tides", "foul fog"], "label": [1, 0, 1, 0]}
    )
    classifier = tagloom.train(texts.cast_column("label", ClassLabel(names=["bad", "good"])))
    assert list(tagloom.datasets.tag(classifier, texts)["predicted_label"]) == ["good", "bad", "good", "bad"]


def test_map_adds_columns_even_if_the_first_batch_has_no_span(tagger):
    texts = ["", None, "It rained.", "Oda Brisk sailed to Velm."]
    dataset = Dataset.from_dict({"text": texts})
    wanted = tagger.tag(text or "" for text in texts)
    for tagged in (
        tagloom.datasets.tag(tagger, dataset, batch_size=1, writer_batch_size=1),
        tagloom.datasets.tag(tagger, DatasetDict(test=dataset), num_proc=2)["test"],
        tagloom.datasets.tag(tagger, dataset.to_iterable_dataset()),
    ):
        assert [row["text"] for row in tagged] == texts
        assert [row["predicted_ner_spans"] for row in tagged] == [record["spans"]["ner"] for record in wanted]
        assert [row["predicted_pos"] for row in tagged] == [record["tags"]["pos"] for record in wanted]
    with pytest.raises(ValueError, match="no column `body`"):
        tagloom.datasets.tag(tagger, dataset, column="body")
