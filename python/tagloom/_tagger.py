"""Training, and what a trained tagger does."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping
from typing import Any

from tagloom import _native
from tagloom._calls import Progress, calling, check_count
from tagloom._results import Sentence, Sentences
from tagloom._sources import Data, Path, labelled, reading_flags, source

#: The members of a record that tagloom writes itself.
OUTPUT_MEMBERS = {
    "tokens",
    "text",
    "offsets",
    "sentences",
    "tags",
    "spans",
    "labels",
    "confidence",
    "evidence",
    "n_best",
}
MAX_N_BEST = 1000


def demand(
    min_confidence: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    decode: str | None = None,
) -> tuple[float | None, float | None, float | None, str | None]:
    """The three ways to choose a cut, of which only one may be given, and the way to decode."""
    given = min_confidence, precision, recall
    if sum(value is not None for value in given) > 1:
        raise ValueError(
            "`min_confidence`, `precision` and `recall` each choose the cut\nhelp: give one of them"
        )
    return (*given, decode)


class Tagger:
    """A trained model, from `train` or `load`. It never changes, can be shared between threads, and pickles.

    Its methods take the `options` of `read` for files. `threads` is the most that a call uses, by default one
    for each core. `progress` is True or False for a bar, which otherwise shows on terminals and in notebooks,
    or a function that takes the share of the work that is done.
    """

    def __init__(self, model: _native.Model) -> None:
        if not isinstance(model, _native.Model):
            raise TypeError("a Tagger comes from tagloom.train or tagloom.load")
        self._model = model
        info = self.info
        self._inputs: list[str] = info["inputs"]
        self._features = {name.lower() for name in info["settings"].get("features", ())}

    @classmethod
    def from_bytes(cls, data: bytes) -> Tagger:
        """The tagger in the bytes of a model file."""
        with calling() as call:
            return cls(_native.Model.from_bytes(call, data))

    def to_bytes(self) -> bytes:
        """What `save` writes."""
        with calling() as call:
            return self._model.to_bytes(call)

    def save(self, path: Path, *, force: bool = False) -> None:
        """Writes the model file that the command line reads too, replacing any other model atomically.

        Only with `force` does it replace a file of another kind.
        """
        with calling() as call:
            self._model.save(call, path, force)

    def __reduce__(self) -> tuple[Callable[[bytes], Tagger], tuple[bytes]]:
        return type(self).from_bytes, (self.to_bytes(),)

    def __deepcopy__(self, _: object) -> Tagger:
        return self

    def __repr__(self) -> str:
        return f"<Tagger of {', '.join(self.layers)}, with the encoder {self.info['settings']['encoder']}>"

    @property
    def info(self) -> dict[str, Any]:
        """Its layers, settings and held-out scores, as `tagloom info --json` prints them."""
        return dict(json.loads(self._model.describe()))

    @property
    def layers(self) -> list[str]:
        """The names of the layers that it predicts."""
        return list(self.info["layers"])

    def tag(
        self,
        sentences: Data,
        *,
        keep_known: bool = False,
        n_best: int | None = None,
        decode: str | None = None,
        min_confidence: float | None = None,
        precision: float | None = None,
        recall: float | None = None,
        threads: int | None = None,
        progress: Progress = None,
        **options: Any,
    ) -> Sentences:
        """A record for each of `sentences`, with the tagger's layers predicted.

        A lone string or dict is one sentence, and a file is named by a `pathlib.Path`. `keep_known` keeps the
        labels that a sentence has and tags around them. `n_best` also lists that many likeliest sequences.
        `decode` is `"marginals"` or `"viterbi"`; by default it is as in training.

        `min_confidence` leaves out the spans and classes that have less. `precision` or `recall` chooses that
        cut for each layer from held-out data, and warns if it cannot be reached; see `cuts`.
        """
        check_count("n_best", n_best, MAX_N_BEST)
        given = source("sentences", sentences, strings_are_paths=False)
        cut = demand(min_confidence, precision, recall, decode)
        with calling("tagging", progress, threads) as call:
            lines = self._model.tag(call, given, reading_flags(options), keep_known, n_best or 0, cut)
        return Sentences(map(self._record, lines, given.sentences or [None] * len(lines)))

    def cuts(
        self, *, precision: float | None = None, recall: float | None = None
    ) -> dict[str, dict[str, Any]]:
        """Where `tag` cuts each layer for this `precision` or `recall`, and what to expect there.

        A layer has the `confidence` of its cut, the `precision` and `recall` that `support` held-out labels
        had there, and whether that has `reached` what was asked for.
        """
        with calling() as call:
            cuts = json.loads(self._model.cuts(call, demand(None, precision, recall)))
        return {cut.pop("layer"): cut for cut in cuts}

    def _record(self, line: str, sentence: object) -> Sentence:
        """Parses a result. Members that pass through keep the caller's objects, which JSON may not hold."""
        record = Sentence(json.loads(line))
        if isinstance(sentence, Mapping):
            for name, value in sentence.items():
                if (name in record and name not in OUTPUT_MEMBERS) or str(name).lower() in self._features:
                    record[name] = value
        return record

    def evaluate(
        self,
        gold: Data,
        *,
        raw: bool = False,
        decode: str | None = None,
        strict: bool = False,
        neutral: Mapping[str, str] | None = None,
        evidence: Mapping[str, str] | None = None,
        threads: int | None = None,
        progress: Progress = None,
        **options: Any,
    ) -> dict[str, Any]:
        """Tags labelled sentences or files, and scores the result as `tagloom eval --json` does.

        With `raw`, the model gets their text and cuts it itself, and `"tokens"` says how well.
        """
        given = source("gold", gold, strings_are_paths=True)
        scoring = strict, raw, dict(neutral or {}), dict(evidence or {})
        with calling("scoring", progress, threads) as call:
            scores = self._model.evaluate(call, given, reading_flags(options), scoring, demand(decode=decode))
        return dict(json.loads(scores))

    def suggest(
        self,
        pool: Data,
        n: int,
        *,
        exclude: Data = (),
        threads: int | None = None,
        progress: Progress = None,
        **options: Any,
    ) -> Sentences:
        """The `n` sentences of `pool` that are most worth labelling, tagged, the best first.

        None is nearly the same as another, or as one of `exclude`. Both are given as for `tag`, but a lone
        string is a path.
        """
        check_count("n", n)
        given = source("pool", pool, strings_are_paths=isinstance(pool, str))
        excluded = source("exclude", exclude, strings_are_paths=isinstance(exclude, str))
        with calling("choosing", progress, threads) as call:
            chosen, lines = self._model.suggest(call, (given, excluded), reading_flags(options), n)
        return Sentences(
            map(self._record, lines, (None if given.files else given.sentences[index] for index in chosen))
        )

    def distil(
        self,
        text: Data,
        train: Data | None = None,
        dev: Data | None = None,
        *,
        progress: Progress = None,
        **settings: Any,
    ) -> Tagger:
        """A student with these `settings`, taught by this tagger on `text`, and by any labelled `train`.

        `text` is given as for `tag`, but a lone string is a path.
        """
        from tempfile import TemporaryDirectory

        from tagloom._settings import divided, with_files

        flags, settings = divided(settings)
        unlabelled = source("text", text, strings_are_paths=isinstance(text, str))
        sources = unlabelled, labelled("train", train), labelled("dev", dev)
        with TemporaryDirectory() as folder, calling("training", progress) as call:
            return Tagger(_native.distil(call, self._model, sources, flags, with_files(settings, folder)))


