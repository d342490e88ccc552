"""The whole network: its two stages in turn, and their joint refinement."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from shallowbook.core._checks import check_integer, check_number
from shallowbook.core._cholesky import solve_positive
from shallowbook.core._device import row_blocks
from shallowbook.hierarchical._basis import HermitePolynomial, Rows
from shallowbook.hierarchical._feature import FirstLayer, train_feature
from shallowbook.hierarchical._link import Link, train_link

_DAMPING = 1e-3
_STEP_LENGTHS = (1.0, 0.5, 0.25, 0.1, 0.0)


@dataclass(frozen=True)
class ThreeLayerNetwork:
    """A link applied to a polynomial feature. Call it on inputs."""

    feature: HermitePolynomial
    link: Link

    def __call__(self, x: Rows) -> Tensor:
        return self.link(self.feature(x))


def train_layerwise(
    first: tuple[Rows, Tensor],
    second: tuple[Rows, Tensor],
    layer: FirstLayer,
    link: Link,
    *,
    clip: float = 0.0,
) -> ThreeLayerNetwork:
    """Train the feature on the `first` inputs and labels, and then the link on the `second`.

    Both stages run to their limit. Stage 1 sees a share `clip` of the labels, at each end,
    pulled in to that quantile.
    """
    feature = layer.feature(train_feature(first[0], clipped(first[1], clip), layer))
    return ThreeLayerNetwork(feature, train_link(feature(second[0]), second[1], link))


def refine_jointly(
    network: ThreeLayerNetwork, x: Rows, y: Tensor, *, rounds: int = 6
) -> ThreeLayerNetwork:
    """Alternate a damped Gauss-Newton step on the feature with a new fit of the link."""
    check_integer("rounds", rounds, minimum=0)
    basis, coefficients, link = network.feature.basis, network.feature.coefficients, network.link
    values = network.feature(x)
    for _ in range(rounds):
        gram, moment, _ = basis.sums(x, link(values).neg_().add_(y), slopes=link.slope(values))
        gram.diagonal().add_(_DAMPING * gram.diagonal().mean())
        step = solve_positive(gram, moment)
        change = basis.evaluate(step, x)
        length = _best_length(link, values, change, y)
        coefficients = coefficients + length * step
        values.add_(change, alpha=length)
        del change  # the next round needs its room
        link = train_link(values, y, link)
    return ThreeLayerNetwork(HermitePolynomial(basis, coefficients), link)


def first_share(n: int) -> int:
    """Return how many of n samples go to stage 1, which has far more to learn than stage 2."""
    return 3 * n // 4


def check_clip(clip: float) -> None:
    check_number("clip", clip, allow_zero=True)
    if clip >= 0.5:
        raise ValueError(f"clip must be below 0.5; got {clip!r}")


def clipped(y: Tensor, clip: float) -> Tensor:
    """Pull the labels in to two quantiles, and give them back their mean and spread."""
    check_clip(clip)
    if not clip or y.min() == y.max():
        return y
    low, high = np.quantile(y.cpu().numpy(), [clip, 1 - clip])  # torch's has a size limit
    if low == high:
        raise ValueError(f"clip={clip} would make every label the same; lower it")
    inner = y.clamp(low, high)
    return (inner - inner.mean()) * (y.std() / inner.std()) + y.mean()


def _best_length(link: Link, values: Tensor, change: Tensor, y: Tensor) -> float:
    lengths = y.new_tensor(_STEP_LENGTHS)
    losses = torch.zeros_like(lengths)
    for rows in row_blocks(len(y), 8 * len(lengths), y.device):
        tried = torch.addr(values[rows], lengths, change[rows])
        losses += (link(tried.flatten()).view_as(tried) - y[rows]).square().sum(dim=1)
    return _STEP_LENGTHS[int(losses.argmin())]
