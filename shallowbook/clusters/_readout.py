"""The second stage, which sees an input only through its scores w_j·x.

Leading axes, if any, count independent runs.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from shallowbook.core._checks import check_number
from shallowbook.core._device import row_blocks
from shallowbook.core._linalg import product


@dataclass(frozen=True)
class Readout:
    """The function intercept + Σ a_j relu(slope_j · score_j + b_j), with one a for each output."""

    slopes: Tensor  # (1, width)
    biases: Tensor  # (1, width)
    weights: Tensor  # (width, outputs)
    intercept: Tensor  # (1, outputs)

    def __call__(self, scores: Tensor) -> Tensor:
        return product(_hidden(scores, self.slopes, self.biases), self.weights) + self.intercept


def fit_readout(
    scores: Tensor, y: Tensor, biases: Tensor, *, ridge: float, signs: Tensor | float = 1.0
) -> Readout:
    """Scale each score to mean square one, and regress `y`, of shape (n, outputs), on the ReLUs.

    `scores` has one column a neuron, or a single column that they all read, each with its sign.
    """
    check_number("ridge", ridge)
    n, width = scores.shape[-2], biases.shape[-1]
    size = scores.square().mean(dim=-2, keepdim=True).sqrt()
    # A neuron that no sample opened is zero, and stays so.
    slopes = signs / torch.where(size > 0, size, 1.0)

    label_mean = y.mean(dim=-2, keepdim=True)
    gram = biases.new_zeros(*biases.shape[:-2], width, width)
    moment = biases.new_zeros(*biases.shape[:-2], width, y.shape[-1])
    mean = torch.zeros_like(biases)
    for rows in row_blocks(n, width, scores.device, at_least=width):
        hidden = _hidden(scores[..., rows, :], slopes, biases)
        gram.add_(product(hidden.mT, hidden), alpha=1 / n)
        moment.add_(product(hidden.mT, y[..., rows, :] - label_mean), alpha=1 / n)
        mean.add_(hidden.sum(dim=-2, keepdim=True), alpha=1 / n)
    gram.addcmul_(mean.mT, mean, value=-1)
    gram.diagonal(dim1=-2, dim2=-1).add_(ridge)
    factor, failed = torch.linalg.cholesky_ex(gram)
    if failed.any():
        raise ValueError(f"ridge={ridge!r} is too small to determine the output weights; raise it")
    weights = torch.cholesky_solve(moment, factor)
    return Readout(slopes, biases, weights, label_mean - mean @ weights)


def _hidden(scores: Tensor, slopes: Tensor, biases: Tensor) -> Tensor:
    return (scores * slopes).add_(biases).relu_()
