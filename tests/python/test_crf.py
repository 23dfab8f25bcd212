from itertools import product

import numpy as np
import pytest

from tagloom import crf

COUPLINGS = ["multi-head", "factorial", "weighted", "cascaded", "joint"]
STATES = (2, 3)
MASK = np.array([[1, 1, 1], [1, 0, 1], [0, 0, 0]], bool)
TAGS = [np.array([[0, -1, 1], [1, 9, 0], [9, 9, 9]]), np.array([[2, 0, -100], [-1, 9, 1], [9, 9, 9]])]


def arguments(coupling):
    normal = np.random.default_rng(1).normal
    return {
        "scores": [normal(size=(3, 3, k)) for k in STATES],
        "transitions": [normal(size=(k, k)) for k in STATES],
        "start": [normal(size=k) for k in STATES],
        "end": [normal(size=k) for k in STATES],
        "pairs": {} if coupling == "multi-head" else {(0, 1): normal(size=STATES)},
    }


@pytest.mark.parametrize("coupling", ["multi-head", "joint"])
def test_loss_marginals_and_paths_equal_enumeration(coupling):
    given = arguments(coupling)
    given["transitions"][1][0, 2] = -np.inf
    options = given | {"mask": MASK, "coupling": coupling}
    losses, marginals, paths = crf.loss(tags=TAGS, **options), crf.marginals(**options), crf.decode(**options)
    kept = crf.decode(tags=TAGS, **options)
    assert (losses[2], paths[0][2], marginals[1][2].sum()) == (0, [], 0)
    for sentence in (0, 1):
        at = np.flatnonzero(MASK[sentence])
        every = np.array(list(product(*(product(range(k), repeat=len(at)) for k in STATES))))
        scores = sum(
            given["scores"][j][sentence, at, y].sum(1)
            + given["transitions"][j][y[:, :-1], y[:, 1:]].sum(1)
            + given["start"][j][y[:, 0]]
            + given["end"][j][y[:, -1]]
            for j, y in enumerate(every.transpose(1, 0, 2))
        )
        scores += sum(matrix[every[:, 0], every[:, 1]].sum(1) for matrix in given["pairs"].values())
        chances, known = np.exp(scores) / np.exp(scores).sum(), np.array(TAGS)[:, sentence, at]
        fits = ((every == known) | (known < 0)).all((1, 2))
        assert losses[sentence] == pytest.approx(-np.log(chances[fits].sum()))
        assert [own[sentence] for own in paths] == every[chances.argmax()].tolist()
        assert [own[sentence] for own in kept] == every[(chances * fits).argmax()].tolist()
        assert marginals[1][sentence, at, 2] == pytest.approx(chances @ (every[:, 1] == 2))


@pytest.mark.parametrize("coupling", COUPLINGS)
def test_the_gradient_equals_finite_differences(coupling):
    given = arguments(coupling)
    options = given | {"tags": TAGS, "mask": MASK, "coupling": coupling}
    losses, gradient = crf.loss_and_gradient(**options)
    for name, arrays in given.items():
        for key, array in arrays.items() if name == "pairs" else enumerate(arrays):
            for cell in np.ndindex(array.shape):
                array[cell] += 1e-6
                slope = (crf.loss(**options) - losses).sum() / 1e-6
                array[cell] -= 1e-6
                assert getattr(gradient, name)[key][cell] == pytest.approx(slope, abs=1e-4), (name, key, cell)


def test_a_sentence_that_no_path_fits_adds_nothing_to_the_gradient():
    given = arguments("multi-head") | {"coupling": "multi-head"}
    given["transitions"][1][2, 0] = -np.inf
    losses, gradient = crf.loss_and_gradient(tags=TAGS, mask=MASK, **given)
    _, wanted = crf.loss_and_gradient(tags=TAGS, mask=MASK & [[False], [True], [True]], **given)
    assert losses[0] == np.inf and np.isfinite(losses[1]) and wanted.transitions[0].any()
    for name in ("scores", "transitions", "start", "end"):
        assert all(map(np.array_equal, getattr(gradient, name), getattr(wanted, name))), name


def test_one_layer_needs_no_lists_and_bad_input_is_refused():
    scores, moves = np.zeros((1, 2, 2), np.float32), [[0, -np.inf], [1, 0]]
    assert crf.decode(scores, moves) == [[1, 0]]
    assert crf.marginals(scores, moves).shape == scores.shape
    assert crf.loss(scores, [[0, 1]], moves) == [np.inf]
    assert np.isnan(crf.loss(scores * np.nan, [[0, 0]], moves)).all()
    assert crf.loss(scores[:0], np.zeros((0, 2), int), moves).shape == (0,)
    for message, call in [
        ("only 2 labels", lambda: crf.loss(scores, [[0, 2]], moves)),
        ("`tags` has the shape", lambda: crf.loss(scores, [0, 1], moves)),
        ("3 dimensions", lambda: crf.decode(scores[0], moves)),
        ("`transitions` has the shape", lambda: crf.decode(scores, np.zeros((3, 3)))),
        ("sentence 0: no well-formed", lambda: crf.decode(scores, moves, tags=[[0, 1]])),
        ("NaN", lambda: crf.decode(scores * np.nan, moves)),
        ("no coupling `stacked`", lambda: crf.decode(scores, moves, coupling="stacked")),
        ("no matrix", lambda: crf.decode([scores] * 2, None, pairs={(1, 0): moves})),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
