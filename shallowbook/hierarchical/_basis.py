"""Polynomials of a Gaussian vector, in the orthonormal Hermite basis."""

import itertools
import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from shallowbook.core import resolve_device
from shallowbook.core._checks import check_integer
from shallowbook.core._device import Device, row_blocks
from shallowbook.core._hermite import hermite_ladder
from shallowbook.core._linalg import gram, product

_LONG_BLOCK = 2048  # rows enough for a product to outweigh adding up its result


class Rows(Protocol):
    """Inputs that are read a block at a time: a tensor, or anything that makes its blocks."""

    def __len__(self) -> int: ...
    def __getitem__(self, rows: slice, /) -> Tensor: ...


class Sums(NamedTuple):
    """All that least squares needs to know of a sample: ΨᵀΨ, Ψᵀy and its size."""

    gram: Tensor
    moment: Tensor
    n: int

    def plus(self, other: "Sums") -> "Sums":
        return Sums(self.gram + other.gram, self.moment + other.moment, self.n + other.n)


def basis_size(dim: int, degree: int) -> int:
    r"""Count the coefficients of a polynomial in `dim` variables: :math:`D = \binom{d+k}{k}`.

    Examples
    --------
    >>> basis_size(16, 2), basis_size(16, 6)
    (153, 74613)
    """
    check_integer("dim", dim, minimum=1)
    check_integer("degree", degree, minimum=0)
    return math.comb(dim + degree, degree)


class HermiteBasis:
    r"""The products :math:`H_\alpha(x) = \prod_i h_{\alpha_i}(x_i)`, by rising degree.

    Each is its first factor :math:`h_j(x_i)` times its *parent*, a product of lower degree.
    """

    def __init__(self, dim: int, degree: int, device: Device = "cpu") -> None:
        self.dim, self.degree, self.size = dim, degree, basis_size(dim, degree)
        self.device = resolve_device(device)
        indices = torch.tensor(_layout(dim, degree), device=self.device)
        self._factors, self._parents, self.degrees = indices
        self._sizes = [math.comb(dim + order, order) for order in range(degree + 1)]

    def at(self, x: Tensor) -> Tensor:
        """Evaluate the basis: one row for each function, one column for each row of `x`."""
        return self._products(self._hermite_table(x), self.degree)

    def of_neurons(self, directions: Tensor, offsets: Tensor) -> Tensor:
        r"""Expand :math:`h_k(w \cdot x + s)`: one column for each unit vector w and offset s.

        The coefficient of :math:`H_\alpha` is
        :math:`\sqrt{k! / \alpha!}\; w^\alpha s^{k - |\alpha|} / (k - |\alpha|)!`.
        """
        k = self.degree
        powers = [directions.T**j / math.exp(math.lgamma(j + 1) / 2) for j in range(k + 1)]
        shifts = [
            offsets ** (k - j) * math.exp(math.lgamma(k + 1) / 2 - math.lgamma(k - j + 1))
            for j in range(k + 1)
        ]
        return self._products(_table(powers), k).mul_(torch.stack(shifts)[self.degrees])

    def evaluate(self, coefficients: Tensor, x: Rows) -> Tensor:
        """Evaluate the polynomial with these coefficients, or one for each row of them.

        Collecting the terms of each parent spares us the many products of the top degree.
        """
        stack, parent_degree = coefficients.shape[:-1], max(0, self.degree - 1)
        grid = coefficients.new_zeros(
            *stack, self._sizes[parent_degree], 1 + self.degree * self.dim
        )
        grid[..., self._parents, self._factors] = coefficients
        values = coefficients.new_empty(*stack, len(x))
        grid = grid.flatten(end_dim=-2)
        for rows in row_blocks(len(x), sum(grid.shape), self.device):
            table = self._hermite_table(x[rows])
            parents = self._products(table, parent_degree)
            cofactors = product(grid, table).view(*stack, *parents.shape)
            values[..., rows] = cofactors.mul_(parents).sum(dim=-2)
        return values

    def sums(self, x: Rows, y: Tensor, *, slopes: Tensor | None = None) -> Sums:
        """Sum over a sample, with each point's basis values multiplied by its slope, if given."""
        if y.shape != (len(x),) or not len(x):
            shape = tuple(y.shape)
            raise ValueError(f"y must hold a label for each of x's {len(x)} rows; got {shape}")
        total, moment = y.new_zeros(self.size, self.size), y.new_zeros(self.size)
        fewest = min(4 * self.size, _LONG_BLOCK)
        for rows in row_blocks(len(x), self.size, self.device, at_least=fewest):
            block = self.at(x[rows])
            if slopes is not None:
                block *= slopes[rows]
            moment += product(block, y[rows])
            total += gram(block.T)
        return Sums(total, moment, len(x))

    def _hermite_table(self, x: Tensor) -> Tensor:
        if x.ndim != 2 or x.shape[1] != self.dim:
            raise ValueError(f"x must have shape (n, {self.dim}); got {tuple(x.shape)}")
        return _table(hermite_ladder(x.T.contiguous(), max_degree=self.degree))

    def _products(self, table: Tensor, degree: int) -> Tensor:
        """Multiply out the functions of at most this degree, one degree after another."""
        products = table.index_select(0, self._factors[: self._sizes[degree]])
        for start, end in itertools.pairwise(self._sizes[1 : degree + 1]):
            products[start:end].mul_(products.index_select(0, self._parents[start:end]))
        return products


@lru_cache(maxsize=16)
def _layout(dim: int, degree: int) -> NDArray[np.int64]:
    """List each product's first factor (a row of `_table`), its parent and its degree."""
    places: dict[tuple[int, ...], int] = {(): 0}
    factors, parents, degrees = [0], [0], [0]
    for order in range(1, degree + 1):
        for coordinates in itertools.combinations_with_replacement(range(dim), order):
            power = coordinates.count(coordinates[0])
            factors.append(1 + (power - 1) * dim + coordinates[0])
            parents.append(places[coordinates[power:]])
            degrees.append(order)
            places[coordinates] = len(places)
    return np.array([factors, parents, degrees], dtype=np.int64)


def _table(ladder: list[Tensor]) -> Tensor:
    """Stack a row of ones, then every coordinate's factor of degree 1, of degree 2, and so on."""
    return torch.cat([ladder[0][:1], *ladder[1:]])


@dataclass(frozen=True)
class HermitePolynomial:
    """A polynomial, as its coefficients in the orthonormal Hermite basis. Call it on inputs."""

    basis: HermiteBasis
    coefficients: Tensor

    def __call__(self, x: Rows) -> Tensor:
        return self.basis.evaluate(self.coefficients, x)

    def correlation(self, other: "HermitePolynomial") -> float:
        """Return the exact correlation for standard normal inputs; 0 if either is constant."""
        if (self.basis.dim, self.basis.degree) != (other.basis.dim, other.basis.degree):
            raise ValueError("the polynomials must have the same dimension and degree")
        ours, theirs = self.coefficients[1:], other.coefficients[1:]
        norms = float(ours.norm() * theirs.norm())
        return float(ours @ theirs) / norms if norms else 0.0
