"""`tagloom.crf`, against enumeration and finite differences."""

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
    losses = crf.loss(tags=TAGS, **options)
    marginals = crf.marginals(**options)
    paths = crf.decode(**options)
    constrained = crf.decode(tags=TAGS, **options)
    assert (losses[2], paths[0][2], marginals[1][2].sum()) == (0, [], 0)
    for sentence in (0, 1):
        tokens = np.flatnonzero(MASK[sentence])
        labellings = np.array(list(product(*(product(range(k), repeat=len(tokens)) for k in STATES))))
        scores = sum(
            given["scores"][j][sentence, tokens, y].sum(1)
            + given["transitions"][j][y[:, :-1], y[:, 1:]].sum(1)
            + given["start"][j][y[:, 0]]
            + given["end"][j][y[:, -1]]
            for j, y in enumerate(labellings.transpose(1, 0, 2))
        )
        scores += sum(matrix[labellings[:, 0], labellings[:, 1]].sum(1) for matrix in given["pairs"].values())
        probabilities = np.exp(scores) / np.exp(scores).sum()
        known = np.array(TAGS)[:, sentence, tokens]
        fits = ((labellings == known) | (known < 0)).all((1, 2))
        assert losses[sentence] == pytest.approx(-np.log(probabilities[fits].sum()))
        assert [layer[sentence] for layer in paths] == labellings[probabilities.argmax()].tolist()
        assert [layer[sentence] for layer in constrained] == labellings[
            (probabilities * fits).argmax()
        ].tolist()
        assert marginals[1][sentence, tokens, 2] == pytest.approx(probabilities @ (labellings[:, 1] == 2))


@pytest.mark.parametrize("coupling", COUPLINGS)
def test_the_gradient_equals_finite_differences(coupling):
    given = arguments(coupling)
    options = given | {"tags": TAGS, "mask": MASK, "coupling": coupling}
    losses, gradient = crf.loss_and_gradient(**options)
    for name, arrays in given.items():
        for key, array in arrays.items() if name == "pairs" else enumerate(arrays):
            for cell in np.ndindex(array.shape):
                array[cell] += 1e-6
                numeric = (crf.loss(**options) - losses).sum() / 1e-6
                array[cell] -= 1e-6
                assert getattr(gradient, name)[key][cell] == pytest.approx(numeric, abs=1e-4), (
                    name,
                    key,
                    cell,
                )


def test_a_sentence_that_no_path_fits_adds_nothing_to_the_gradient():
    given = arguments("multi-head") | {"coupling": "multi-head"}
    given["transitions"][1][2, 0] = -np.inf
    losses, gradient = crf.loss_and_gradient(tags=TAGS, mask=MASK, **given)
    _, wanted = crf.loss_and_gradient(tags=TAGS, mask=MASK & [[False], [True], [True]], **given)
    assert losses[0] == np.inf and np.isfinite(losses[1]) and wanted.transitions[0].any()
    for name in ("scores", "transitions", "start", "end"):
        assert all(map(np.array_equal, getattr(gradient, name), getattr(wanted, name))), name


def test_one_layer_needs_no_lists_and_bad_input_is_refused():
    scores = np.zeros((1, 2, 2), np.float32)
    transitions = [[0, -np.inf], [1, 0]]
    assert crf.decode(scores, transitions) == [[1, 0]]
    assert crf.marginals(scores, transitions).shape == scores.shape
    assert crf.loss(scores, [[0, 1]], transitions) == [np.inf]
    assert np.isnan(crf.loss(scores * np.nan, [[0, 0]], transitions)).all()
    assert crf.loss(scores[:0], np.zeros((0, 2), int), transitions).shape == (0,)
    for message, call in [
        ("only 2 labels", lambda: crf.loss(scores, [[0, 2]], transitions)),
        ("`tags` has the shape", lambda: crf.loss(scores, [0, 1], transitions)),
        ("3 dimensions", lambda: crf.decode(scores[0], transitions)),
        ("`transitions` has the shape", lambda: crf.decode(scores, np.zeros((3, 3)))),
        ("sentence 0: no well-formed", lambda: crf.decode(scores, transitions, tags=[[0, 1]])),
        ("NaN", lambda: crf.decode(scores * np.nan, transitions)),
        ("no coupling `stacked`", lambda: crf.decode(scores, transitions, coupling="stacked")),
        ("no matrix", lambda: crf.decode([scores] * 2, None, pairs={(1, 0): transitions})),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
