"""The orthogonal polynomials of the sphere."""

import math
from collections import deque
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from shallowbook.core._checks import check_integer


def harmonic_dimension(degree: int, *, dim: int) -> int:
    r"""Count the independent spherical harmonics of one degree in :math:`R^d`.

    .. math:: N_k = \binom{d + k - 1}{k} - \binom{d + k - 3}{k - 2}

    Examples
    --------
    >>> [harmonic_dimension(k, dim=12) for k in range(5)]
    [1, 12, 77, 352, 1287]
    """
    check_integer("degree", degree, minimum=0)
    check_integer("dim", dim, minimum=2)
    multiples_of_norm = math.comb(dim + degree - 3, degree - 2) if degree >= 2 else 0
    return math.comb(dim + degree - 1, degree) - multiples_of_norm


def gegenbauer(t: Tensor, *, degree: int, dim: int) -> Tensor:
    r"""Evaluate the Gegenbauer polynomial of the sphere in :math:`R^d`, with :math:`P_k(1) = 1`.

    .. math:: (k + d - 2) P_{k+1} = (2k + d - 2)\, t P_k - k P_{k-1}

    Parameters
    ----------
    t : Tensor, shape (...)
        Cosines in [-1, 1].
    degree : int
        The degree :math:`k`.
    dim : int
        Ambient dimension :math:`d`; 2 gives Chebyshev's polynomials, 3 Legendre's.

    Returns
    -------
    Tensor
        Same shape, dtype and device as ``t``.

    Examples
    --------
    >>> gegenbauer(torch.tensor([0.0, 1.0]), degree=2, dim=3).tolist()
    [-0.5, 1.0]
    """
    check_integer("degree", degree, minimum=0)
    check_integer("dim", dim, minimum=2)
    (last,) = deque(gegenbauer_ladder(t, max_degree=degree, dim=dim), maxlen=1)
    return last.clone() if last is t else last


def gegenbauer_ladder(t: Tensor, *, max_degree: int, dim: int) -> Iterator[Tensor]:
    """Yield P_0(t), ..., P_max_degree(t). The caller must not change them in place."""
    # Recur: monomial coefficients cancel badly at high degree.
    lower, upper = torch.ones_like(t), t
    yield lower
    if max_degree >= 1:
        yield upper
    for k in range(1, max_degree):
        following = lower * (-k / (k + dim - 2))
        following.addcmul_(t, upper, value=(2 * k + dim - 2) / (k + dim - 2))
        lower, upper = upper, following
        yield upper


def gegenbauer_series(t: Tensor, coefficients: Sequence[float], *, dim: int) -> Tensor:
    """Evaluate the sum over k of ``coefficients[k] * P_k(t)``."""
    top = max((k for k, coefficient in enumerate(coefficients) if coefficient), default=0)
    total = torch.zeros_like(t)
    ladder = gegenbauer_ladder(t, max_degree=top, dim=dim)
    for coefficient, polynomial in zip(coefficients, ladder, strict=False):
        if coefficient:
            total.add_(polynomial, alpha=coefficient)
    return total
