import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from shallowbook import LayerwiseClassifier
from shallowbook.clusters import _centred, blood_cells, boolean_target, clustered_model
from shallowbook.core import make_generator

CELLS, TYPES, _ = blood_cells()
X, Y = CELLS[:200], TYPES[:200]


def outputs(inputs, labels=Y, **options):
    return LayerwiseClassifier(**options).fit(inputs, labels).decision_function(inputs)


def test_it_learns_a_parity_from_fewer_samples_than_features_sorted_by_class():
    rng = make_generator(0)
    s, x = clustered_model([400] * 5, snr=1, generator=rng).sample(600, generator=rng)
    y = boolean_target("parity2")(s)
    order = y[:200].argsort()
    assert LayerwiseClassifier().fit(x[order], y[order]).score(x[200:], y[200:]) > 0.97


def test_the_attributes_are_the_network():
    model = LayerwiseClassifier(width=20).fit(X, Y)
    hidden = np.maximum(X @ model.neurons_.T + model.biases_, 0)
    assert hidden.shape == (200, 20)
    np.testing.assert_allclose(
        hidden @ model.weights_ + model.intercept_, model.decision_function(X), atol=1e-12
    )


@pytest.mark.parametrize("kind", [int, bool])
@pytest.mark.parametrize(
    "box", [lambda y: y.astype(object), pd.array, lambda y: pd.Series(y).convert_dtypes()]
)
def test_boxed_labels_come_back_plain(kind, box):
    labels = (Y == "T").astype(kind)
    expected = LayerwiseClassifier().fit(X, labels).predict(X)
    predicted = LayerwiseClassifier().fit(X, box(labels)).predict(X)
    np.testing.assert_array_equal(predicted, expected, strict=True)


@pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_array])
def test_blocks_do_not_change_the_result(form, monkeypatch):
    expected = outputs(X)
    monkeypatch.setattr(_centred, "_BLOCK_ENTRIES", 5000)
    np.testing.assert_allclose(outputs(form(X)), expected, atol=1e-10)


@pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_array])
@pytest.mark.parametrize(
    "change",
    [
        lambda X: X * 1e-200,
        lambda X: X * 1e200,
        lambda X: X + 1000,
        lambda X: np.insert(X, [0, 5, 9], [0.1, 0, 1e30], axis=1),
    ],
)
def test_scale_offset_and_constant_columns_do_not_matter(form, change):
    np.testing.assert_allclose(outputs(form(change(X))), outputs(X), atol=1e-8)


def test_a_sparse_matrix_is_never_made_dense():
    shape = (100_000, 100_000)  # 80 GB if dense
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=shape[0])
    rows = np.tile(np.arange(shape[0]), 2)
    columns = np.concatenate([labels, rng.integers(2, shape[1], size=shape[0])])
    matrix = scipy.sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=shape)
    tracemalloc.start()
    try:
        accuracy = LayerwiseClassifier(width=8).fit(matrix, labels).score(matrix, labels)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert accuracy > 0.99
    assert peak < 100e6


def test_constant_data_warns_and_predicts_the_commonest_class():
    with pytest.warns(UserWarning, match="one class is predicted"):
        model = LayerwiseClassifier().fit(np.ones((5, 3)), list("abbbc"))
    assert model.predict(np.zeros((2, 3))).tolist() == ["b", "b"]


@pytest.mark.parametrize("labels", ["abc", "aabbc"])
def test_a_class_with_one_sample_is_learned(labels):
    inputs = np.eye(3)[["abc".index(label) for label in labels]]
    assert LayerwiseClassifier().fit(inputs, list(labels)).score(inputs, list(labels)) == 1


def test_outputs_that_overflow_are_refused():
    with pytest.raises(ValueError, match="overflow"):
        LayerwiseClassifier().fit(X * 1e-200, Y).predict(X * 1e200)


def test_a_ridge_too_small_to_solve_with_is_refused():
    with pytest.raises(ValueError, match="ridge"):
        LayerwiseClassifier(ridge=1e-300, width=500).fit(X, Y)


def test_inputs_too_small_to_scale_are_refused():
    with pytest.raises(ValueError, match="rescale X"):
        LayerwiseClassifier().fit(X * 1e-320, Y)
