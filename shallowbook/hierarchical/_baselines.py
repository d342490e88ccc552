"""The learners that the layerwise network is compared with."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from shallowbook.core import mlp_path, relu_ntk
from shallowbook.core._cholesky import cholesky
from shallowbook.core._device import row_blocks
from shallowbook.core._linalg import product

Kernel = Callable[[Tensor, Tensor], Tensor]

_BATCH, _LEARNING_RATE = 128, 0.01


def polynomial_kernel(degree: int) -> Kernel:
    def kernel(x: Tensor, z: Tensor) -> Tensor:
        base = product(x / x.shape[1], z.T).add_(1)
        power = torch.ones_like(base)
        for _ in range(degree):  # several times faster than torch's general power
            power *= base
        return power

    return kernel


def tangent_kernel(x: Tensor, z: Tensor) -> Tensor:
    """The tangent kernel of a two-layer ReLU network with offsets."""

    def with_offset(points: Tensor) -> Tensor:
        return torch.nn.functional.pad(points / math.sqrt(x.shape[1]), (0, 1), value=1.0)

    return relu_ntk(with_offset(x), with_offset(z))


def kernel_curves(
    kernel: Kernel,
    x: Tensor,
    y: Tensor,
    x_test: Tensor,
    *,
    sizes: Sequence[int],
    ridges: Sequence[float],
) -> Tensor:
    """Kernel ridge on the first n samples, for each n and each multiple of the mean diagonal.

    The leading blocks of one Cholesky factor serve every n. Returns predictions of shape
    (len(sizes), len(ridges), n_test).
    """
    gram = x.new_zeros(len(x), len(x))
    for rows in row_blocks(len(x), len(x), x.device):
        gram[rows, : rows.stop] = kernel(x[rows], x[: rows.stop])  # Cholesky reads no more
    diagonal = gram.diagonal().clone()
    duals = x.new_zeros(len(sizes), len(ridges), len(x))
    kept = torch.arange(len(x), device=x.device)[:, None] < x.new_tensor(sizes)
    for column, ridge in enumerate(ridges):
        gram.diagonal().copy_(diagonal + ridge * diagonal.mean())
        factor = cholesky(gram)
        if factor is None:
            raise ValueError(f"ridge {ridge} is too small for this kernel in {x.dtype}")
        half = torch.linalg.solve_triangular(factor, y[:, None], upper=False)
        duals[:, column] = torch.linalg.solve_triangular(factor.T, half * kept, upper=True).T
    predictions = x.new_empty(len(sizes), len(ridges), len(x_test))
    for rows in row_blocks(len(x_test), len(x), x.device):
        block = product(duals.flatten(0, 1), kernel(x_test[rows], x).T)
        predictions[..., rows] = block.unflatten(0, duals.shape[:2])
    return predictions


def relu_network(
    x: Tensor,
    y: Tensor,
    x_test: Tensor,
    *,
    widths: Sequence[int],
    decays: Sequence[float],
    epochs: int,
    generator: torch.Generator,
) -> Tensor:
    """A ReLU network trained by AdamW: predictions at each weight decay and ten stopping times."""
    paths = [
        mlp_path(
            x,
            y / y.std(),
            x_test,
            width=widths,
            steps=epochs * math.ceil(len(x) / _BATCH),
            learning_rate=_LEARNING_RATE,
            weight_decay=decay,
            generator=generator,
            batch_size=_BATCH,
            decoupled=True,
        )
        for decay in decays
    ]
    return torch.cat(paths) * y.std()


def wide_one_step(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Return B and b of the feature xᵀBx + b·x + const after one step, at k = 2 and m = ∞."""
    n, dim = x.shape
    identity = torch.eye(dim, dtype=x.dtype, device=x.device)
    second = -y.mean() * identity
    for rows in row_blocks(n, dim, x.device):
        second += product(x[rows].T * y[rows], x[rows]) / n
    quadratic = (2 * second + second.trace() * identity) / (dim + 2) + y.mean() * identity
    return quadratic / (2 * dim), 2 * product(y, x) / (n * dim)
