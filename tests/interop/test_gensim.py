"""Vectors that gensim writes are read as gensim reads them."""

import gzip
import json
import subprocess

import numpy as np
import pytest
from conftest import BINARY
from gensim.models import FastText
from gensim.models.fasttext import load_facebook_vectors, save_facebook_model

TEXT = [line.split() for line in ("Oda sailed to Örsk .", "die Fähre fährt nach 港町 .", "Ivo sold salt 🧂")]
SEEN = sorted({word for line in TEXT for word in line})
UNSEEN = ["sailing", "Fähren", "ü", "a", "港口", "🐟🐟", "naïveté", "x" * 300]


def read(path, words):
    program = BINARY.parent / "examples/print_vectors"
    lines = subprocess.run([program, path, *words], capture_output=True, check=True).stdout.splitlines()
    return [json.loads(line) for line in lines]


def train(shortest, longest):
    return FastText(
        TEXT * 20, vector_size=12, min_count=1, min_n=shortest, max_n=longest, bucket=997, workers=1
    )


@pytest.mark.parametrize("lengths", [(3, 6), (1, 2), (2, 2)])
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_fasttext_gives_seen_unseen_and_non_ascii_words_the_same_vectors(tmp_path, lengths, compress):
    path = tmp_path / "model.bin"
    words = SEEN + UNSEEN
    save_facebook_model(train(*lengths), str(path))
    wanted = load_facebook_vectors(str(path))[words]
    path.write_bytes(compress(path.read_bytes()))
    np.testing.assert_allclose(read(path, words), wanted, rtol=1e-4, atol=1e-7)


@pytest.mark.parametrize("options", [{"binary": True}, {"binary": False}, {"write_header": False}])
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_word2vec_and_glove_files_give_the_same_vectors(tmp_path, options, compress):
    wanted = train(3, 6).wv
    path = tmp_path / "vectors"
    wanted.save_word2vec_format(str(path), **options)
    path.write_bytes(compress(path.read_bytes()))
    *found, unseen = read(path, [*SEEN, "sailing"])
    np.testing.assert_array_equal(np.float32(found), wanted[SEEN])
    assert unseen is None
