"""Stage 2: ReLUs of the learned feature, and gradient descent on their output weights."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from shallowbook.core import LeastSquaresDescent, resolve_device
from shallowbook.core._checks import check_integer, check_number
from shallowbook.core._cholesky import solve_positive
from shallowbook.core._device import Device, row_blocks
from shallowbook.core._random import uniform

_REACH = 4.0  # of the knots, in standard deviations of the feature
_RIDGE_TIMES_N = 0.1
_NUMBERS_PER_ROW = 8  # alive at once in a block of values


class _Pieces(NamedTuple):
    """Between two kinks each ReLU is a straight line: a row for each piece, a column a ReLU."""

    kinks: Tensor
    slopes: Tensor
    intercepts: Tensor

    def holding(self, values: Tensor) -> Tensor:
        return torch.bucketize(values.contiguous(), self.kinks)


@dataclass(frozen=True)
class Link:
    r"""The function :math:`\nu + \sum_j a_j \mathrm{relu}(\omega_j \nu / \rho + b_j) / \sqrt m`.

    Call it on values of the feature. :func:`random_link` makes one.

    Attributes
    ----------
    signs, offsets, weights : Tensor, shape (m,)
        The :math:`\omega_j`, :math:`b_j` and :math:`a_j`.
    scale : float
        The :math:`\rho`: the standard deviation of the feature.
    """

    signs: Tensor
    offsets: Tensor
    weights: Tensor
    scale: float = 1.0

    def __call__(self, values: Tensor) -> Tensor:
        pieces, outputs = self._pieces, torch.empty_like(values)
        slopes, intercepts = 1 + pieces.slopes @ self.weights, pieces.intercepts @ self.weights
        for rows in row_blocks(len(values), _NUMBERS_PER_ROW, values.device):
            piece = pieces.holding(values[rows])
            outputs[rows] = intercepts.take(piece).addcmul(slopes.take(piece), values[rows])
        return outputs

    def slope(self, values: Tensor) -> Tensor:
        """Evaluate the derivative."""
        return (1 + self._pieces.slopes @ self.weights).take(self._pieces.holding(values))

    @cached_property
    def _pieces(self) -> _Pieces:
        width = len(self.signs)
        kinks, order = (-self.scale * self.offsets / self.signs).detach().sort()
        past_kink = torch.arange(width + 1, device=order.device)[:, None] > order.argsort()
        active = (past_kink == (self.signs > 0)).to(kinks) / math.sqrt(width)
        return _Pieces(kinks, active * (self.signs / self.scale), active * self.offsets)


def random_link(*, width: int = 64, generator: torch.Generator, device: Device = "cpu") -> Link:
    """Draw random signs, and offsets uniform on [-4, 4]. The weights are zero."""
    check_integer("width", width, minimum=1)
    draws = uniform(2, width, generator=generator)
    coins, places = (2 * draws - 1).to(resolve_device(device))
    return Link(coins.sign(), _REACH * places, torch.zeros_like(places))


def train_link(
    values: Tensor,
    y: Tensor,
    link: Link,
    *,
    steps: float = math.inf,
    ridge: float | None = None,
    step_size: float | None = None,
) -> Link:
    """Rescale `link` to the feature's `values`, and fit its weights from zero, in closed form.

    The options are those of :func:`train_feature`. The default ridge is 0.1/n.
    """
    if values.ndim != 1 or values.shape != y.shape or not len(y):
        shapes = f"{tuple(values.shape)} and {tuple(y.shape)}"
        raise ValueError(f"values and y must both have shape (n,), with n > 0; got {shapes}")
    ridge = _RIDGE_TIMES_N / len(y) if ridge is None else ridge
    check_number("ridge", ridge, allow_zero=True)
    link = replace(link, scale=float(values.std(correction=0)) or 1.0)
    hessian, moment = _normal_equations(link._pieces, values, y)
    hessian.diagonal().add_(ridge)
    if steps == math.inf and ridge > 0:
        return replace(link, weights=solve_positive(hessian, moment))
    weights = LeastSquaresDescent(hessian, moment).weights(steps, step_size=step_size)
    return replace(link, weights=weights)


def _normal_equations(pieces: _Pieces, values: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Average the ReLUs' products with each other, and with y - ν, from five sums a piece."""
    totals = y.new_zeros(5, len(pieces.slopes))
    for rows in row_blocks(len(y), _NUMBERS_PER_ROW, y.device):
        v, residual = values[rows], y[rows] - values[rows]
        terms = torch.stack([torch.ones_like(v), v, v * v, residual, residual * v])
        totals.scatter_add_(1, pieces.holding(v).expand_as(terms), terms)
    share, v, square, residual, residual_v = totals / len(y)
    slopes, intercepts = pieces.slopes.T, pieces.intercepts.T
    hessian = (slopes * square + intercepts * v) @ slopes.T
    hessian += (slopes * v + intercepts * share) @ intercepts.T
    return hessian, slopes @ residual_v + intercepts @ residual
