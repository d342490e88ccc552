import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import Ridge

from shallowbook.clusters import (
    boolean_target,
    clustered_model,
    train_layerwise,
    unstructured_model,
)
from shallowbook.clusters._algorithm import first_step, fit_output
from shallowbook.clusters._classifier import encode
from shallowbook.clusters._model import ReluNetwork, random_start, stacked_starts
from shallowbook.clusters._problem import sample_runs
from shallowbook.clusters._readout import fit_readout
from shallowbook.clusters._reduced import compressed_normal, fewer_columns, reduced_step
from shallowbook.core import make_generator, normal

CPU = torch.device("cpu")


SEEDS, CLASSES = st.integers(0, 1000), st.integers(2, 4)


def problem(classes, n=40, width=12, seed=0):
    rng = make_generator(seed)
    x = normal(n, 7, generator=rng)
    y = encode(torch.randint(classes, (n,), generator=rng), classes)
    start = random_start(width, 7, classes=classes, generator=rng, device=CPU)
    return x, y, start, normal(width, generator=rng)


@pytest.mark.parametrize("classes", [2, 4])
def test_the_step_is_autograds(classes):
    x, y, start, _ = problem(classes)
    w = start.neurons.clone().requires_grad_()
    loss = -(y * (torch.relu(x @ w.T + start.biases) @ start.weights)).sum() / len(x)
    loss.backward()
    torch.optim.SGD([w], lr=1, weight_decay=1).step()
    torch.testing.assert_close(first_step(x, y, start), w.detach())


@pytest.mark.parametrize(("classes", "n"), [(2, 10), (4, 40), (2, 30_000)])
def test_the_output_layer_is_scikit_learns_ridge(classes, n):
    x, y, start, biases = problem(classes, n)
    network = fit_output(x, y, start.neurons, biases, ridge=0.03)
    scores = x @ start.neurons.T
    hidden = torch.relu(scores / scores.square().mean(dim=0).sqrt() + biases).numpy()
    oracle = Ridge(alpha=0.03 * n).fit(hidden, y.numpy())
    np.testing.assert_allclose(network(x), oracle.predict(hidden), atol=1e-10)


def test_a_neuron_that_never_opens_stays_zero():
    x, y, start, biases = problem(2)
    start.biases[3] = -100
    network = train_layerwise(x, y, start, biases)
    assert not network.neurons[3].any()
    assert network(x).isfinite().all()


def test_no_neuron_weighs_all_classes_alike():
    start = random_start(200, 2, classes=3, generator=make_generator(0), device=CPU)
    assert set(start.weights.sum(dim=1).tolist()) == {-1, 1}


@given(seed=SEEDS, classes=CLASSES)
def test_training_commutes_with_rotation(seed, classes):
    x, y, start, biases = problem(classes, seed=seed)
    rotation = torch.linalg.qr(normal(7, 7, generator=make_generator(seed, "rotation"))).Q
    turned = ReluNetwork(start.neurons @ rotation, start.biases, start.weights)
    torch.testing.assert_close(
        train_layerwise(x @ rotation, y, turned, biases)(x @ rotation),
        train_layerwise(x, y, start, biases)(x),
    )


@given(seed=SEEDS, half=st.permutations(range(20)), neurons=st.permutations(range(12)))
def test_the_order_of_neurons_and_of_each_halfs_samples_does_not_matter(seed, half, neurons):
    x, y, start, biases = problem(3, seed=seed)
    rows = [*half, *(20 + row for row in half)]
    shuffled = ReluNetwork(start.neurons[neurons], start.biases[neurons], start.weights[neurons])
    torch.testing.assert_close(
        train_layerwise(x[rows], y[rows], shuffled, biases[neurons])(x),
        train_layerwise(x, y, start, biases)(x),
    )


