"""Polynomials on the sphere, and noisy samples of them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from shallowbook.attention._theory import multiplicities
from shallowbook.core import normal, uniform_sphere
from shallowbook.core._device import Device, row_blocks
from shallowbook.core._linalg import is_traced, product
from shallowbook.core._polynomials import gegenbauer_ladder

_POLES = 32


@dataclass(frozen=True, eq=False)
class SphericalPolynomial:
    r"""A polynomial on the sphere, :math:`f(x) = \sum_k \sum_p c_{kp} Z_k(x \cdot p)`.

    In this form, inner products are exact and no basis of harmonics is needed.

    Parameters
    ----------
    poles : Tensor, shape (p, d)
        Unit vectors.
    coefficients : Tensor, shape (degree + 1, p)
        Row k gives the part of degree k.
    """

    poles: Tensor
    coefficients: Tensor

    def __call__(self, x: Tensor) -> Tensor:
        """Evaluate at the rows of `x`."""
        values = x.new_empty(len(x))
        for rows, parts in self._parts_in_blocks(x):
            values[rows] = parts.sum(dim=0)
        return values

    def parts(self, x: Tensor) -> Tensor:
        """Evaluate each degree's part at the rows of `x`; the shape is (degree + 1, n)."""
        values = x.new_empty(len(self.coefficients), len(x))
        for rows, parts in self._parts_in_blocks(x):
            values[:, rows] = parts
        return values

    def _parts_in_blocks(self, x: Tensor) -> Iterator[tuple[slice, Tensor]]:
        top, dim = len(self.coefficients) - 1, self.poles.shape[1]
        scaled = self.coefficients * x.new_tensor(multiplicities(top, dim))[:, None]
        for rows in row_blocks(len(x), len(self.poles), x.device):
            yield rows, gegenbauer_sums(self.poles, scaled, x[rows])

    def energies(self) -> Tensor:
        """Return the mean square of each degree's part over the sphere."""
        return self._overlaps(self)

    def risk(self, target: "SphericalPolynomial") -> float:
        """Return the mean of ``(self - target)**2`` over the sphere, exactly."""
        total = self.energies().sum() - 2 * self._overlaps(target).sum() + target.energies().sum()
        return max(float(total), 0.0)

    def _overlaps(self, other: "SphericalPolynomial") -> Tensor:
        # Z_k reproduces: the mean of Z_k(x·p) g(x) is g's part of degree k at p.
        shared = min(len(self.coefficients), len(other.coefficients))
        return (self.coefficients[:shared] * other.parts(self.poles)[:shared]).sum(dim=1)


def gegenbauer_sums(points: Tensor, weights: Tensor, x: Tensor) -> Tensor:
    """Return Σ_p weights[k, p] P_k(points[p] · x[i]) in entry [k, i]."""
    cosines = product(points, x.T)
    ladder = gegenbauer_ladder(cosines, max_degree=len(weights) - 1, dim=x.shape[1])
    next(ladder)  # P_0 = 1 needs no product
    sums = [weights[0].sum().expand(len(x))]
    for k, (scale, rung) in enumerate(ladder, start=1):
        # Autograd keeps the rung, which the ladder would overwrite.
        sums.append(scale * product(weights[k], rung.clone() if is_traced(weights) else rung))
    return torch.stack(sums)


def random_polynomial(
    energies: Sequence[float], *, dim: int, generator: torch.Generator, device: Device = "cpu"
) -> SphericalPolynomial:
    """Draw a polynomial whose part of degree k has mean square ``energies[k]``.

    It has 32 uniform poles and Gaussian coefficients, rescaled degree by degree.

    Examples
    --------
    >>> from shallowbook.core import make_generator
    >>> target = random_polynomial([1, 0, 2], dim=5, generator=make_generator(0))
    >>> target.energies().round(decimals=9).tolist()
    [1.0, 0.0, 2.0]
    """
    if len(energies) == 0 or not all(0 <= energy < math.inf for energy in energies):
        raise ValueError(f"energies must be one or more non-negative numbers; got {energies!r}")
    poles = uniform_sphere(_POLES, dim, generator=generator, device=device)
    coefficients = normal(len(energies), _POLES, generator=generator, device=device)
    scale = (
        poles.new_tensor(energies) / SphericalPolynomial(poles, coefficients).energies()
    ).sqrt()
    return SphericalPolynomial(poles, scale[:, None] * coefficients)


def noisy_sample(
    target: SphericalPolynomial, n: int, *, noise: float, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Draw `n` uniform inputs, and labels with Gaussian noise of standard deviation `noise`."""
    device = target.poles.device
    x = uniform_sphere(n, target.poles.shape[1], generator=generator, device=device)
    return x, target(x) + noise * normal(n, generator=generator, device=device)
