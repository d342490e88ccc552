"""The class of networks, and the one way in which their neurons are stored.

A neuron :math:`relu(w·x - b)` is the row :math:`(w, b)`. Its output weight is ±1 and is not
stored: against given signs, each neuron takes the better one.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from shallowbook.core._checks import check_integer, check_number
from shallowbook.core._linalg import product


@dataclass(frozen=True, kw_only=True)
class SparseClass:
    r"""The networks :math:`\sum_j \pm relu(w_j \cdot x - b_j)` with few active neurons.

    Attributes
    ----------
    width : int
        The number of neurons, :math:`m`.
    active : int
        At most this many, κ, are strictly positive at any one input.
    weight_bound, bias_bound : float
        :math:`\|w_j\| \le W` and :math:`|b_j| \le B`.
    """

    width: int
    active: int
    weight_bound: float = 1.0
    bias_bound: float = 0.0

    def __post_init__(self) -> None:
        check_integer("width", self.width, minimum=1)
        check_integer("active", self.active, minimum=1)
        check_number("weight_bound", self.weight_bound, allow_zero=True)
        check_number("bias_bound", self.bias_bound, allow_zero=True)
        if self.active > self.width:
            raise ValueError(f"active must be at most width, {self.width}; got {self.active}")
        # NumPy's narrow types would overflow in products, and Fraction refuses some of them.
        for name in ("width", "active"):
            object.__setattr__(self, name, int(getattr(self, name)))
        for name in ("weight_bound", "bias_bound"):
            object.__setattr__(self, name, float(getattr(self, name)))


def lift(x: Tensor) -> Tensor:
    """Append -1 to each input, so that its dot product with a neuron is the pre-activation."""
    return torch.nn.functional.pad(x, (0, 1), value=-1.0)


def dots(rows: Tensor, points: Tensor) -> Tensor:
    """Return ``rows @ points.T``, as one matrix product whatever the leading dimensions."""
    return product(rows.flatten(end_dim=-2), points.T).reshape(*rows.shape[:-1], len(points))


def earnings(outputs: Tensor, signs: Tensor) -> Tensor:
    """Return each neuron's absolute sum against the signs, from outputs of shape (..., m, n)."""
    return (signs[..., None, :] @ outputs.mT)[..., 0, :].abs()


def lengths(rows: Tensor) -> Tensor:
    """Return the length of each row, also where its square would overflow or vanish."""
    largest = rows.abs().amax(dim=-1, keepdim=True)
    return (rows / largest.where(largest > 0, 1)).norm(dim=-1) * largest[..., 0]


def directions(rows: Tensor) -> Tensor:
    """Scale each row to length one, and leave zero rows as they are."""
    largest = rows.abs().amax(dim=-1, keepdim=True)
    scaled = rows / largest.where(largest > 0, 1)  # a subnormal length has too few digits
    return scaled / scaled.norm(dim=-1, keepdim=True).clamp(min=1)
