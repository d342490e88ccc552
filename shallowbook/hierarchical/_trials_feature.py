"""Trials of stage 1: how the feature error falls with the samples and with the steps."""

import math
from collections.abc import Sequence

import torch

from shallowbook.core._random import permutation
from shallowbook.experiments._sweep import Row
from shallowbook.hierarchical._baselines import wide_one_step
from shallowbook.hierarchical._link import train_link
from shallowbook.hierarchical._problem import LinkName, RiskMeter, random_target
from shallowbook.hierarchical._task import draw_task


def learning_curve_trial(
    *,
    link: LinkName,
    dim: int,
    degree: int,
    multiples: Sequence[float],
    rank: int | None = None,
    width: int | None = None,
    shuffled: bool = False,
    generator: torch.Generator,
    device: torch.device,
) -> list[Row]:
    """Measure the feature error and the risk with n = multiple × D samples in each stage.

    Each sample extends the one before. `shuffled` parts stage 1's labels from their inputs.
    """
    target, layer, untrained = draw_task(
        link, dim, degree, generator, device, rank=rank, width=width
    )
    multiples = sorted(multiples)
    sizes = [round(multiple * layer.basis.size) for multiple in multiples]
    x, y = target.sample(sizes[-1], generator=generator)
    if shuffled:
        y = y[permutation(len(y), generator=generator)]
    features, sums = [], None
    for start, end in zip([0, *sizes], sizes, strict=False):
        more = layer.basis.sums(x[start:end], y[start:end])
        sums = more if sums is None else sums.plus(more)
        features.append(layer.feature(layer.descend(sums, [math.inf])[0]))

    x, y = target.sample(sizes[-1], generator=generator)
    meter = RiskMeter(target, generator=generator)
    coefficients = torch.stack([feature.coefficients for feature in features])
    held_out = layer.basis.evaluate(coefficients, meter.x)
    return [
        {
            "multiple": multiples[i],
            "n": n,
            "error": target.feature_error(features[i]),
            "risk": meter.risk(train_link(features[i](x[:n]), y[:n], untrained)(held_out[i])),
        }
        for i, n in enumerate(sizes)
    ]


def steps_trial(
    *,
    link: LinkName,
    dim: int,
    multiple: float,
    times: Sequence[int],
    generator: torch.Generator,
    device: torch.device,
) -> list[Row]:
    """Measure a quadratic feature's error after each number of steps in `times`."""
    target, layer, _ = draw_task(link, dim, 2, generator, device)
    x, y = target.sample(round(multiple * layer.basis.size), generator=generator)
    path = layer.descend(layer.basis.sums(x, y), list(times))
    return [
        {"steps": steps, "error": target.feature_error(layer.feature(weights))}
        for steps, weights in zip(times, path, strict=True)
    ]


def one_step_trial(
    *,
    link: LinkName,
    dim: int,
    sizes: Sequence[int],
    generator: torch.Generator,
    device: torch.device,
) -> list[Row]:
    """Measure a quadratic feature's error after one step at infinite width, at each size."""
    target = random_target(link, dim=dim, degree=2, generator=generator, device=device)
    truth = (target.directions.T * target.weights) @ target.directions  # of Frobenius norm 1
    x, y = target.sample(max(sizes), generator=generator)
    rows = []
    for n in sizes:
        quadratic, linear = wide_one_step(x[:n], y[:n])
        variance = 2 * quadratic.square().sum() + linear.square().sum()
        rows.append({"n": n, "error": float(1 - 2 * (truth * quadratic).sum() ** 2 / variance)})
    return rows
