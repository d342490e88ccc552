import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from shallowbook.core import make_generator, normal
from shallowbook.core._loops import view
from shallowbook.separation import (
    HiddenLayer,
    _ordinary,
    draw_problem,
    encode,
    hidden_gradient,
    projected_sgd,
    silent_layer,
    train_hidden_layer,
    train_network,
)

pytestmark = pytest.mark.usefixtures("each_library")

CPU = torch.device("cpu")
PROBLEM = draw_problem("near", 40, dim=12, terms=2, length=4, generator=make_generator(0))


def autograd(layer, x, y, noise, cutoff):
    weights, biases = (p.clone().requires_grad_() for p in (layer.weights, layer.biases))
    output = 40 / (len(biases) * x.shape[1])
    f = output * torch.relu(encode(x) @ weights.T + biases + noise).sum(dim=1) - 3
    torch.log1p(torch.exp(-(y * f).clamp(max=cutoff))).mean().backward()
    return weights.grad, biases.grad


@pytest.mark.parametrize("cutoff", [1.0, 8.0, math.inf])
def test_the_gradient_is_autograd_s(cutoff):
    rng = make_generator(1)
    layer = HiddenLayer(normal(7, 24, generator=rng), normal(7, generator=rng))
    noise = 3 * normal(40, 7, generator=rng)
    ours = hidden_gradient(layer, PROBLEM.x, PROBLEM.y, noise, cutoff=cutoff)
    weights, biases = autograd(layer, PROBLEM.x, PROBLEM.y, noise, cutoff)
    np.testing.assert_allclose(ours.weights, weights, atol=1e-12)
    np.testing.assert_allclose(ours.biases, biases, atol=1e-12)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_zeros_of_the_gradient_are_exact(dtype):
    rng = make_generator(2)
    layer = silent_layer(500, dim=12, generator=rng, device=CPU)
    noise = 8 * normal(40, 500, generator=rng)
    expected, _ = autograd(layer, PROBLEM.x, PROBLEM.y, noise, math.inf)
    cast = HiddenLayer(layer.weights.to(dtype), layer.biases.to(dtype))
    x, y = PROBLEM.x.to(dtype), PROBLEM.y.to(dtype)
    ours = hidden_gradient(cast, x, y, noise.to(dtype), cutoff=math.inf).weights
    assert (expected == 0).sum() > 500
    assert not ours[expected == 0].any()
    assert ours[expected.abs() > 1e-7].all()


def test_a_training_step_is_the_sign_of_autograd_s_gradient():
    rng = make_generator(3)
    layer = HiddenLayer(normal(9, 24, generator=rng) / 4, normal(9, generator=rng))
    x, y = PROBLEM.x[:1], PROBLEM.y[:1]
    stepped = train_hidden_layer(layer, x, y, steps=1, noise=0, cutoff=math.inf, generator=rng)
    weights, biases = autograd(layer, x, y, 0, math.inf)
    assert weights.any()
    np.testing.assert_allclose(stepped.weights, layer.weights - weights.sign() / 4, atol=1e-6)
    np.testing.assert_allclose(stepped.biases, layer.biases - biases.sign() / 4, atol=1e-6)


def test_without_noise_a_silent_layer_never_moves():
    rng = make_generator(4)
    layer = silent_layer(16, dim=12, generator=rng, device=CPU)
    for noise, moves in [(0, False), (0.5, True)]:
        after = train_hidden_layer(layer, PROBLEM.x, PROBLEM.y, steps=5, noise=noise, generator=rng)
        assert bool((after.weights - layer.weights).abs().max() > 0.1) == moves


def test_the_cutoff_stops_the_weight_that_runs_away():
    rng = make_generator(5)
    x = normal(500, 8, generator=rng).sign()
    y = torch.maximum(x[:, 0], -x[:, 1] * x[:, 2])
    start = silent_layer(32, dim=8, generator=rng, device=CPU)
    flat, plain = (
        train_hidden_layer(start, x, y, steps=1000, cutoff=cutoff, generator=rng).slopes().abs()
        for cutoff in (8.0, math.inf)
    )
    assert flat[:, 0].max() < 2 * flat[:, 1:].max()
    assert plain[:, 0].max() > 5 * plain[:, 1:].max()


def test_projected_sgd_finds_the_best_point_of_the_ball():
    rng = make_generator(6)
    features = normal(300, 4, generator=rng)
    y = (features[:, 0] - features[:, 1]).sign()
    signed = (features * y[:, None]).numpy()
    best = minimize(
        lambda a: np.logaddexp(0, -signed @ a).mean(),
        np.zeros(4),
        constraints={"type": "ineq", "fun": lambda a: 4 - a @ a},
    )
    ours = projected_sgd(features, y, radius=2, step_size=0.5, steps=2000, generator=rng)
    assert ours.norm() <= 2
    np.testing.assert_allclose(ours, best.x, atol=0.03)


def test_a_network_needs_signs():
    for x, y, message in [
        ((PROBLEM.x + 1) / 2, PROBLEM.y, "x must hold only"),
        (PROBLEM.x, PROBLEM.y * math.nan, "y must hold only"),
        (PROBLEM.x, PROBLEM.y[1:], "shapes"),
    ]:
        with pytest.raises(ValueError, match=message):
            train_network(x, y, generator=make_generator(0))


@given(seed=st.integers(0, 10**6))
def test_the_gradient_follows_a_permutation_of_bits_units_and_examples(seed):
    rng = make_generator(seed)
    weights, biases, noise = (normal(*shape, generator=rng) for shape in [(7, 24), (7,), (40, 7)])
    rows, units, bits = (torch.randperm(size, generator=rng) for size in (40, 7, 12))
    literals = torch.cat([bits, 12 + bits])
    plain = hidden_gradient(HiddenLayer(weights, biases), PROBLEM.x, PROBLEM.y, noise)
    moved = hidden_gradient(
        HiddenLayer(weights[units][:, literals], biases[units]),
        PROBLEM.x[rows][:, bits],
        PROBLEM.y[rows],
        noise[rows][:, units],
    )
    np.testing.assert_allclose(moved.weights, plain.weights[units][:, literals], atol=1e-12)


def test_the_ordinary_network_s_gradient_is_autograd_s():
    rng = make_generator(7)
    x = torch.nn.functional.pad(normal(256, 5, generator=rng).sign(), (0, 1), value=1)
    y, hidden, output = (normal(*shape, generator=rng) for shape in [(256,), (6, 128), (129,)])
    y = y.sign()
    ours = _ordinary._gradient(hidden, output)(view(x), view(y))
    f = torch.relu(x @ hidden.requires_grad_()) @ output.requires_grad_()[:-1] + output[-1]
    torch.log1p(torch.exp(-y * f)).mean().backward()
    np.testing.assert_allclose(ours, torch.cat([hidden.grad.flatten(), output.grad]), atol=1e-10)


def test_projected_sgd_takes_boolean_features():
    found, expected = (
        projected_sgd(features, PROBLEM.y, steps=20, generator=make_generator(0))
        for features in (PROBLEM.x > 0, (PROBLEM.x > 0).double())
    )
    np.testing.assert_array_equal(found, expected)
