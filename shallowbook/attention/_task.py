"""The synthetic task that the trials share, and its default sizes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from shallowbook.attention._problem import SphericalPolynomial, noisy_sample, random_polynomial
from shallowbook.core import uniform_sphere

DIM = 12
ENERGIES = (1.0, 1.0, 1.0)
NOISE = 0.5
MAX_DEGREE = 4
WIDTH = 400
TEST_POINTS = 2000

Row = dict[str, Any]


class Task(NamedTuple):
    target: SphericalPolynomial
    x: Tensor
    y: Tensor
    neurons: Tensor
    degrees: list[int]


def draw_task(
    n: int,
    generator: torch.Generator,
    device: torch.device,
    *,
    dim: int = DIM,
    energies: Sequence[float] = ENERGIES,
    noise: float = NOISE,
    width: int = WIDTH,
) -> Task:
    """Draw a new target, new data and new neurons."""
    target = random_polynomial(energies, dim=dim, generator=generator, device=device)
    x, y = noisy_sample(target, n, noise=noise, generator=generator)
    neurons = uniform_sphere(width, dim, generator=generator, device=device)
    return Task(target, x, y, neurons, [k for k, energy in enumerate(energies) if energy > 0])


def least_test_risk(predictions: Tensor, truth: Tensor) -> float:
    """Return the mean squared error of the best row of `predictions`, or of its only one."""
    return float((predictions - truth).square().mean(dim=-1).min())
