"""Targets that are a function of one hidden polynomial, and how to score a guess at them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import torch
from torch import Tensor

from shallowbook.core import hermite, normal
from shallowbook.core._checks import check_choice, check_integer
from shallowbook.core._device import Device, row_blocks
from shallowbook.core._linalg import product
from shallowbook.hierarchical._basis import HermiteBasis, HermitePolynomial

LinkName = Literal["cube", "mixed", "square", "flat", "tanh", "cosine"]

# Coefficients from the constant up. Each has mean zero at a symmetric feature of variance one.
POLYNOMIAL_LINKS = {
    "cube": (0.0, 0.0, 0.0, 1.0),
    "mixed": (-0.5, 1.0, 0.5),
    "square": (-1.0, 0.0, 1.0),
    "flat": (0.0, -3.0, 0.0, 1.0),
}
_BOUNDED_LINKS: dict[str, Callable[[Tensor], Tensor]] = {"tanh": torch.tanh, "cosine": torch.cos}


def apply_link(link: LinkName, z: Tensor) -> Tensor:
    check_choice("link", link, LinkName)
    if link in _BOUNDED_LINKS:
        return _BOUNDED_LINKS[link](2 * z)
    value = torch.zeros_like(z)
    for coefficient in reversed(POLYNOMIAL_LINKS[link]):
        value = value * z + coefficient
    return value


@dataclass(frozen=True)
class HierarchicalTarget:
    r"""The function :math:`g(p(x))`, with :math:`p = \sum_i c_i\, h_k(v_i \cdot x)`.

    Call it on inputs. :func:`random_target` makes one.

    Attributes
    ----------
    directions : Tensor, shape (rank, dim)
        The orthonormal vectors :math:`v_i`.
    weights : Tensor, shape (rank,)
        The :math:`c_i`, whose squares sum to one.
    degree : int
    link : str
    """

    directions: Tensor
    weights: Tensor
    degree: int
    link: LinkName

    def __call__(self, x: Tensor) -> Tensor:
        return self.outer(self.feature(x))

    def feature(self, x: Tensor) -> Tensor:
        """Evaluate p."""
        points = x.reshape(-1, x.shape[-1])
        values = points.new_empty(len(points))
        for rows in row_blocks(len(points), 4 * x.shape[-1], x.device):  # the recurrence's copies
            pieces = hermite(product(points[rows], self.directions.T), degree=self.degree)
            values[rows] = product(pieces, self.weights)
        return values.view(x.shape[:-1])

    def outer(self, z: Tensor) -> Tensor:
        """Evaluate the link g."""
        return apply_link(self.link, z)

    def sample(self, n: int, *, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Draw `n` standard normal inputs, and their labels."""
        check_integer("n", n, minimum=1)
        x = normal(n, self.directions.shape[1], generator=generator, device=self.weights.device)
        return x, self(x)

    def feature_error(self, learned: HermitePolynomial) -> float:
        """Return one less the squared correlation of `learned` with p, exactly."""
        return 1 - self.polynomial.correlation(learned) ** 2

    @cached_property
    def polynomial(self) -> HermitePolynomial:
        """The feature p, as its Hermite coefficients."""
        basis = HermiteBasis(self.directions.shape[1], self.degree, self.weights.device)
        pieces = basis.of_neurons(self.directions, torch.zeros_like(self.weights))
        return HermitePolynomial(basis, pieces @ self.weights)


def random_target(
    link: LinkName,
    *,
    dim: int,
    degree: int,
    rank: int | None = None,
    generator: torch.Generator,
    device: Device = "cpu",
) -> HierarchicalTarget:
    """Draw `rank` orthonormal directions (default: `dim`), and weigh them alike, in turn + and -.

    Parameters
    ----------
    link : str
        ``"cube"`` is z³, ``"mixed"`` z + (z² - 1)/2, ``"square"`` z² - 1, ``"flat"`` z³ - 3z,
        ``"tanh"`` tanh 2z and ``"cosine"`` cos 2z.

    Examples
    --------
    >>> from shallowbook.core import make_generator
    >>> random_target("cube", dim=4, degree=2, generator=make_generator(0)).weights.tolist()
    [0.5, -0.5, 0.5, -0.5]
    """
    check_choice("link", link, LinkName)
    check_integer("dim", dim, minimum=1)
    check_integer("degree", degree, minimum=1)
    rank = dim if rank is None else rank
    check_integer("rank", rank, minimum=1)
    if rank > dim:
        raise ValueError(f"rank must be at most dim = {dim}; got {rank}")
    q, r = torch.linalg.qr(normal(dim, rank, generator=generator, device=device))
    directions = (q * r.diagonal().sign()).T  # the signs make the law uniform, on any device
    weights = q.new_tensor([(-1) ** i for i in range(rank)]) / math.sqrt(rank)
    return HierarchicalTarget(directions, weights, degree, link)


class RiskMeter:
    """Measures the share of a target's variance that predictions at the points `x` leave.

    Much of a polynomial's variance lies at rare, large inputs, which a plain test set seldom
    holds. So the points come from a wider normal law, and are weighted back to the standard one.
    """

    def __init__(
        self, target: HierarchicalTarget, *, points: int = 10_000, generator: torch.Generator
    ) -> None:
        check_integer("points", points, minimum=2)
        dim = target.directions.shape[1]
        widening = 1 + min(1, 8 / dim)
        draws = normal(points, dim, generator=generator, device=target.weights.device)
        self.x: Tensor = math.sqrt(widening) * draws
        self._weights = torch.softmax((1 - widening) * draws.square().sum(dim=1) / 2, dim=0)
        self._truth = target(self.x)
        self.variance = float((self._truth - self._truth @ self._weights).square() @ self._weights)

    def risk(self, predictions: Tensor) -> float:
        """Score predictions at ``self.x``, or the best of several rows of them."""
        return float(((predictions - self._truth).square() @ self._weights).min()) / self.variance
