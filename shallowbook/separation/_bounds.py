"""Lower bounds on fixed features that come from the spectrum of a table of targets."""

import itertools
import math

import torch
from torch import Tensor

from shallowbook.core._checks import check_integer
from shallowbook.core._device import row_blocks
from shallowbook.core._linalg import gram


def forster_bound(matrix: Tensor) -> float:
    """Bound from below the rank of every matrix with the signs of `matrix`.

    The bound is the smallest absolute entry, times √(rows × columns), over the spectral norm.

    Examples
    --------
    >>> round(forster_bound(torch.tensor([[1.0, 1.0], [1.0, -1.0]])) ** 2, 6)
    2.0
    """
    _check_table("matrix", matrix)
    sizes = matrix.double().abs()
    if not sizes.all():
        raise ValueError("matrix must have no zero entry, since zero has no sign")
    norm = torch.linalg.matrix_norm(matrix.double(), ord=2)
    return float(sizes.min() * math.sqrt(matrix.numel()) / norm)


def loss_floors(targets: Tensor) -> Tensor:
    """Return, at index N, the least squared loss that N features can leave on these targets.

    `targets` has a row for each input and a column for each target; the loss is the mean over
    both. By the Eckart-Young theorem it is the sum of the eigenvalues of the targets' Gram matrix
    beyond the largest N, divided by the number of targets.

    Examples
    --------
    >>> loss_floors(torch.tensor([[1.0, 1.0], [1.0, -1.0]])).tolist()
    [1.0, 0.5, 0.0]
    """
    _check_table("targets", targets)
    values = torch.linalg.eigvalsh(gram(targets).double() / targets.numel()).clamp(min=0)
    return torch.cat([values.cumsum(dim=0).flip(0), values.new_zeros(1)])


def parity_table(x: Tensor, *, bits: int) -> Tensor:
    """Evaluate every product of `bits` distinct variables at every row of `x`."""
    check_integer("bits", bits, minimum=1)
    if bits > x.shape[1]:
        raise ValueError(f"bits must be at most the {x.shape[1]} variables; got {bits}")
    subsets = torch.tensor(list(itertools.combinations(range(x.shape[1]), bits)), device=x.device)
    columns = x.T.contiguous()
    table = x.new_empty(len(subsets), len(x))
    for block in row_blocks(len(subsets), bits * len(x), x.device):
        table[block] = columns[subsets[block]].prod(dim=1)
    return table.T


def _check_table(name: str, table: Tensor) -> None:
    if table.ndim != 2 or table.numel() == 0 or not table.sum().isfinite():
        raise ValueError(f"{name} must be a non-empty matrix of finite numbers")
