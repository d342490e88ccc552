"""A two-layer ReLU network that reads which literals are false."""

from dataclasses import dataclass

import torch
from torch import Tensor

from shallowbook.core._device import row_blocks
from shallowbook.core._linalg import product


@dataclass(frozen=True)
class HiddenLayer:
    """Units with `weights` of shape (m, 2d), which act on ``encode(x)``, and `biases`."""

    weights: Tensor
    biases: Tensor

    def preactivations(self, x: Tensor) -> Tensor:
        """Return b + w·z for each input and unit, with shape (n, m)."""
        # z is affine in x, which has half as many entries.
        offsets = self.biases + self.weights.sum(dim=1) / 2
        return product(x.to(self.weights.dtype), self.slopes().T).add_(offsets)

    def __call__(self, x: Tensor) -> Tensor:
        return self.preactivations(x).relu_()

    def slopes(self) -> Tensor:
        """Return each unit's weights on x itself, with shape (m, d).

        A unit that counts the false literals of a term has slopes proportional to that term.
        """
        when_false, when_true = self.weights.chunk(2, dim=1)
        return (when_true - when_false) / 2


@dataclass(frozen=True)
class Network:
    """A hidden layer, its m `output` weights, and the output's `offset`."""

    hidden: HiddenLayer
    output: Tensor
    offset: float

    def __call__(self, x: Tensor) -> Tensor:
        blocks = row_blocks(len(x), len(self.output), x.device, at_least=256)
        return torch.cat([self.hidden(x[rows]) @ self.output for rows in blocks]) + self.offset

    def error(self, x: Tensor, y: Tensor) -> float:
        """Return the share of the labels `y` that the output's sign gets wrong."""
        return error_rate(self(x), y)


def error_rate(scores: Tensor, y: Tensor) -> float:
    """Return the share of wrong signs. A score of zero answers -1."""
    return float(((scores > 0) != (y > 0)).double().mean())


def check_sample(x: Tensor, y: Tensor) -> None:
    """Refuse anything but a matrix of signs with one sign for each row."""
    if x.ndim != 2 or y.shape != x.shape[:1] or x.numel() == 0:
        shapes = f"{tuple(x.shape)} and {tuple(y.shape)}"
        raise ValueError(f"x and y must have shapes (n, d) and (n,), with n, d > 0; got {shapes}")
    for name, values in {"x": x, "y": y}.items():
        if not (values.is_floating_point() and bool((values.abs() == 1).all())):
            raise ValueError(f"{name} must hold only the floating-point numbers -1 and +1")
