"""Stage 1: the frozen first layer, and gradient descent on the weights that combine it."""

import math
from functools import cached_property

import torch
from torch import Tensor

from shallowbook.core import LeastSquaresDescent, normal, uniform_sphere
from shallowbook.core._checks import check_integer, check_number
from shallowbook.core._cholesky import cholesky, solve_positive
from shallowbook.core._descent import check_steps
from shallowbook.core._device import Device, check_memory, resolve_device
from shallowbook.core._linalg import gram, product
from shallowbook.hierarchical._basis import HermiteBasis, HermitePolynomial, Rows, Sums, basis_size

_NEURONS_PER_COEFFICIENT = 3
# Alive at once, at most: the neurons' expansions and their factors, and square matrices.
_WIDE_MATRICES, _SQUARE_MATRICES = 2, 8
_SMALLEST_PIVOT = 0.01  # of a Cholesky factor, relative to its row; a smaller one loses digits


class FirstLayer:
    r"""The neurons :math:`h_k(w_j \cdot x + s_j) / \sqrt m`. :func:`random_first_layer` makes one.

    Attributes
    ----------
    neurons : Tensor, shape (m, dim)
        The unit vectors :math:`w_j`.
    offsets : Tensor, shape (m,)
    """

    def __init__(self, neurons: Tensor, offsets: Tensor, *, degree: int) -> None:
        if not torch.allclose(neurons.norm(dim=1), neurons.new_ones(1)):
            raise ValueError("neurons must be unit vectors")
        self.neurons, self.offsets = neurons, offsets
        self.basis = HermiteBasis(neurons.shape[1], degree, neurons.device)
        self._expansions = self.basis.of_neurons(neurons, offsets).div_(math.sqrt(len(neurons)))
        # With WWᵀ = LLᵀ, the columns of L descend as the neurons do, and there are only D of them.
        wide = len(neurons) > self.basis.size
        self._factor = cholesky(gram(self._expansions.T)) if wide else None

    def feature(self, weights: Tensor) -> HermitePolynomial:
        """Return the polynomial that the neurons add up to, with these weights."""
        return HermitePolynomial(self.basis, self._expansions @ weights)

    def default_ridge(self, n: int) -> float:
        """Return D/n times the curvature of the top degree, which learns most slowly."""
        dim, degree = self.basis.dim, self.basis.degree
        return self.basis.size / n * math.prod((j + 1) / (dim + 2 * j) for j in range(degree))

    def descend(
        self,
        sums: Sums,
        steps: list[float],
        ridge: float | None = None,
        step_size: float | None = None,
    ) -> list[Tensor]:
        """Return the weights after each number of steps; see :func:`train_feature`."""
        ridge = self.default_ridge(sums.n) if ridge is None else ridge
        only_limit = steps == [math.inf] and ridge > 0
        if only_limit and self._penalty is not None:
            # The limit is ridge regression on the feature's coefficients.
            penalised = sums.gram.add(self._penalty, alpha=sums.n * ridge)
            coefficients = solve_positive(penalised, sums.moment)
            return [self._penalty @ coefficients @ self._expansions]
        columns = self._expansions if self._factor is None else self._factor
        hessian = product(columns.T, product(sums.gram, columns)).div_(sums.n)
        hessian.diagonal().add_(ridge)
        moment = sums.moment @ columns / sums.n
        if only_limit:
            return [self._weights(solve_positive(hessian, moment))]
        descent = LeastSquaresDescent(hessian, moment)
        return [self._weights(descent.weights(each, step_size=step_size)) for each in steps]

    def _weights(self, reduced: Tensor) -> Tensor:
        if self._factor is None:
            return reduced
        dual = torch.linalg.solve_triangular(self._factor.T, reduced[:, None], upper=True)
        return dual[:, 0] @ self._expansions

    @cached_property
    def _penalty(self) -> Tensor | None:
        """(WWᵀ)⁻¹, if it is accurate. The least ‖u‖² that gives coefficients c is cᵀ(WWᵀ)⁻¹c."""
        if self._factor is None:
            return None
        if (self._factor.diagonal() < _SMALLEST_PIVOT * self._factor.norm(dim=1)).any():
            return None
        return torch.cholesky_inverse(self._factor).T  # symmetric; this lays it out by rows


def random_first_layer(
    *,
    dim: int,
    degree: int,
    width: int | None = None,
    generator: torch.Generator,
    device: Device = "cpu",
) -> FirstLayer:
    """Draw uniform unit vectors and standard normal offsets; by default three for each of D."""
    check_integer("degree", degree, minimum=1)
    size = basis_size(dim, degree)
    width = _NEURONS_PER_COEFFICIENT * size if width is None else width
    check_integer("width", width, minimum=1)
    check_memory(
        8 * size * (_WIDE_MATRICES * int(width) + _SQUARE_MATRICES * size),
        resolve_device(device),
        what=f"degree {degree} in {dim} dimensions has {size:,} coefficients, so training",
        remedy="lower degree or use fewer columns",
    )
    neurons = uniform_sphere(width, dim, generator=generator, device=device)
    return FirstLayer(neurons, normal(width, generator=generator, device=device), degree=degree)


def train_feature(
    x: Rows,
    y: Tensor,
    layer: FirstLayer,
    *,
    steps: float = math.inf,
    ridge: float | None = None,
    step_size: float | None = None,
) -> Tensor:
    r"""Return the weights u after gradient descent from zero, in closed form.

    The loss is :math:`\frac{1}{2n} \sum_i (\nu(x_i) - y_i)^2 + \frac\lambda2 \|u\|^2`, and
    ``layer.feature(u)`` is the learned feature :math:`\nu`.

    Parameters
    ----------
    steps : int or math.inf
    ridge : float or None
        The weight decay :math:`\lambda`; None takes ``layer.default_ridge(n)``.
    step_size : float or None
        None takes one over the largest curvature.
    """
    check_steps(steps)
    if ridge is not None:
        check_number("ridge", ridge, allow_zero=True)
    return layer.descend(layer.basis.sums(x, y), [steps], ridge, step_size)[0]
