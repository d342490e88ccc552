"""The orthogonal polynomials of the sphere."""

import math
from collections import deque
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from shallowbook.core._checks import check_integer
from shallowbook.core._device import row_blocks
from shallowbook.core._linalg import is_traced

_SMALLEST_SCALE = 1e-4  # keeps the rungs of the ladder far from overflow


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
    t = t.to(torch.result_type(t, 1.0))
    if t.element_size() < 4:  # the scaled recurrence would overflow
        return gegenbauer(t.float(), degree=degree, dim=dim).to(t.dtype)
    if is_traced(t):
        return _last_rung(t, degree, dim)
    flat = t.reshape(-1)
    values = torch.empty_like(flat)
    for block in row_blocks(len(flat), 3, t.device):
        _last_rung(flat[block], degree, dim, out=values[block])
    return values.view(t.shape)


def _last_rung(t: Tensor, degree: int, dim: int, *, out: Tensor | None = None) -> Tensor:
    ((scale, rung),) = deque(gegenbauer_ladder(t, max_degree=degree, dim=dim), maxlen=1)
    return torch.mul(rung, scale, out=out)


def gegenbauer_ladder(t: Tensor, *, max_degree: int, dim: int) -> Iterator[tuple[float, Tensor]]:
    """Yield (s, Q) with P_k(t) = s Q, for k = 0, ..., max_degree, at one pass over `t` each.

    The caller must not change Q, and must use it before asking for the next.
    """
    # Recur: monomial coefficients cancel badly at high degree. The scales take up the factor of
    # P_{k-1}, so that Q_{k+1} = Q_{k-1} + weight t Q_k can overwrite Q_{k-1}.
    lower, upper = t.new_ones(()).expand_as(t), t
    lower_scale = upper_scale = 1.0
    yield lower_scale, lower
    if max_degree >= 1:
        yield upper_scale, upper
    for k in range(1, max_degree):
        scale = -lower_scale * k / (k + dim - 2)
        weight = upper_scale / scale * (2 * k + dim - 2) / (k + dim - 2)
        step = lower.addcmul if k <= 2 or is_traced(t) else lower.addcmul_
        following = step(t, upper, value=weight)
        if abs(scale) < _SMALLEST_SCALE:
            following, scale = following * scale, 1.0
        lower, upper, lower_scale, upper_scale = upper, following, upper_scale, scale
        yield scale, following


def gegenbauer_series(t: Tensor, coefficients: Sequence[float], *, dim: int) -> Tensor:
    """Evaluate the sum over k of ``coefficients[k] * P_k(t)``."""
    top = max((k for k, coefficient in enumerate(coefficients) if coefficient), default=0)
    total = torch.zeros_like(t)
    ladder = gegenbauer_ladder(t, max_degree=top, dim=dim)
    for coefficient, (scale, rung) in zip(coefficients, ladder, strict=False):
        if coefficient:
            total.add_(rung, alpha=coefficient * scale)
    return total
