import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch

from shallowbook import SignSGDClassifier


def bits(n, dim, seed=0):
    return np.random.default_rng(seed).integers(2, size=(n, dim))


def holds(X, terms):
    return (np.abs(terms).sum(axis=1) == (2 * X - 1) @ terms.T).any(axis=1)


def quick(**options):
    return SignSGDClassifier(**{"steps": 200, "width": 32, **options})


X = bits(400, 8)
Y = X[:, 0] & X[:, 1] | X[:, 2] & (1 - X[:, 3])


@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        (lambda X: X[:, 0] | X[:, 1] ^ X[:, 2], ["x0", "x1 & ~x2", "~x1 & x2"]),
        (lambda X: X[:, 0] | X[:, 1:5].all(axis=1), ["x0", "x1 & x2 & x3 & x4"]),
    ],
    ids=["short beside xor", "short beside long"],
)
def test_the_defaults_learn_these_formulas_exactly(formula, terms):
    train, test = bits(2000, 16), bits(4000, 16, seed=1)
    model = SignSGDClassifier().fit(train, formula(train))
    assert model.score(test, formula(test)) == 1
    assert sorted(model.terms_) == terms


def test_a_class_of_a_few_rows_is_not_ignored():
    train, test = bits(2000, 16), bits(4000, 16, seed=1)
    model = SignSGDClassifier().fit(train, train[:, :7].all(axis=1))
    assert model.terms_ == ["x0 & x1 & x2 & x3 & x4 & x5 & x6"]
    truth = test[:, :7].all(axis=1)
    assert (model.predict(test) != truth).sum() < truth.sum() / 2


@pytest.mark.parametrize(
    ("seed", "n", "dim", "lengths", "allowed"),
    [
        (0, 2000, 16, (1, 2, 3, 4, 5), 0.01),
        (1, 4000, 32, (1, 3, 5), 0.01),
        (2, 2000, 20, (2, 2, 4, 5), 0.01),
        (3, 300, 12, (1, 2, 3), 0.02),
        (4, 200, 10, (1, 3), 0.02),
    ],
)
def test_random_formulas_of_mixed_lengths_on_large_and_small_samples(
    seed, n, dim, lengths, allowed
):
    rng = np.random.default_rng(seed)
    terms = np.array([(rng.permutation(dim) < k) * rng.choice([-1, 1], dim) for k in lengths])
    train, test = bits(n, dim, seed), bits(4000, dim, seed + 100)
    model = SignSGDClassifier().fit(train, holds(train, terms))
    assert 1 - model.score(test, holds(test, terms)) <= allowed
    assert (holds(test, model.term_matrix_) != holds(test, terms)).mean() <= allowed


def test_one_hot_columns_give_terms_with_their_names():
    values = np.random.default_rng(0).choice(list("abcd"), size=(3000, 6))
    frame = pd.get_dummies(pd.DataFrame(values, columns=list("pqrstu")))
    terms = ["p_a", "q_b & r_c", "s_a & ~t_b & u_d"]
    labels = frame.eval(" | ".join(terms)).map({True: "yes", False: "no"})
    model = SignSGDClassifier().fit(frame[:1500], labels[:1500])
    assert model.terms_ == sorted(terms, key=lambda term: -frame[:1500].eval(term).sum())
    assert model.score(frame[1500:], labels[1500:]) >= 0.995


def test_terms_survive_some_wrong_labels():
    train = bits(4000, 10)
    y = train[:, 0] & train[:, 1] | train[:, 2:5].all(axis=1)
    flipped = y ^ (np.random.default_rng(1).random(4000) < 0.05)
    assert quick(steps=500, pos_label=1).fit(train, flipped).terms_ == ["x0 & x1", "x2 & x3 & x4"]


def test_it_finds_which_class_is_the_or_of_ands():
    train = bits(3000, 24)
    formula = train.reshape(-1, 6, 4).all(axis=2).any(axis=1)
    labels = np.where(formula, "fault", "fine")
    model = SignSGDClassifier(steps=600).fit(train, labels)
    assert (model.pos_label_, len(model.terms_)) == ("fault", 6)
    assert model.score(train, labels) > 0.99
    assert (model.predict_proba(train).argmax(axis=1) == (model.predict(train) == "fine")).all()
    assert quick(pos_label=0).fit(X, 1 - Y).terms_ == quick().fit(X, Y).terms_


def test_wired_units_read_only_their_block():
    y = X[:, 0] & X[:, 1] | X[:, 4:7].all(axis=1)
    model = quick(blocks=2, steps=400).fit(X, y)
    reads = model.hidden_weights_.reshape(16, 2, 2, 2, 4).any(axis=(0, 2, 4))
    assert reads.tolist() == [[True, False], [False, True]]
    assert model.terms_ == ["x0 & x1", "x4 & x5 & x6"]


def test_every_kind_of_input_gives_the_same_model_and_is_left_alone():
    expected = quick(steps=50).fit(X, Y).decision_function(X)
    signs = 2.0 * X - 1
    kinds = [X > 0, signs, X.tolist(), torch.tensor(signs), scipy.sparse.csc_array(X)]
    for data in kinds:
        model = pickle.loads(pickle.dumps(quick(steps=50).fit(data, torch.tensor(Y))))
        np.testing.assert_array_equal(model.decision_function(data), expected)
    np.testing.assert_array_equal(signs, 2 * X - 1)
    shifted = scipy.sparse.csr_array(5 * X - 5)
    thresholded = quick(steps=50, binarize=-2).fit(shifted, Y)
    np.testing.assert_array_equal(thresholded.decision_function(shifted), expected)
    assert (quick(steps=50, random_state=1).fit(X, Y).decision_function(X) != expected).any()


@pytest.mark.parametrize(
    ("options", "data", "labels", "message"),
    [
        ({}, X / 2, Y, "holds 0.5; pass binarize"),
        ({}, X - X[::-1], Y, "both 0 and -1"),
        ({}, scipy.sparse.csr_array(-X), Y, "both 0 and -1"),
        ({}, X * np.nan, Y, "NaN"),
        ({}, X, 0 * Y, "two classes"),
        ({}, X, np.arange(400) % 3, "3 classes"),
        ({"binarize": np.nan}, X, Y, "binarize must be"),
        ({"binarize": "half"}, X, Y, "binarize must be"),
        ({"blocks": 3}, X, Y, "does not divide"),
        ({"blocks": 8, "width": 4}, X, Y, "without a unit"),
        ({"pos_label": "yes"}, X, Y, r"one of \[0, 1\]"),
        ({"steps": 0}, X, Y, "steps must be"),
        ({"width": 2.5}, X, Y, "width must be"),
        ({"width": 10**12}, X, Y, "lower width"),
        ({"device": "tpu"}, X, Y, "not available"),
    ],
)
def test_bad_calls_name_their_cause(options, data, labels, message):
    with pytest.raises(ValueError, match=message):
        quick(**options).fit(data, labels)


def test_prediction_refuses_inputs_that_are_not_boolean():
    with pytest.raises(ValueError, match="holds 2"):
        quick(steps=50).fit(X, Y).predict(2 * X)


def test_it_warns_if_it_learns_nothing():
    with pytest.warns(UserWarning, match="no better than"):
        model = quick(steps=5).fit(np.ones((10, 3)), np.arange(10) < 3)
    assert model.terms_ == []


@pytest.mark.parametrize("box", [lambda y: y.astype(object), pd.array])
def test_boxed_labels_come_back_plain(box):
    expected = quick().fit(X, Y).predict(X)
    np.testing.assert_array_equal(quick().fit(X, box(Y)).predict(X), expected, strict=True)
