"""A sequence tagger for few labelled sentences and several layers of labels.

    tagger = tagloom.train("train.tsv")
    tagger.tag(["Oda Brisk sailed to Velm."])[0]["spans"]

A sentence is a string, a list of tokens, or a dict like a line of tagloom's JSON Lines. Bad input raises
ValueError, and a file that cannot be opened OSError, with the command line's messages.

The submodules crf, torch, spacy, datasets, sklearn and ray need the libraries that they are for.
"""

from tagloom._audit import audit
from tagloom._calls import TagloomWarning
from tagloom._compare import GateFailed, compare
from tagloom._corpora import read, score, stats, write
from tagloom._native import VERSION, use_device
from tagloom._prelabel import Prelabelled, prelabel
from tagloom._results import Sentence, Sentences
from tagloom._tagger import Tagger, load, train

__all__ = [
    "GateFailed",
    "Prelabelled",
    "Sentence",
    "Sentences",
    "Tagger",
    "TagloomWarning",
    "audit",
    "compare",
    "load",
    "prelabel",
    "read",
    "score",
    "stats",
    "train",
    "use_device",
    "write",
]
__version__ = VERSION
del VERSION

# A pickle names a class by its module. Give the public name, so that pickles survive moving a private module.
for _class in (GateFailed, Prelabelled, Sentence, Sentences, Tagger, TagloomWarning):
    _class.__module__ = __name__
