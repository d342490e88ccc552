"""Trials that set layerwise training beside other learners, and beside damaged copies of itself."""

import torch
from torch import Tensor

from shallowbook.clusters._algorithm import first_step, fit_output
from shallowbook.clusters._baselines import BASELINES, LAYERWISE_RIDGES, Task
from shallowbook.clusters._model import random_start, spread_biases
from shallowbook.clusters._setting import Features, error_rate, make_model
from shallowbook.clusters._targets import boolean_target
from shallowbook.core._checks import check_integer
from shallowbook.core._random import random_signs
from shallowbook.experiments._sweep import Row

_SHARES = (1, 1, 1, 1, 1)
_WIDTH = 64
_VALIDATION_SIZE = 200
_TEST_SIZE = 500
_SMALL_STEP = 0.1


def baseline_trial(
    *,
    n: int,
    dim: int,
    snr: float = 1.0,
    features: Features = "gaussian",
    generator: torch.Generator,
    device: torch.device,
) -> list[Row]:
    """Return each ``learner``'s test ``error`` on s₁s₂, after tuning on 200 further samples."""
    check_integer("n", n, minimum=12)
    model = make_model(
        features, dim=dim, snr=snr, shares=_SHARES, generator=generator, device=device
    )
    s, x = model.sample(n + _VALIDATION_SIZE + _TEST_SIZE, generator=generator)
    y = boolean_target("parity2")(s)
    labels, half = (y > 0).long(), n // 2
    task = Task(x[:n], labels[:n], 2, x[n:], labels[n:], _VALIDATION_SIZE)

    start = random_start(_WIDTH, dim, generator=generator, device=device)
    biases = spread_biases(_WIDTH, generator=generator, device=device)
    neurons = first_step(x[:half], y[:half], start)
    layerwise = (
        fit_output(x[half:n], y[half:n], neurons, biases, ridge=ridge)(task.queries)
        for ridge in LAYERWISE_RIDGES
    )
    learners = {"layerwise": layerwise} | {
        name: learner(task, generator) for name, learner in BASELINES.items()
    }
    return [{"learner": name, "error": task.tuned_error(path)} for name, path in learners.items()]


def ablation_trial(
    *, n: int, dim: int, snr: float = 1.0, generator: torch.Generator, device: torch.device
) -> list[Row]:
    """Return the test ``error`` on s₁s₂ for each ``step``, with the same second stage.

    The steps are ``"intact"``; ``"random-labels"``; ``"no-gate"``, in which every sample counts
    for every neuron; ``"small"``, which has no weight decay and moves no neuron by more than
    0.1; and ``"none"``, which leaves all `n` samples to the second stage.
    """
    check_integer("n", n, minimum=2)
    model = make_model(
        "gaussian", dim=dim, snr=snr, shares=_SHARES, generator=generator, device=device
    )
    s, x = model.sample(n + _TEST_SIZE, generator=generator)
    y, half = boolean_target("parity2")(s), n // 2
    start = random_start(_WIDTH, dim, generator=generator, device=device)
    biases = spread_biases(_WIDTH, generator=generator, device=device)

    def error(neurons: Tensor, used: int = half) -> float:
        return float(error_rate(fit_output(x[used:n], y[used:n], neurons, biases)(x[n:]), y[n:]))

    stepped = first_step(x[:half], y[:half], start)
    tosses = random_signs(half, generator=generator, device=device)
    errors = {
        "intact": error(stepped),
        "random-labels": error(first_step(x[:half], tosses, start)),
        "no-gate": error(torch.outer(start.weights, y[:half] @ x[:half])),
        "small": error(start.neurons + _SMALL_STEP * stepped / stepped.norm(dim=1).max()),
        "none": error(start.neurons, used=0),
    }
    return [{"step": step, "error": value} for step, value in errors.items()]
