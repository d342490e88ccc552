import math
import sys

import pandas as pd
import pytest
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from shallowbook import sparsity
from shallowbook.core import make_generator, normal
from shallowbook.experiments import sweep
from shallowbook.sparsity._trials_networks import _gradient, _layer


def test_trials_use_only_their_own_device_and_generator(small_trial):
    trial, setting = small_trial
    state = torch.get_rng_state()
    expected = sweep(trial, [setting], runs=1, seed=0, device="cpu")
    with torch.device("meta"):  # a tensor that is made on the default device holds no numbers
        found = sweep(trial, [setting], runs=1, seed=0, device="cpu")
    pd.testing.assert_frame_equal(found, expected)
    assert not found.isna().any(axis=None)
    assert torch.equal(state, torch.get_rng_state())


def test_the_estimate_uses_only_its_own_device():
    x, options = torch.eye(5), {"width": 3, "active": 1, "draws": 2, "device": "cpu"}
    expected = sparsity.rademacher_complexity(x, **options).estimate
    with torch.device("meta"):
        assert sparsity.rademacher_complexity(x, **options).estimate == expected


def test_the_caps_earn_their_formula():
    runs = sweep(sparsity.cap_trial, [{"n": 400, "caps": 50}], runs=10, seed=0)
    expected = math.sqrt(400) * sparsity.cluster_complexity(400, clusters=50) / 8
    assert abs(runs.caps_value.mean() - expected) < 4 * runs.caps_value.sem()


def test_t5_names_the_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(ImportError, match=r"\.\[t5\]"):
        sweep(sparsity.t5_trial, [{}], runs=1, seed=0)


def test_the_digits_gradient_follows_autograd():
    rng, cpu = make_generator(0), torch.device("cpu")
    hidden, output = (_layer(*shape, rng, cpu).double() for shape in [(5, 1024), (1024, 1)])
    x, y = normal(300, 5, generator=rng), (normal(300, generator=rng) > 0).double()  # three blocks
    found = _gradient(hidden, output, x, y, 0.1)
    activations = hidden.requires_grad_()(x).relu()
    logits = output.requires_grad_()(activations)[:, 0]
    loss = binary_cross_entropy_with_logits(logits, y) + 0.1 * activations.sum(dim=1).mean()
    slopes = torch.autograd.grad(loss, [*hidden.parameters(), *output.parameters()])
    torch.testing.assert_close(found, torch.cat([slope.flatten() for slope in slopes]))
