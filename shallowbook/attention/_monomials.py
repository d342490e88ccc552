"""Polynomials of low degree as sums of monomials, which may be far fewer than the neurons."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from numpy.polynomial.polynomial import polyfit
from torch import Tensor

from shallowbook.core import gegenbauer
from shallowbook.core._checks import Array
from shallowbook.core._device import row_blocks
from shallowbook.core._linalg import product

# Beyond this degree, monomials cancel so much that rounding error could pass for curvature.
_MAX_DEGREE = 3
# One neuron's recurrence takes about as long as this many entries of a matrix product.
_NEURON_COST = 32


def monomials_pay(*, degree: int, dim: int, width: int) -> bool:
    """Say whether the monomials up to `degree` are accurate, and much fewer than the neurons."""
    return degree <= _MAX_DEGREE and 2 * math.comb(dim + degree, degree) <= width


def moments_pay(*, max_degree: int, dim: int, width: int, n: int) -> bool:
    """Say whether :func:`sums_from_moments` is accurate, and quicker than the recurrence."""
    half = math.ceil(max_degree / 2)
    few = half < _MAX_DEGREE and math.comb(dim + half, half) ** 2 <= _NEURON_COST * width
    return few and n > 2 * width


def sums_from_moments(x: Tensor, y: Tensor, poles: Tensor, *, max_degree: int) -> Tensor:
    """Return Σ_i y[i] P_k(x[i] · poles[j]) in entry [k, j], never pairing a sample with a pole.

    Each power of x·w is a product of two powers of at most half the degree. So the sums need
    only the moments Σ_i y[i] a(x[i]) b(x[i]), for monomials a and b up to half the degree.
    """
    monomials = Monomials(degree=math.ceil(max_degree / 2), dim=x.shape[1], device=x.device)
    moments = x.new_zeros(len(monomials), len(monomials))
    for rows in row_blocks(len(x), len(monomials), x.device):
        block = monomials(x[rows])
        moments += product(block.T * y[rows], block)
    terms, power_sums = monomials.powers(poles), []
    for power in range(max_degree + 1):
        a, b = monomials.of_degree(power // 2), monomials.of_degree(power - power // 2)
        power_sums.append((product(terms[:, a], moments[a, b]) * terms[:, b]).sum(dim=1))
    return x.new_tensor(_gegenbauer_in_powers(max_degree, x.shape[1])) @ torch.stack(power_sums)


class Monomials:
    """The monomials in `dim` variables of every degree up to `degree`, lowest first."""

    def __init__(self, *, degree: int, dim: int, device: torch.device) -> None:
        self._degree, self._dim = degree, dim
        factors, self._degrees, self._orderings = _list_monomials(degree, dim)
        self._factors = torch.tensor(factors, device=device)

    def __len__(self) -> int:
        return len(self._degrees)

    def __call__(self, x: Tensor) -> Tensor:
        """Evaluate at the rows of `x`, with one column for each monomial."""
        if x.shape[1:] != (self._dim,):
            raise ValueError(f"x must have shape (n, {self._dim}); got {tuple(x.shape)}")
        variables = torch.cat([x.new_ones(1, len(x)), x.T])  # rows are quicker to gather
        values = variables.index_select(0, self._factors[0])
        for factor in self._factors[1:]:
            values *= variables.index_select(0, factor)
        return values.T

    def of_degree(self, degree: int) -> slice:
        """Return the columns that hold the monomials of one degree."""
        return slice(*np.searchsorted(self._degrees, [degree, degree + 1]).tolist())

    def powers(self, poles: Tensor) -> Tensor:
        """Return, in row j, the coefficients of x ↦ Σ_p (x · poles[j])^p."""
        # Multiplied out, (x·w)^p holds each monomial of degree p once per order of its factors.
        return self(poles) * poles.new_tensor(self._orderings)

    def expand(self, series: Sequence[float], poles: Tensor) -> Tensor:
        """Return, in row j, the coefficients of x ↦ Σ_k series[k] P_k(x · poles[j])."""
        table = _gegenbauer_in_powers(self._degree, self._dim)
        of_powers = np.array(series[: len(table)]) @ table[: len(series)]
        return self.powers(poles) * poles.new_tensor(of_powers[self._degrees])


@cache
def _gegenbauer_in_powers(max_degree: int, dim: int) -> Array:
    """Return the coefficient of t^p in P_k(t) in entry [k, p]."""
    t = torch.linspace(-1, 1, max_degree + 1, dtype=torch.float64, device="cpu")
    values = torch.stack([gegenbauer(t, degree=k, dim=dim) for k in range(max_degree + 1)])
    return np.array(polyfit(t.numpy(), values.T.numpy(), max_degree).T)


@cache
def _list_monomials(degree: int, dim: int) -> tuple[Array, Array, Array]:
    """Return each monomial's factors (a column), its degree, and the factors' number of orders.

    Variable 0 is the constant 1, which gives every monomial equally many factors.
    """
    choices = range(dim + 1 if degree else 1)
    factors = list(itertools.combinations_with_replacement(choices, max(degree, 1)))
    exponents = [Counter(filter(None, monomial)).values() for monomial in factors]
    orderings = [math.factorial(sum(e)) / math.prod(map(math.factorial, e)) for e in exponents]
    return np.array(factors).T.copy(), np.array(list(map(sum, exponents))), np.array(orderings)
