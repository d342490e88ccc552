"""The two-layer ReLU network, and where its training starts."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from shallowbook.clusters._centred import CentredMatrix
from shallowbook.core import normal
from shallowbook.core._linalg import product
from shallowbook.core._random import random_signs, uniform

Inputs = Tensor | CentredMatrix


@dataclass(frozen=True)
class ReluNetwork:
    """The function f(x) = intercept + Σ a_j relu(w_j·x + b_j).

    Attributes
    ----------
    neurons : Tensor, shape (width, dim)
    biases : Tensor, shape (width,)
    weights : Tensor, shape (width,), or (width, classes) for one output a class
    intercept : float or Tensor
    """

    neurons: Tensor
    biases: Tensor
    weights: Tensor
    intercept: Tensor | float = 0.0

    def __call__(self, x: Inputs) -> Tensor:
        return scores_of(x, self.neurons).add_(self.biases).relu_() @ self.weights + self.intercept


def scores_of(x: Inputs, neurons: Tensor) -> Tensor:
    """Return w_j·x for each row of `x` and each neuron."""
    return product(x, neurons.mT) if isinstance(x, Tensor) else x @ neurons.T


def random_start(
    width: int, dim: int, *, classes: int = 2, generator: torch.Generator, device: torch.device
) -> ReluNetwork:
    """Draw neurons from N(0, I/dim), biases from N(0, 1), and output weights from ±1."""
    neurons = normal(width, dim, generator=generator, device=device) / math.sqrt(dim)
    biases = normal(width, generator=generator, device=device)
    if classes == 2:
        return ReluNetwork(neurons, biases, random_signs(width, generator=generator, device=device))
    weights = random_signs(width, classes, generator=generator, device=device)
    # A neuron that weighs all classes alike would get no gradient.
    alike = (weights == weights[:, :1]).all(dim=1)
    odd_one = (classes * uniform(width, generator=generator, device=device)).long()
    flipped = alike[:, None] & (odd_one[:, None] == torch.arange(classes, device=device))
    return ReluNetwork(neurons, biases, torch.where(flipped, -weights, weights))


def stacked_starts(
    runs: int, width: int | None, dim: int, *, generator: torch.Generator, device: torch.device
) -> ReluNetwork:
    """Stack a start for each run on a leading axis: random, or the zero start if `width` is None.

    The zero start is one neuron with w = 0 and b = a = 1. Others would differ only in a's sign.
    """
    if width is None:
        ones = torch.ones(runs, 1, dtype=torch.float64, device=device)
        return ReluNetwork(ones.new_zeros(runs, 1, dim), ones, ones)
    start = random_start(runs * width, dim, generator=generator, device=device)
    parts = (start.neurons, start.biases, start.weights)
    return ReluNetwork(*(part.unflatten(0, (runs, width)) for part in parts))


def spread_biases(width: int, *, generator: torch.Generator, device: torch.device) -> Tensor:
    """Draw the biases of the second stage, uniformly from [-2, 2]."""
    return 4 * uniform(width, generator=generator, device=device) - 2
