"""Trials of stage 2 and of the whole algorithm. The defaults are those of the trials of stage 1."""

import math
from collections.abc import Sequence

import torch

from shallowbook.attention import _baselines
from shallowbook.attention._algorithm import train_two_stage
from shallowbook.attention._model import (
    STEPS,
    GatedNetwork,
    features,
    flat_gates,
    output_descent,
    root_gates,
    train_output_layer,
)
from shallowbook.attention._task import (
    DIM,
    MAX_DEGREE,
    NOISE,
    TEST_POINTS,
    WIDTH,
    Row,
    draw_task,
    least_test_risk,
)
from shallowbook.attention._theory import kept_rank, predicted_risk
from shallowbook.core import harmonic_dimension, normal, uniform_sphere


def rate_trial(
    *,
    n: int,
    dim: int,
    degree: int,
    close_top: bool = False,
    generator: torch.Generator,
    device: torch.device,
) -> Row:
    """Return the ``risk`` of both stages at width 4r (at least 100), and the ``rank`` r.

    With `close_top`, stage 2 runs with the target's highest degree shut out instead.
    """
    rank = kept_rank(range(degree + 1), dim=dim)
    energies, width = [1.0] * (degree + 1), max(100, 4 * rank)
    target, x, y, neurons, _ = draw_task(
        n, generator, device, dim=dim, energies=energies, width=width
    )
    if close_top:
        network = train_output_layer(x, y, neurons, flat_gates(range(degree)))
    else:
        network = train_two_stage(x, y, neurons, max_degree=MAX_DEGREE)
    return {"rank": rank, "risk": network.risk(target)}


def bayes_trial(
    *, n: int, dim: int, degree: int, generator: torch.Generator, device: torch.device
) -> Row:
    """Draw a target with standard normal coefficients, and learn it in the best possible way.

    Returns the ``risk`` of the posterior mean, the lower ``bound``, and the risk of a learner
    that is ``told`` the part of the highest degree.
    """
    x = uniform_sphere(n, dim, generator=generator, device=device)
    blocks = [_harmonics(x, k, generator) for k in range(degree + 1)]
    harmonics = torch.cat(blocks, dim=1)
    rank = harmonics.shape[1]
    truth = normal(rank, generator=generator, device=device)
    noise = NOISE * normal(n, generator=generator, device=device)

    def posterior_risk(unknowns: int) -> float:
        design, coefficients = harmonics[:, :unknowns], truth[:unknowns]
        precision = design.T @ design
        precision.diagonal().add_(NOISE**2)
        mean = torch.linalg.solve(precision, design.T @ (design @ coefficients + noise))
        return float((mean - coefficients).square().sum())

    return {
        "risk": posterior_risk(rank),
        "told": posterior_risk(rank - blocks[-1].shape[1]),
        "bound": rank / (n / NOISE**2 + 1),
    }


def _harmonics(x: torch.Tensor, degree: int, generator: torch.Generator) -> torch.Tensor:
    """Evaluate an orthonormal basis of one degree, made by whitening random neurons."""
    size = harmonic_dimension(degree, dim=x.shape[1])
    poles = uniform_sphere(3 * size, x.shape[1], generator=generator, device=x.device)
    gates = flat_gates([degree])
    values, vectors = torch.linalg.eigh(features(poles, poles, gates) / math.sqrt(len(poles)))
    basis = vectors[:, -size:] / values[-size:].sqrt()
    # An eigenvector's sign depends on the eigensolver; results must not.
    return features(x, poles, gates) @ (basis * basis[0].sign())


def schedule_trial(
    *, n: int, dim: int, energies: Sequence[float], generator: torch.Generator, device: torch.device
) -> Row:
    """Return the ``risk`` and the ``predicted`` risk with root gates and n / d^degree steps."""
    degree = len(energies) - 1
    width = max(WIDTH, 4 * kept_rank(range(degree + 1), dim=dim))
    task = draw_task(n, generator, device, dim=dim, energies=energies, width=width)
    gates, steps = root_gates(degree, dim), n // dim**degree
    descent = output_descent(task.x, task.y, task.neurons, gates)
    step_size = 1 / float(descent.eigenvalues[-1])
    return {
        "risk": GatedNetwork(task.neurons, gates, descent.weights(steps)).risk(task.target),
        "predicted": predicted_risk(
            energies, gates, dim=dim, n=n, noise=NOISE, steps=steps, step_size=step_size
        ),
    }


def width_trial(
    *, n: int, widths: Sequence[int], generator: torch.Generator, device: torch.device
) -> list[Row]:
    """Train networks of several widths, with the right gates, on one data set.

    Each row has a ``width`` and three risks on shared test points: after 300 steps (``risk``),
    in the ``limit``, and of ``least_squares`` on the monomials.
    """
    target, x, y, neurons, degrees = draw_task(n, generator, device, width=max(widths))
    x_test = uniform_sphere(TEST_POINTS, DIM, generator=generator, device=device)
    truth, gates = target(x_test), flat_gates(degrees)
    oracle = least_test_risk(_baselines.least_squares(x, y, x_test, degree=max(degrees)), truth)
    rows = []
    for width in widths:
        descent = output_descent(x, y, neurons[:width], gates)
        test_features = features(x_test, neurons[:width], gates)
        risk, limit = (
            least_test_risk(test_features @ descent.weights(steps), truth)
            for steps in (STEPS, math.inf)
        )
        rows.append({"width": width, "risk": risk, "limit": limit, "least_squares": oracle})
    return rows


def baseline_trial(
    *,
    n: int,
    relu_widths: Sequence[int] = (512,),
    relu_steps: int = 400,
    generator: torch.Generator,
    device: torch.device,
) -> list[Row]:
    """Give every ``method`` the same data, and measure its ``risk`` on the same test points.

    Each baseline's ridge, weight decay and stopping time are chosen on those test points, which
    favours it. The baselines with every channel open have gates of 1 (flat), N_k^(-1/2) (root)
    or 1 / N_k (steep).
    """
    task = draw_task(n, generator, device)
    x_test = uniform_sphere(TEST_POINTS, DIM, generator=generator, device=device)
    network = train_two_stage(task.x, task.y, task.neurons, max_degree=MAX_DEGREE)
    root, flat = root_gates(MAX_DEGREE, DIM), flat_gates(range(MAX_DEGREE + 1))
    steep = [gate**2 for gate in root]
    predictions = {
        "two-stage network": network(x_test),
        "least squares": _baselines.least_squares(task.x, task.y, x_test, degree=max(task.degrees)),
        "ReLU tangent kernel": _baselines.ntk_ridge(task, x_test),
        "steep gates, infinite width": _baselines.all_channels_ridge(task, x_test, steep),
        "root gates, infinite width": _baselines.all_channels_ridge(task, x_test, root),
        "root gates, width 400": _baselines.all_channels_network(task, x_test, root),
        "flat gates, width 400": _baselines.all_channels_network(task, x_test, flat),
    }
    for width in relu_widths:
        predictions[f"ReLU network, width {width}"] = _baselines.relu_network(
            task, x_test, width=width, steps=relu_steps, generator=generator
        )
    truth = task.target(x_test)
    return [{"method": name, "risk": least_test_risk(p, truth)} for name, p in predictions.items()]
