"""A spaCy pipeline component, and spaCy's documents as sentences.

nlp.add_pipe("tagloom", config={"model": "my.model"})
tagloom.train(docs)
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.parts_of_speech import IDS as UNIVERSAL_TAGS
from spacy.tokens import Doc, DocBin, Span, SpanGroup, Token
from spacy.util import filter_spans, minibatch
from spacy.vocab import Vocab

import tagloom

__all__ = ["Component", "sentences"]

#: The attribute of a token that a layer of this name fills.
_ATTRIBUTES = {
    "pos": "pos_",
    "upos": "pos_",
    "tag": "tag_",
    "xpos": "tag_",
    "lemma": "lemma_",
    "deprel": "dep_",
}
_FILE = "tagloom.model"


def _words(doc: Doc) -> list[Token]:
    """The tokens that tagloom sees, which leave out white space."""
    return [token for token in doc if not token.is_space]


def _with_space_before(doc: Doc, words: list[Token]) -> Iterator[Span]:
    """Each word with the white space before it, on which spaCy may start a sentence or an entity."""
    for before, word in zip([-1, *(word.i for word in words)], words, strict=False):
        yield doc[before + 1 : word.i + 1]


def _unlabelled(doc: Doc, words: list[Token]) -> dict[str, Any]:
    starts = [
        index
        for index, tokens in enumerate(_with_space_before(doc, words))
        if index == 0 or any(token.is_sent_start for token in tokens)
    ]
    return {
        "tokens": [word.text for word in words],
        "text": doc.text,
        "offsets": [[word.idx, word.idx + len(word)] for word in words],
        "sentences": list(zip(starts, [*starts[1:], len(words)], strict=False)),
    }


def _entity_tags(doc: Doc, words: list[Token]) -> Iterator[str | None]:
    for word, tokens in zip(words, _with_space_before(doc, words), strict=True):
        is_first = any(token.ent_iob_ == "B" for token in tokens)
        yield (
            f"{'B' if is_first else word.ent_iob_}-{word.ent_type_}"
            if word.ent_type_
            else word.ent_iob_ or None
        )


def _labelled(doc: Doc) -> dict[str, Any]:
    words = _words(doc)
    tags = {
        "pos": [word.pos_ or None for word in words],
        "tag": [word.tag_ or None for word in words],
        "ner": list(_entity_tags(doc, words)),
    }
    spans = {
        name: [
            {"start_char": span.start_char, "end_char": span.end_char, "label": span.label_ or name}
            for span in group
        ]
        for name, group in doc.spans.items()
    }
    classes = sorted(name for name, score in doc.cats.items() if score >= 0.5)
    return _unlabelled(doc, words) | {
        "tags": {layer: column for layer, column in tags.items() if any(column) and layer not in spans},
        "spans": spans,
        "labels": {"cats": classes if len(classes) > 1 else (classes or ["none"])[0]} if doc.cats else {},
    }


def _docs(data: Any) -> Iterator[Doc]:
    if isinstance(data, str | os.PathLike):
        data = DocBin().from_disk(data)
    if isinstance(data, DocBin):
        yield from data.get_docs(Vocab())
    elif isinstance(data, Doc):
        yield data
    elif isinstance(data, Span):
        yield data.as_doc()
    elif hasattr(data, "reference"):
        yield data.reference
    else:
        for item in data:
            yield from _docs(item)


def sentences(docs: Any) -> list[dict[str, Any]]:
    """A record for each document of Docs, Examples, a DocBin or a .spacy file.

    Its layers are `pos`, `tag`, `ner` (the entities), each group of `doc.spans` and `cats`, where they are
    set. Several categories are one class, joined with +, and no category is the class `none`.
    """
    return [_labelled(doc) for doc in _docs(docs)]


class Component:
    """Tags documents as spaCy has split them, with a model that is saved in the pipeline.

    Every span layer fills `doc.spans[layer]`, with confidences in its `attrs["scores"]`, and the layer `ents`
    fills `doc.ents` too. Layers that are named as spaCy's or CoNLL-U's attributes fill those. A sentence
    layer gives `doc.cats` the probability of each class. `doc.user_data[name]` has the whole record, whose
    tokens leave out white space.
    """

    def __init__(self, name: str, model: str | None, ents: str | None) -> None:
        self.name = name
        self._path = model
        self._ents = ents
        self._tagger: tagloom.Tagger | None = None

    @property
    def tagger(self) -> tagloom.Tagger:
        """Read at its first use, since a saved pipeline has its own copy. It may be set instead."""
        if self._tagger is None:
            if self._path is None:
                raise ValueError(f"`{self.name}` has no model\nhelp: name one in its config, or set `tagger`")
            self._tagger = tagloom.load(self._path)
        return self._tagger

    @tagger.setter
    def tagger(self, tagger: tagloom.Tagger) -> None:
        self._tagger = tagger

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], batch_size: int = 256) -> Iterator[Doc]:
        layers = self.tagger.info["layers"]
        ents = self._entity_layer([name for name, layer in layers.items() if layer["kind"] == "span"])
        # `doc.cats` needs every class's probability, which an n-best list of this length has.
        classes = max(
            (len(layer["labels"]) for layer in layers.values() if layer["kind"] == "sentence"), default=None
        )
        for batch in minibatch(docs, batch_size):
            records = self.tagger.tag([self._input(doc) for doc in batch], n_best=classes, progress=False)
            for doc, record in zip(batch, records, strict=True):
                self._annotate(doc, record, ents)
                yield doc

    def _entity_layer(self, layers: list[str]) -> str | None:
        if self._ents is None:
            named = [
                name for name in layers if name.lower().removesuffix("_tags") in ("ner", "ents", "entities")
            ]
            return named[0] if named else layers[0] if len(layers) == 1 else None
        if self._ents and self._ents not in layers:
            raise ValueError(f"`{self._ents}` is no span layer of the model\nhelp: choose one of {layers}")
        return self._ents

    def _input(self, doc: Doc) -> dict[str, Any]:
        words = _words(doc)
        given = {
            name: _ATTRIBUTES[name.lower()] for name in self.tagger._inputs if name.lower() in _ATTRIBUTES
        }
        tags = {
            name: [getattr(word, attribute) or None for word in words] for name, attribute in given.items()
        }
        return _unlabelled(doc, words) | {"tags": tags}

    def _annotate(self, doc: Doc, record: Mapping[str, Any], ents: str | None) -> None:
        words = _words(doc)
        for layer, found in record.get("spans", {}).items():
            spans = [
                Span(doc, words[span["start"]].i, words[span["end"] - 1].i + 1, span["label"])
                for span in found
            ]
            scores = [span.get("confidence") for span in found]
            doc.spans[layer] = SpanGroup(doc, name=layer, attrs={"scores": scores}, spans=spans)
            if layer == ents:
                # As in spaCy's own recogniser, entities that an earlier component set stay.
                free = [span for span in spans if not any(token.ent_type for token in span)]
                doc.set_ents([*doc.ents, *filter_spans(free)])
        for layer, tags in record.get("tags", {}).items():
            if attribute := _ATTRIBUTES.get(layer.lower().removesuffix("_tags")):
                for word, tag in zip(words, tags, strict=True):
                    # `pos_` takes only the universal tags.
                    is_foreign = attribute == "pos_" and tag not in UNIVERSAL_TAGS
                    setattr(word, "tag_" if is_foreign else attribute, tag or "")
        for layer in record.get("labels", {}):
            ranked = record.get("n_best", {}).get(layer, ())
            doc.cats.update({entry["label"]: entry["probability"] for entry in ranked})
        doc.user_data[self.name] = {name: value for name, value in record.items() if name != "n_best"}

    def to_bytes(self, exclude: Iterable[str] = ()) -> bytes:
        return self.tagger.to_bytes()

    def from_bytes(self, data: bytes, exclude: Iterable[str] = ()) -> Component:
        self.tagger = tagloom.Tagger.from_bytes(data)
        return self

    def to_disk(self, path: str | Path, exclude: Iterable[str] = ()) -> None:
        Path(path).mkdir(parents=True, exist_ok=True)
        self.tagger.save(Path(path) / _FILE)

    def from_disk(self, path: str | Path, exclude: Iterable[str] = ()) -> Component:
        self.tagger = tagloom.load(Path(path) / _FILE)
        return self


@Language.factory("tagloom", default_config={"model": None, "ents": None})
def make_component(nlp: Language, name: str, model: str | None, ents: str | None) -> Component:
    """`ents` is by default the span layer `ner`, `ents` or `entities`, or the only one; "" is none."""
    return Component(name, model, ents)
