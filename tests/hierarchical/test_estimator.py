import subprocess
import sys

import numpy as np
import pytest
import torch
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from shallowbook import HierarchicalRegressor


def hidden(X):
    return X[:, 0] * X[:, 1] - X[:, 2] * X[:, 3]


X, FRESH = np.random.default_rng(0).normal(size=(2, 2000, 4))
Y = np.tanh(hidden(X))
EXPECTED = HierarchicalRegressor().fit(X, Y).predict(FRESH)


@pytest.mark.parametrize(
    ("degree", "target"),
    [
        (1, lambda X: (X[:, 0] - X[:, 1]) ** 3),
        (2, lambda X: np.tanh(hidden(X))),
        (3, lambda X: np.tanh(X[:, 0] * X[:, 1] * X[:, 2] + X[:, 3])),
    ],
)
def test_it_learns_a_function_of_a_polynomial_and_refining_helps(degree, target):
    plain, refined = (
        HierarchicalRegressor(degree=degree, refine=refine).fit(X, target(X))
        for refine in (False, True)
    )
    assert 0.8 < plain.score(FRESH, target(FRESH)) < refined.score(FRESH, target(FRESH))
    assert refined.score(FRESH, target(FRESH)) > 0.99


def test_clipping_helps_with_heavy_tails():
    def error(clip):
        feature = HierarchicalRegressor(clip=clip).fit(X, hidden(X) ** 3).transform(FRESH)
        return 1 - np.corrcoef(feature[:, 0], hidden(FRESH))[0, 1] ** 2

    assert error(0.15) < error(0) / 3


@pytest.mark.parametrize("scale", [1e-200, -3, 1e200])
def test_labels_and_each_column_may_have_any_scale_and_centre(scale):
    def moved(X):
        return (X + np.array([5, -100, 0, 1e4])) * [1e-200, 1, 1e200, 7]

    predictions = HierarchicalRegressor().fit(moved(X), scale * (Y + 50)).predict(moved(FRESH))
    np.testing.assert_allclose(predictions / scale - 50, EXPECTED, atol=1e-7 if scale > 0 else 0.2)


@pytest.mark.parametrize("extra", [lambda X: np.full(len(X), 0.1), lambda X: X[:, 0]])
def test_a_constant_or_repeated_column_does_no_harm(extra):
    model = HierarchicalRegressor(refine=True).fit(np.c_[X, extra(X)], Y)
    assert model.score(np.c_[FRESH, extra(FRESH)], np.tanh(hidden(FRESH))) > 0.99


def test_sorted_rows_are_shuffled_between_the_stages():
    order = np.argsort(Y)
    model = HierarchicalRegressor().fit(X[order], Y[order])
    assert model.score(FRESH, np.tanh(hidden(FRESH))) > 0.9


def test_it_works_as_a_step_of_a_pipeline():
    pipeline = make_pipeline(HierarchicalRegressor(), LinearRegression()).fit(X, hidden(X))
    assert pipeline.score(FRESH, hidden(FRESH)) > 0.999


def test_the_feature_can_be_a_frame_and_predictions_stay_an_array():
    model = HierarchicalRegressor().set_output(transform="pandas").fit(X, Y)
    assert model.transform(X).columns.tolist() == ["hierarchicalregressor0"]
    assert model.transform(X).std().item() == pytest.approx(1, abs=0.2)
    np.testing.assert_allclose(model.predict(FRESH), EXPECTED, atol=1e-9)


def test_no_tensor_is_made_on_the_default_device():
    with torch.device("meta"):
        model = HierarchicalRegressor(refine=True, clip=0.1, device="cpu").fit(X, Y)
        assert model.score(X, Y) > 0.99


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's count of peak memory")
def test_memory_grows_by_a_few_numbers_a_row_and_not_by_the_basis(monkeypatch):
    # Otherwise glibc keeps freed blocks, and the peak varies widely from run to run.
    monkeypatch.setenv("MALLOC_MMAP_THRESHOLD_", "131072")
    code = """
import numpy as np
from shallowbook import HierarchicalRegressor

def peak():
    return 1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])

X = np.random.default_rng(0).normal(size=(100_000, 16))
y = np.tanh(X[:, 0] * X[:, 1])
HierarchicalRegressor(refine=True, device="cpu").fit(X[:10_000], y[:10_000])
before = peak()
HierarchicalRegressor(refine=True, device="cpu").fit(X, y)
print((peak() - before) / X.nbytes)
"""
    # The basis at every row would take 9.6 times the data, and a standardised copy 1.
    assert float(subprocess.check_output([sys.executable, "-c", code])) < 1


@pytest.mark.parametrize(
    ("dim", "degree", "size"),
    [
        (1000, 2, r"501,501 coefficients, so training needs 28168\.\d GB"),
        (5000, 50, r"e\+\d+ GB"),
    ],
)
def test_a_basis_too_large_for_memory_is_refused_with_its_size(dim, degree, size):
    with pytest.raises(ValueError, match=size):
        HierarchicalRegressor(degree=degree).fit(np.ones((3, dim)), np.ones(3))


def test_it_warns_of_too_few_samples():
    with pytest.warns(UserWarning, match="15 coefficients, which outnumber .* 12 samples"):
        HierarchicalRegressor().fit(X[:16], Y[:16])


def test_a_row_that_overflows_is_refused_and_not_predicted_as_nan():
    with pytest.raises(ValueError, match="row 1 of X overflows"):
        HierarchicalRegressor().fit(X, Y).predict([[0, 0, 0, 0], [1e300, 1e300, 0, 0]])
