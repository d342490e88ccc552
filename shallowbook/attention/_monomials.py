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

from shallowbook.core._checks import Array
from shallowbook.core._polynomials import gegenbauer_series

# Beyond this degree, monomials cancel so much that rounding error could pass for curvature.
_MAX_DEGREE = 3


def monomials_pay(*, degree: int, dim: int, width: int) -> bool:
    """Say whether the monomials up to `degree` are accurate, and much fewer than the neurons."""
    return degree <= _MAX_DEGREE and 2 * math.comb(dim + degree, degree) <= width


class Monomials:
    """The monomials in `dim` variables of every degree up to `degree`."""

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

    def expand(self, series: Sequence[float], poles: Tensor) -> Tensor:
        """Return, in row j, the coefficients of x ↦ Σ_k series[k] P_k(x · poles[j])."""
        t = torch.linspace(-1, 1, self._degree + 1, dtype=torch.float64, device="cpu")
        values = gegenbauer_series(t, series, dim=self._dim)
        of_powers = polyfit(t.numpy(), values.numpy(), self._degree)
        # Multiplied out, (x·w)^p holds each monomial of degree p once per order of its factors.
        return self(poles) * poles.new_tensor(of_powers[self._degrees] * self._orderings)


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
