"""Finding the likeliest mistakes in labels."""

from __future__ import annotations

import json
from typing import Any

from tagloom import _native
from tagloom._calls import Progress, calling, check_count
from tagloom._results import Sentence, Sentences
from tagloom._sources import Data, reading_flags, source
from tagloom._tagger import initial_model


def audit(
    data: Data, n: int | None = None, *, apply: Data | None = None, progress: Progress = None, **settings: Any
) -> Sentences:
    """The doubtful records of `data`, the most doubtful first, and at most `n` of them.

    Each has its `id` and given labels, its `doubt`, and the labels `suggested` by a model that has not
    seen it. The `settings` are those of `train`. With `apply`, nothing is trained, and the result is all
    of `data` with the labels of those corrected records.
    """
    from tempfile import TemporaryDirectory

    from tagloom._settings import divided, with_files

    check_count("n", n)
    corpus = source("data", data, strings_are_paths=True)
    if apply is not None:
        if n is not None:
            raise ValueError("`n` is not for `apply`\nhelp: leave it out")
        corrected = source("apply", apply, strings_are_paths=True)
        with calling() as call:
            lines = _native.apply_corrections(call, (corpus, corrected), reading_flags(settings))
    else:
        flags, settings = divided(settings)
        old = initial_model(settings)
        with TemporaryDirectory() as folder, calling("auditing", progress) as call:
            lines = _native.audit(call, corpus, flags, with_files(settings, folder), old)[:n]
    return Sentences(Sentence(json.loads(line)) for line in lines)
