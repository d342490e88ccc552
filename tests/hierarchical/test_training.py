"""The closed forms, against autograd and scikit-learn."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge

from shallowbook.core import hermite, make_generator, normal
from shallowbook.hierarchical import (
    FirstLayer,
    ThreeLayerNetwork,
    random_first_layer,
    random_link,
    random_target,
    refine_jointly,
    train_feature,
    train_link,
)
from shallowbook.hierarchical._baselines import kernel_curves, polynomial_kernel, wide_one_step
from shallowbook.hierarchical._network import clipped

pytestmark = pytest.mark.usefixtures("each_library")


def problem(link="mixed", dim=4, degree=2, n=300, width=None):
    generator = make_generator(0)
    target = random_target(link, dim=dim, degree=degree, generator=generator)
    layer = random_first_layer(dim=dim, degree=degree, width=width, generator=generator)
    return target, layer, *target.sample(n, generator=generator)


def neurons(layer, x):
    values = hermite(x @ layer.neurons.T + layer.offsets, degree=layer.basis.degree)
    return values / math.sqrt(len(layer.neurons))


def by_autograd(network, y, size, ridge, step_size):
    weights = y.new_zeros(size, requires_grad=True)
    optimizer = torch.optim.SGD([weights], lr=step_size, weight_decay=ridge)
    for _ in range(200):
        optimizer.zero_grad()
        ((network(weights) - y).square().mean() / 2).backward()
        optimizer.step()
    return weights.detach()


@pytest.mark.parametrize(("degree", "width"), [(1, None), (2, None), (3, None), (2, 7)])
def test_stage_one_takes_autograds_steps(degree, width):
    _, layer, x, y = problem(degree=degree, width=width)
    hidden = neurons(layer, x)
    slow = by_autograd(lambda u: hidden @ u, y, len(layer.neurons), 0.01, 0.1)
    fast = train_feature(x, y, layer, steps=200, ridge=0.01, step_size=0.1)
    np.testing.assert_allclose(fast, slow, atol=1e-11)
    np.testing.assert_allclose(layer.feature(fast)(x), hidden @ slow, atol=1e-10)


@pytest.mark.parametrize("n", [50, 3000])
def test_the_limit_of_stage_one_is_ridge_regression_on_the_neurons(n):
    _, layer, x, y = problem(dim=20, n=n)  # several blocks of rows
    peer = Ridge(alpha=n * layer.default_ridge(n), fit_intercept=False).fit(neurons(layer, x), y)
    np.testing.assert_allclose(train_feature(x, y, layer), peer.coef_, atol=1e-8)


@pytest.mark.parametrize(
    ("dim", "degree", "width", "offset_factor"),
    [(4, 2, 7, 1), (4, 2, 15, 1), (4, 2, None, 0), (4, 3, None, 0.01), (1, 7, None, 1)],
)
def test_the_limit_holds_when_the_neurons_barely_span_or_do_not(dim, degree, width, offset_factor):
    _, layer, x, y = problem("tanh", dim=dim, degree=degree, width=width)
    layer = FirstLayer(layer.neurons, offset_factor * layer.offsets, degree=degree)
    peer = Ridge(alpha=len(y) * 0.01, fit_intercept=False).fit(neurons(layer, x), y)
    np.testing.assert_allclose(train_feature(x, y, layer, ridge=0.01), peer.coef_, atol=1e-8)


def test_stage_two_takes_autograds_steps_and_knows_its_slope():
    target, _, x, y = problem()
    values, link = 3 * target.feature(x), random_link(generator=make_generator(1))
    units = (torch.outer(values / values.std(correction=0), link.signs) + link.offsets).relu() / 8
    slow = by_autograd(lambda a: values + units @ a, y, 64, 0.01, 0.2)
    fast = train_link(values, y, link, steps=200, ridge=0.01, step_size=0.2)
    np.testing.assert_allclose(fast.weights, slow, atol=1e-11)
    np.testing.assert_allclose(fast(values), values + units @ slow, atol=1e-11)
    np.testing.assert_allclose(fast.slope(values), torch.func.grad(lambda v: fast(v).sum())(values))


def test_refinement_lowers_the_loss_each_round_and_passes_the_floor():
    target, layer, x, y = problem(dim=8, n=3000)
    feature = layer.feature(train_feature(x, y, layer))
    link = train_link(feature(x), y, random_link(generator=make_generator(1)))
    path = [refine_jointly(ThreeLayerNetwork(feature, link), x, y, rounds=r) for r in (0, 1, 2, 6)]
    losses = [float((network(x) - y).square().mean()) for network in path]
    assert losses == sorted(losses, reverse=True)
    assert target.feature_error(path[0].feature) > 0.1
    assert target.feature_error(path[-1].feature) < 0.002


def test_refinement_survives_a_link_with_no_slope():
    _, layer, x, y = problem()
    zero = layer.feature(y.new_zeros(len(layer.neurons)))
    link = random_link(width=1, generator=make_generator(1))
    flat = replace(link, signs=y.new_ones(1), offsets=y.new_ones(1), weights=-y.new_ones(1))
    assert refine_jointly(ThreeLayerNetwork(zero, flat), x, y)(x).isfinite().all()


def test_one_wide_step_is_the_limit_of_finite_ones():
    _, layer, x, y = problem(n=50, width=400_000)
    finite = layer.feature(train_feature(x, y, layer, steps=1, step_size=1.0))(x)
    quadratic, linear = wide_one_step(x, y)
    wide = ((x @ quadratic) * x).sum(dim=1) + x @ linear
    assert (finite - wide).std() < 0.02 * wide.std()


def test_kernel_curves_match_scikit_learn_at_each_size():
    _, _, x, y = problem()
    z = normal(9, 4, generator=make_generator(1))
    curves = kernel_curves(polynomial_kernel(3), x, y, z, sizes=[40, 300], ridges=[0.01, 1.0])
    diagonal = float(polynomial_kernel(3)(x, x).diagonal().mean())
    for n, curve in zip([40, 300], curves, strict=True):
        for ridge, predictions in zip([0.01, 1.0], curve, strict=True):
            peer = KernelRidge(alpha=ridge * diagonal, kernel="poly").fit(x[:n].numpy(), y[:n])
            np.testing.assert_allclose(predictions, peer.predict(z.numpy()), atol=1e-9)


def test_clipping_ties_the_tails_and_keeps_the_mean_and_spread():
    y = torch.arange(101.0, dtype=torch.float64) ** 3
    inner = clipped(y, 0.1)
    assert len(inner.unique()) == 81
    np.testing.assert_allclose([inner.mean(), inner.std()], [y.mean(), y.std()])
    with pytest.raises(ValueError, match="every label the same"):
        clipped((y > 0).double(), 0.1)


def test_bad_arguments_are_named():
    _, layer, x, y = problem()
    with pytest.raises(ValueError, match="unit vectors"):
        FirstLayer(2 * layer.neurons, layer.offsets, degree=2)
    with pytest.raises(ValueError, match="a label for each"):
        train_feature(x, y[1:], layer)
    with pytest.raises(ValueError, match=r"shape \(n, 4\)"):
        train_feature(x[:, 1:], y, layer)
    with pytest.raises(ValueError, match="values and y"):
        train_link(x, y, random_link(generator=make_generator(1)))