def load(path: Path) -> Tagger:
    """Reads and checks a model file, and fetches its pretrained encoder unless that is bundled or cached."""
    with calling() as call:
        return Tagger(_native.Model.load(call, path))


def initial_model(settings: dict[str, Any]) -> _native.Model | None:
    """The model that the setting `init` stands for."""
    init = settings.get("init")
    if isinstance(init, Tagger):
        # The settings need a file name here, though the model itself is passed in memory.
        settings["init"] = "init"
        return init._model
    return None if init is None else load(os.fspath(init))._model


def train(
    sentences_or_path: Data = (), dev: Data | None = None, *, progress: Progress = None, **settings: Any
) -> Tagger:
    """Trains one tagger on all layers. Confidence is calibrated on `dev`, or without one by cross-validation.

    The data are sentences, paths, spaCy's Docs or a DocBin, or a Hugging Face Dataset.

    The settings are the flags of `tagloom train`, with _ for -, such as `encoder="small"`, `seed=2`,
    `layers=["pos", "ner"]` or `tie={"label": "cue"}`, and the options of `read`. `features` names members of
    the sentences that have your own features, or a vector, for each token. In place of a file, `init` may be
    a Tagger, `unlabelled` a list of sentences, `gazetteer` a dict of phrases and labels, and `vectors` a dict
    of words and vectors. Networks save their progress in the folder `checkpoints`, and go on from there.

    `silver` is one source of labels that may be wrong, or a list of them; each is a path or sentences. With
    it, no gold sentences are needed.
    """
    # Imported here, since they would double the time that importing tagloom takes.
    from tempfile import TemporaryDirectory

    from tagloom._settings import divided, with_files

    flags, settings = divided(settings)
    checkpoints = settings.pop("checkpoints", None)
    old = initial_model(settings)
    sources = source("sentences", sentences_or_path, strings_are_paths=True), labelled("dev", dev)
    with TemporaryDirectory() as folder, calling("training", progress) as call:
        settings = with_files(settings, folder)
        return Tagger(_native.train(call, sources, flags, settings, old, checkpoints))
