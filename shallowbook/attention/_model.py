"""The gated network, and stage 2: gradient descent on its output layer."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from shallowbook.attention._monomials import Monomials, monomials_pay
from shallowbook.attention._problem import SphericalPolynomial
from shallowbook.attention._theory import multiplicities
from shallowbook.core import LeastSquaresDescent
from shallowbook.core._device import row_blocks
from shallowbook.core._linalg import gram, product
from shallowbook.core._polynomials import gegenbauer_series

STEPS = 300

# Fewer rows than this make each update of the Gram matrix a slow, memory-bound product.
_GRAM_ROWS = 1024


@dataclass(frozen=True, eq=False)
class GatedNetwork:
    r"""The network :math:`f(x) = m^{-1/2} \sum_j a_j \sum_k \tau_k Z_k(x \cdot w_j)`.

    Parameters
    ----------
    neurons : Tensor, shape (m, d)
        The unit vectors :math:`w_j`.
    gates : sequence of floats
        The gates :math:`\tau_0, \tau_1, \dots`; later ones are closed.
    weights : Tensor, shape (m,)
        The output weights :math:`a_j`.
    """

    neurons: Tensor
    gates: Sequence[float]
    weights: Tensor

    @property
    def degrees(self) -> list[int]:
        """The degrees whose gates are open."""
        return [k for k, gate in enumerate(self.gates) if gate]

    def __call__(self, x: Tensor) -> Tensor:
        """Evaluate at the rows of `x`."""
        expansion = _in_monomials(self.neurons, self.gates)
        if expansion is None:
            return self.polynomial()(x)
        monomials, by_neuron = expansion
        coefficients, values = self.weights @ by_neuron, x.new_empty(len(x))
        for rows in row_blocks(len(x), len(monomials), x.device):
            values[rows] = product(monomials(x[rows]), coefficients)
        return values

    def polynomial(self) -> SphericalPolynomial:
        """Return the function that the network computes: its neurons are the poles."""
        gates = self.weights.new_tensor(list(self.gates) or [0.0])
        coefficients = torch.outer(gates, self.weights) / math.sqrt(len(self.neurons))
        return SphericalPolynomial(self.neurons, coefficients)

    def risk(self, target: SphericalPolynomial) -> float:
        """Return the mean squared distance from `target` over the sphere, exactly."""
        return self.polynomial().risk(target)


def flat_gates(degrees: Iterable[int]) -> list[float]:
    """Open the gates of `degrees` to one."""
    kept = set(degrees)
    return [float(k in kept) for k in range(max(kept, default=-1) + 1)]


def root_gates(max_degree: int, dim: int) -> list[float]:
    """Open every gate to N_k^(-1/2), which makes the kernel the sum of the P_k."""
    return [size**-0.5 for size in multiplicities(max_degree, dim)]


def features(x: Tensor, neurons: Tensor, gates: Sequence[float]) -> Tensor:
    """Return the matrix Φ of shape (n, m), so that the network's outputs are Φa."""
    width, dim = neurons.shape
    series, matrix = _activation(gates, width, dim), x.new_empty(len(x), width)
    for rows in row_blocks(len(x), width, x.device):
        matrix[rows] = gegenbauer_series(product(x[rows], neurons.T), series, dim=dim)
    return matrix


def _activation(gates: Sequence[float], width: int, dim: int) -> list[float]:
    """Return the coefficient of each P_k in one neuron's feature."""
    sizes = multiplicities(len(gates) - 1, dim)
    return [gate * size / math.sqrt(width) for gate, size in zip(gates, sizes, strict=True)]


def _in_monomials(neurons: Tensor, gates: Sequence[float]) -> tuple[Monomials, Tensor] | None:
    """Return M and C with Φ = M(x) Cᵀ, or None where that form of the features does not pay."""
    width, dim = neurons.shape
    degree = max((k for k, gate in enumerate(gates) if gate), default=0)
    if not monomials_pay(degree=degree, dim=dim, width=width):
        return None
    monomials = Monomials(degree=degree, dim=dim, device=neurons.device)
    return monomials, monomials.expand(_activation(gates, width, dim), neurons)


def check_shapes(x: Tensor, y: Tensor, neurons: Tensor) -> None:
    """Refuse data and neurons that do not fit together."""
    shapes = tuple(x.shape), tuple(y.shape), tuple(neurons.shape)
    fit = x.ndim == 2 and y.shape == x.shape[:1] and neurons.shape[1:] == x.shape[1:]
    if not (fit and len(x) and len(neurons)):
        raise ValueError(f"x, y and neurons must have shapes (n, d), (n,), (m, d); got {shapes}")


def output_descent(
    x: Tensor, y: Tensor, neurons: Tensor, gates: Sequence[float]
) -> LeastSquaresDescent:
    """Solve gradient descent on the output weights for every number of steps at once.

    Memory beyond the data is a few m × m matrices, whatever the number of samples.
    """
    check_shapes(x, y, neurons)
    expansion = _in_monomials(neurons, gates)
    if expansion is None:
        design = partial(features, neurons=neurons, gates=gates)
        return LeastSquaresDescent(*_normal_equations(x, y, design, columns=len(neurons)))
    # With M the monomials of the inputs and QR the neurons' coefficients, Φ = M Rᵀ Qᵀ. The
    # weights never leave the span of Q, so the same descent runs there on the features M Rᵀ.
    monomials, by_neuron = expansion
    q, r = torch.linalg.qr(by_neuron)
    second_moments, moment = _normal_equations(x, y, monomials, columns=len(monomials))
    return _DescentInSpan(product(product(r, second_moments), r.T), r @ moment, basis=q)


def _normal_equations(
    x: Tensor, y: Tensor, design: Callable[[Tensor], Tensor], *, columns: int
) -> tuple[Tensor, Tensor]:
    """Return AᵀA / n and Aᵀy / n for A = design(x), without holding all of A."""
    squares, moment = x.new_zeros(columns, columns), x.new_zeros(columns)
    for rows in row_blocks(len(x), columns, x.device, at_least=_GRAM_ROWS):
        block = design(x[rows])
        squares += gram(block)
        moment += product(y[rows], block)
    return squares.div_(len(x)), moment.div_(len(x))


class _DescentInSpan(LeastSquaresDescent):
    """Descent whose equations are given in the coordinates of an orthonormal basis."""

    def __init__(self, gram: Tensor, moment: Tensor, *, basis: Tensor) -> None:
        super().__init__(gram, moment)
        self._basis = basis

    def weights(self, steps: float, *, step_size: float | None = None) -> Tensor:
        return self._basis @ super().weights(steps, step_size=step_size)


def train_output_layer(
    x: Tensor, y: Tensor, neurons: Tensor, gates: Sequence[float], *, steps: float = STEPS
) -> GatedNetwork:
    r"""Run stage 2: `steps` steps of size :math:`1 / \lambda_{\max}` from zero weights."""
    return GatedNetwork(neurons, gates, output_descent(x, y, neurons, gates).weights(steps))
