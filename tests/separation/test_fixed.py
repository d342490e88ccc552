import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import PolynomialFeatures

from shallowbook.core import make_generator, normal, relu_ntk
from shallowbook.separation import _fixed, draw_problem, fit_fixed
from shallowbook.separation._logistic import logistic_path
from shallowbook.separation._output import with_constant

pytestmark = pytest.mark.usefixtures("each_library")

TRAIN, TEST = draw_problem(
    "uniform", 800, dim=10, terms=3, length=3, generator=make_generator(0)
).split(300, 500)


def reference(features, ridge):
    model = LogisticRegression(C=1 / (ridge * 300), fit_intercept=False, solver="newton-cholesky")
    return model.set_params(tol=1e-10).fit(features, TRAIN.y.numpy())


def test_the_solver_agrees_with_scikit_learn():
    kernel, ridges = TRAIN.x @ TRAIN.x.T, (1e-1, 1e-3, 1e-6)
    path = logistic_path(kernel.mv, TRAIN.y, ridges=ridges, tolerance=1e-10)
    for ridge, coefficients in zip(ridges, path, strict=True):
        expected = reference(TRAIN.x.numpy(), ridge).coef_[0]
        np.testing.assert_allclose(coefficients @ TRAIN.x, expected, atol=1e-4)


@pytest.mark.parametrize("name", ["linear", "quadratic", "cubic", "ntk"])
def test_each_baseline_predicts_as_scikit_learn_does_on_explicit_features(name):
    x = np.concatenate([TRAIN.x, TEST.x])
    if name in ("linear", "quadratic"):
        degree = 1 if name == "linear" else 2
        monomials = PolynomialFeatures(degree, interaction_only=True, include_bias=False)
        features = monomials.fit_transform(x)
        features = np.c_[features / features.shape[1] ** 0.5, np.ones(800)]
    else:
        lifted = with_constant(TRAIN.x.new_tensor(x)) / 11**0.5
        cubic = (((x @ x.T + 1) / 11 + 0.25) / 1.25) ** 3
        kernel = cubic if name == "cubic" else relu_ntk(lifted, lifted).numpy()
        values, vectors = np.linalg.eigh(kernel[:300, :300])
        kept = values > 1e-5
        features = kernel[:, :300] @ vectors[:, kept] / values[kept] ** 0.5
    expected = reference(features[:300], 1e-4).decision_function(features[300:])
    validation, rng = (TEST.x, TEST.y), make_generator(0)
    ours = fit_fixed(name, TRAIN.x, TRAIN.y, validation=validation, ridges=[1e-4], generator=rng)
    assert np.linalg.norm(ours(TEST.x).numpy() - expected) < 0.15 * np.linalg.norm(expected)


def test_the_ridge_is_chosen_on_the_validation_points():
    def fit(ridges):
        options = {"validation": (TEST.x, TEST.y), "generator": make_generator(0)}
        return fit_fixed("relu-200", TRAIN.x, TRAIN.y, ridges=ridges, **options)

    tuned = fit([10, 1e-5])
    assert tuned.ridge == 1e-5
    assert tuned.error(TEST.x, TEST.y) < fit([10]).error(TEST.x, TEST.y) / 2


@pytest.mark.parametrize("name", ["relu", "relu-0", "quartic"])
def test_unknown_features_are_refused(name):
    with pytest.raises(ValueError, match="choose from linear"):
        fit_fixed(name, TRAIN.x, TRAIN.y, validation=(TEST.x, TEST.y), generator=make_generator(0))


@pytest.mark.parametrize("name", ["cubic", "ntk"])
def test_tiles_multiply_as_the_whole_kernel_matrix_does(name):
    x = TRAIN.x.new_tensor(np.concatenate([TRAIN.x, TEST.x])).float()
    assert len(_fixed._sides(x)) == 3
    lifted, rng = with_constant(x) / 11**0.5, make_generator(0)
    coefficients = normal(800, generator=rng).float()
    expected = _fixed._KERNELS[name](lifted, lifted) @ coefficients
    times_kernel, predictor = _fixed._features(name, x, rng)
    np.testing.assert_allclose(times_kernel(coefficients), expected, atol=0.01)
    np.testing.assert_allclose(predictor(coefficients[:, None])(x)[:, 0], expected, atol=0.01)
