import numpy as np
import pytest
from scipy import special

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


@pytest.mark.parametrize(
    ("inputs", "labels", "cause"),
    [
        (2 * X, Y, "normalize=True"),
        (np.vstack([X, 0 * X[:1]]), np.append(Y, 0), "row 600 of X is zero"),
        (X[:, :1], Y, "minimum of 2"),
    ],
)
def test_bad_data_is_refused_with_its_cause(inputs, labels, cause):
    with pytest.raises(ValueError, match=cause):
        ChannelAttentionRegressor().fit(inputs, labels)


def test_prediction_checks_its_input_too():
    model = ChannelAttentionRegressor().fit(X, Y)
    with pytest.raises(ValueError, match="unit sphere"):
        model.predict(2 * X)
