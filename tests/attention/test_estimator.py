import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from scipy import special
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

from shallowbook import ChannelAttentionRegressor

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def sphere(n, dim, seed=0):
    X = np.random.default_rng(seed).normal(size=(n, dim))
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def quadratic(X):
    return X[:, 0] + 3 * X[:, 0] * X[:, 1]


def on_circle(X):
    angle = np.arctan2(X[:, 1], X[:, 0])
    return np.cos(50 * angle) + np.sin(3 * angle)


X = sphere(600, 4)
Y = quadratic(X)


@pytest.mark.parametrize(
    ("dim", "n", "target", "degrees"),
    [
        (2, 2000, on_circle, [3, 50]),
        (3, 6000, lambda X: special.eval_legendre(50, X @ [0.6, 0, 0.8]), [50]),
        (5, 2000, lambda X: 1 + X[:, 0] ** 3, [0, 1, 3]),
        (12, 2000, quadratic, [1, 2]),
        (300, 2000, lambda X: X[:, 0], [1]),
    ],
)
def test_it_finds_the_degrees_and_the_function_up_to_degree_50(dim, n, target, degrees):
    X, fresh = sphere(n, dim), sphere(200, dim, seed=1)
    model = ChannelAttentionRegressor(max_degree=50).fit(X, target(X))
    assert model.degrees_.tolist() == degrees
    np.testing.assert_allclose(model.predict(fresh), target(fresh), atol=1e-6)


def test_the_width_follows_the_kept_degrees_unless_given():
    X = sphere(3000, 25)
    linear, curved = (ChannelAttentionRegressor().fit(X, y) for y in (X[:, 0], quadratic(X)))
    assert (linear.width_, curved.width_) == (2 * 25 + 256, 2 * (25 + 324) + 256)
    assert ChannelAttentionRegressor(width=60).fit(X, X[:, 0]).neurons_.shape == (60, 25)


def test_a_large_offset_hides_the_signal_only_without_reselection():
    assert ChannelAttentionRegressor().fit(X, Y + 1000).degrees_.tolist() == [0, 1, 2]
    assert ChannelAttentionRegressor(reselect=False).fit(X, Y + 1000).degrees_.tolist() == [0]


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_labels_and_rows_may_have_any_scale(scale):
    model = ChannelAttentionRegressor(normalize=True).fit(scale * X, scale * Y)
    np.testing.assert_allclose(model.predict(X) / scale, Y, atol=1e-9)


@pytest.mark.parametrize("y", [np.zeros(600), np.random.default_rng(1).normal(size=600)])
def test_an_empty_selection_warns_and_predicts_zero(y):
    with pytest.warns(UserWarning, match="predicts zero"):
        model = ChannelAttentionRegressor().fit(X, y)
    assert model.degrees_.tolist() == []
    assert model.predict(X[:3]).tolist() == [0, 0, 0]


def test_it_warns_when_the_harmonics_outnumber_the_samples_or_the_neurons():
    wide = sphere(400, 30)
    y = (wide[:, :15] ** 2).sum(axis=1) - 0.5
    with pytest.warns(UserWarning, match="464 harmonics, which outnumber the 400 samples"):
        ChannelAttentionRegressor().fit(wide, y)
    with pytest.warns(UserWarning, match="13 harmonics, which outnumber the 10 neurons"):
        ChannelAttentionRegressor(width=10).fit(X, Y)


def read_only(array):
    array = np.asfortranarray(array).copy(order="F")
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("inputs", "labels"),
    [
        (np.ndarray.tolist, np.ndarray.tolist),
        (pd.DataFrame, pd.Series),
        (read_only, read_only),
        (scipy.sparse.coo_matrix, np.array),
        (np.float32, np.float32),
        (lambda X: torch.tensor(X, requires_grad=True), torch.tensor),
    ],
)
def test_every_container_gives_the_same_model(inputs, labels):
    predictions = ChannelAttentionRegressor().fit(inputs(X), labels(Y)).predict(inputs(X))
    assert isinstance(predictions, np.ndarray)
    np.testing.assert_allclose(predictions, Y, atol=1e-5)


def test_fitting_leaves_the_inputs_alone():
    inputs, labels = 2 * X, Y.copy()
    ChannelAttentionRegressor(normalize=True).fit(inputs, labels)
    assert np.array_equal(inputs, 2 * X)
    assert np.array_equal(labels, Y)


def test_it_works_in_a_grid_search_and_opens_without_its_gpu():
    search = GridSearchCV(ChannelAttentionRegressor(), {"max_degree": [1, 2]}, cv=2).fit(X, Y)
    assert search.best_params_ == {"max_degree": 2}
    model = pickle.loads(pickle.dumps(search.best_estimator_.set_params(device="cuda:99")))
    np.testing.assert_allclose(model.predict(X), Y, atol=1e-9)


def test_random_state_fixes_the_neurons():
    first, again, other = (
        ChannelAttentionRegressor(random_state=state).fit(X, Y).neurons_ for state in (3, 3, 4)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_no_tensor_is_made_on_the_default_device():
    with torch.device("meta"):
        predictions = ChannelAttentionRegressor(device="cpu").fit(X, Y).predict(X)
    np.testing.assert_allclose(predictions, Y, atol=1e-9)


@pytest.mark.parametrize(
    "wrong",
    [
        {"max_degree": -1},
        {"max_degree": 2.0},
        {"width": 0},
        {"width": 10**7},
        {"alpha": 1},
        {"steps": -1},
        {"normalize": "no"},
        {"random_state": -1},
        {"device": "tpu"},
    ],
)
def test_a_bad_parameter_is_named(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        ChannelAttentionRegressor(**wrong).fit(X, Y)


@pytest.mark.parametrize(
    ("inputs", "labels", "cause"),
    [
        (2 * X, Y, "normalize=True"),
        (np.vstack([X, 0 * X[:1]]), np.append(Y, 0), "row 600 of X is zero"),
        (X * np.nan, Y, "X contains NaN"),
        (X, Y + np.inf, "y contains infinity"),
        (X, Y[:-1], "inconsistent numbers of samples"),
        (X[:0], Y[:0], "0 sample"),
        (X[:, :1], Y, "minimum of 2"),
    ],
)
def test_bad_data_is_refused_with_its_cause(inputs, labels, cause):
    with pytest.raises(ValueError, match=cause):
        ChannelAttentionRegressor().fit(inputs, labels)


def test_prediction_checks_its_input_too():
    with pytest.raises(NotFittedError):
        ChannelAttentionRegressor().predict(X)
    model = ChannelAttentionRegressor().fit(X, Y)
    with pytest.raises(ValueError, match="unit sphere"):
        model.predict(2 * X)
    with pytest.raises(ValueError, match="4 features"):
        model.predict(sphere(5, 3))