@given(seed=SEEDS, runs=st.integers(1, 4), width=st.integers(1, 5))
def test_stacked_runs_train_as_each_would_alone(seed, runs, width):
    rng = make_generator(seed)
    x, y = normal(runs, 9, 7, generator=rng), normal(runs, 9, generator=rng).sign()
    starts = stacked_starts(runs, width, 7, generator=rng, device=CPU)
    biases = normal(runs, 1, width, generator=rng)
    scores = x @ first_step(x, y, starts).mT
    outputs = fit_readout(scores, y[..., None], biases, ridge=0.01)(scores)
    for run in range(runs):
        start = ReluNetwork(starts.neurons[run], starts.biases[run], starts.weights[run])
        alone = fit_output(x[run], y[run], first_step(x[run], y[run], start), biases[run, 0])
        torch.testing.assert_close(outputs[run, :, 0], alone(x[run]))


def test_one_score_with_signs_stands_for_signed_copies_of_a_neuron():
    x, y, start, biases = problem(2)
    signs, scores = start.weights, x @ start.neurons[:1].T
    readout = fit_readout(scores, y[:, None], biases[None], ridge=0.01, signs=signs[None])
    copies = fit_output(x, y, torch.outer(signs, start.neurons[0]), biases)
    torch.testing.assert_close(readout(scores)[:, 0], copies(x))


@given(seed=SEEDS, rank=st.integers(1, 8), columns=st.integers(1, 20))
def test_fewer_columns_keep_inner_products_even_of_repeated_and_zero_rows(seed, rank, columns):
    rng = make_generator(seed)
    matrix = normal(2, 8, rank, generator=rng) @ normal(2, rank, columns, generator=rng)
    matrix[0, 1], matrix[0, 2] = matrix[0, 0], 0
    root = fewer_columns(matrix)
    assert root.shape == (2, 8, min(8, columns))
    assert not root[0, 2].any()
    torch.testing.assert_close(root @ root.mT, matrix @ matrix.mT, rtol=1e-9, atol=1e-11)


def test_bad_training_data_is_refused():
    x, y, start, biases = problem(2)
    with pytest.raises(ValueError, match="rows"):
        train_layerwise(x, y[1:], start, biases)
    with pytest.raises(ValueError, match="finite"):
        train_layerwise(x / 0, y, start, biases)


@pytest.mark.parametrize("columns", [2, 5])
def test_the_compressed_matrix_has_wisharts_moments(columns):
    draws = compressed_normal(4000, 3, columns, generator=make_generator(0), device=CPU)
    gram = draws @ draws.mT
    np.testing.assert_allclose(gram.mean(dim=0), columns * np.eye(3), atol=0.2)
    np.testing.assert_allclose(gram.var(dim=0), columns * (1 + np.eye(3)), rtol=0.2)


@pytest.mark.parametrize(("width", "n"), [(3, 6), (4, 2), (None, 6)])
@pytest.mark.parametrize("size", [1, 2, 12, "unstructured"])
def test_the_reduced_step_has_the_law_of_the_explicit_one(size, width, n):
    rng, target, runs = make_generator(0), boolean_target("mux"), 10_000
    model = (
        unstructured_model(20, latents=3)
        if size == "unstructured"
        else clustered_model([size, size, 2 * size], snr=0.5, generator=rng)
    )

    def invariants(s, scores):
        """Look at two fresh inputs and two neurons, alone and together."""
        first, last = scores[..., 0], scores[..., -1]
        pairs = [first[:, 0] * last[:, 0], first[:, 0] * first[:, 1], first[:, 0] * last[:, 1]]
        return torch.column_stack([first[:, :1] * s[:, 0], last[:, 0], *pairs])

    s, x = sample_runs(model, runs, n, generator=rng)
    starts = stacked_starts(runs, width, model.dim, generator=rng, device=CPU)
    s_fresh, x_fresh = sample_runs(model, runs, 2, generator=rng)
    explicit = invariants(s_fresh, x_fresh @ first_step(x, target(s), starts).mT)
    law = reduced_step(model, target, n, runs=runs, width=width, generator=rng)
    reduced = invariants(*law.sample(2, generator=rng))
    assert stats.ks_2samp(explicit, reduced).pvalue.min() > 1e-4
