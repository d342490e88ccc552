"""The learners that the gated network is compared with. Each returns candidate predictions."""

import itertools
import math

import torch
from torch import Tensor

from shallowbook.attention._model import features, output_descent
from shallowbook.attention._task import Task
from shallowbook.core import LeastSquaresDescent, kernel_ridge_path, mlp_path, relu_ntk

_RIDGES = [10 ** (half / 2) for half in range(-10, 7)]
_STOPPING_TIMES = [2**power for power in range(25)]
_WEIGHT_DECAYS = (0.0, 3e-4)


def least_squares(x: Tensor, y: Tensor, x_test: Tensor, *, degree: int) -> Tensor:
    """Fit all polynomials up to `degree`, with no neuron and no harmonic in sight.

    On the sphere, the monomials of the two highest degrees span them.
    """

    def monomials(points: Tensor) -> Tensor:
        columns = [
            points[:, list(factors)].prod(dim=1)
            for order in range(max(degree - 1, 0), degree + 1)
            for factors in itertools.combinations_with_replacement(range(x.shape[1]), order)
        ]
        return torch.stack(columns, dim=1)

    design = monomials(x)
    solution = LeastSquaresDescent(design.T @ design, design.T @ y).weights(math.inf)
    return monomials(x_test) @ solution


def ntk_ridge(task: Task, x_test: Tensor) -> Tensor:
    """Kernel ridge with the tangent kernel of a ReLU network with biases, at every ridge."""

    def with_bias(points: Tensor) -> Tensor:
        return torch.nn.functional.pad(points, (0, 1), value=1.0) / math.sqrt(2)

    x, z = with_bias(task.x), with_bias(x_test)
    return kernel_ridge_path(relu_ntk(x, x), task.y, relu_ntk(z, x), ridges=_RIDGES)


def all_channels_ridge(task: Task, x_test: Tensor, gates: list[float]) -> Tensor:
    """Kernel ridge with fixed gates and infinite width, at every ridge."""
    # The kernel Σ τ_k² Z_k is the activation with squared gates; √n undoes its m^(-1/2).
    squared = [gate**2 * math.sqrt(len(task.x)) for gate in gates]
    kernel, test_kernel = (features(points, task.x, squared) for points in (task.x, x_test))
    return kernel_ridge_path(kernel, task.y, test_kernel, ridges=_RIDGES)


def all_channels_network(task: Task, x_test: Tensor, gates: list[float]) -> Tensor:
    """Stage 2 with no selection before it, at every stopping time."""
    descent = output_descent(task.x, task.y, task.neurons, gates)
    weights = torch.stack([descent.weights(steps) for steps in _STOPPING_TIMES])
    return weights @ features(x_test, task.neurons, gates).T


def relu_network(
    task: Task, x_test: Tensor, *, width: int, steps: int, generator: torch.Generator
) -> Tensor:
    """A ReLU network trained by Adam, at every weight decay and ten stopping times."""
    scale = math.sqrt(x_test.shape[1])
    x, y, z = (scale * task.x).float(), task.y.float(), (scale * x_test).float()
    rate = 0.003 if width <= 512 else 0.001
    paths = [
        mlp_path(
            x,
            y,
            z,
            width=width,
            steps=steps,
            learning_rate=rate,
            weight_decay=decay,
            generator=generator,
        )
        for decay in _WEIGHT_DECAYS
    ]
    return torch.cat(paths).double()
