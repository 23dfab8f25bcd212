"""The scikit-learn estimator."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

from tagloom.sklearn import Estimator

pytestmark = pytest.mark.filterwarnings("ignore::tagloom.TagloomWarning")


def test_a_grid_search_finds_the_better_setting(train, test):
    X, y = [record["tokens"] for record in train], [record["tags"]["ner"] for record in train]
    grid = {"settings__sample": [2, 50], "epochs": [4]}
    search = GridSearchCV(Estimator(coupling="multi-head"), grid, cv=2, n_jobs=2, error_score="raise").fit(
        X, y
    )
    assert search.best_params_["settings__sample"] == 50
    assert pickle.loads(pickle.dumps(search)).predict(X[:1]) == y[:1]
    with pytest.raises(NotFittedError):
        clone(search.best_estimator_).predict(X)


def test_predictions_have_the_form_of_the_targets(train):
    X, layers = [record["tokens"] for record in train[:20]], [record["tags"] for record in train[:20]]
    estimator = Estimator(coupling="multi-head")
    assert estimator.fit(X, layers).predict(X[:2]) == layers[:2] and estimator.score(X, layers) > 0.9
    assert estimator.fit(train[:20]).predict(X[:1])[0]["tags"] == layers[0]
    numbers = [np.array([int(tag == "PROPN") for tag in tags["pos"]]) for tags in layers]
    assert estimator.fit(X, numbers).predict(X[:1]) == [numbers[0].tolist()]
    texts = np.array(["fair winds", "foul seas", "fair tides", "foul fog"])
    classes = np.array([1, 0, 1, 0])
    assert estimator.fit(texts, classes).predict(["fair skies", "foul air"]) == [1, 0]
    topics = [{1}, {2}, {1, 2}, set()] * 3
    texts = ["strong winds", "thick fog", "winds and fog", "calm seas"] * 3
    assert estimator.fit(texts, topics).predict(texts[:4]) == topics[:4]
