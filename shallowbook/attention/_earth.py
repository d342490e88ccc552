"""The radial part of the Earth's magnetic field on 1 January 2025.

The model is the 14th International Geomagnetic Reference Field of the International
Association of Geomagnetism and Aeronomy (https://doi.org/10.5281/zenodo.14012302), as carried
by the association's ``ppigrf`` package.
"""

import math
from datetime import datetime
from functools import cache

import numpy as np
import torch
from ppigrf import ppigrf

from shallowbook.attention._problem import SphericalPolynomial
from shallowbook.core import resolve_device
from shallowbook.core._checks import Array
from shallowbook.core._device import Device

_DATE = datetime(2025, 1, 1)
_DEGREE = 13
_REFERENCE_RADIUS = 6371.2


def magnetic_field(radius: float, *, device: Device = "cpu") -> SphericalPolynomial:
    """Return the outward field on the sphere of `radius` km, in nanotesla.

    The surface is at 6371.2 km and the core-mantle boundary at 3485 km. The first axis points
    to longitude 0, the second to 90° east and the third to the north pole.

    Examples
    --------
    >>> round(float(magnetic_field(6371.2).energies().sum().sqrt()))
    35478
    """
    _check_radius(radius)
    where = resolve_device(device)
    nodes, weighted = (torch.tensor(array, device=where) for array in _quadrature(radius))
    # Each part is f_k(x) = E f(w) Z_k(x·w), and the quadrature takes that mean exactly.
    return SphericalPolynomial(nodes, weighted.repeat(_DEGREE + 1, 1))


def magnetic_spectrum(radius: float) -> Array:
    r"""Return the field's mean square in degrees 0 to 13, from the published coefficients.

    .. math:: e_k = \frac{(k + 1)^2}{2k + 1} \Big(\frac{6371.2}{r}\Big)^{2k + 4}
              \sum_q (g_{kq}^2 + h_{kq}^2)
    """
    _check_radius(radius)
    cosine, sine = ppigrf.read_shc(ppigrf.shc_fn_igrf14)
    squares = np.zeros(_DEGREE + 1)
    for (k, _), square in (cosine.loc[_DATE] ** 2 + sine.loc[_DATE] ** 2).items():
        squares[k] += square
    k = np.arange(_DEGREE + 1)
    return (k + 1) ** 2 / (2 * k + 1) * (_REFERENCE_RADIUS / radius) ** (2 * k + 4) * squares


@cache
def _quadrature(radius: float) -> tuple[Array, Array]:
    """Return nodes that average polynomials of degree 26 exactly, and weight × field there."""
    heights, height_weights = np.polynomial.legendre.leggauss(_DEGREE + 1)
    meridians = 2 * _DEGREE + 1
    colatitude = np.repeat(np.arccos(heights), meridians)
    longitude = np.tile(np.arange(meridians) * 2 * np.pi / meridians, len(heights))
    weights = np.repeat(height_weights / (2 * meridians), meridians)
    radial, _, _ = ppigrf.igrf_gc(
        radius, np.degrees(colatitude), np.degrees(longitude), _DATE, ppigrf.shc_fn_igrf14
    )
    ring = np.sin(colatitude)
    nodes = np.stack([ring * np.cos(longitude), ring * np.sin(longitude), np.cos(colatitude)], 1)
    return nodes, weights * radial[0]


def _check_radius(radius: float) -> None:
    if not 0 < radius < math.inf:
        raise ValueError(f"radius must be a positive number of kilometres; got {radius!r}")
