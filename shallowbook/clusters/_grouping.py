"""Finding clusters of features without labels."""

from typing import NamedTuple

import torch
from torch import Tensor

from shallowbook.core._checks import check_integer
from shallowbook.core._linalg import product
from shallowbook.core._random import uniform

_RESTARTS = 5
_MOST_ROUNDS = 30


class FeatureClusters(NamedTuple):
    """Each feature's `cluster`, and its `correlation`, of either sign, with the cluster's mean."""

    cluster: Tensor
    correlation: Tensor


def cluster_features(x: Tensor, *, clusters: int, generator: torch.Generator) -> FeatureClusters:
    """Group the columns of `x` by k-means, counting a column and its negative as alike.

    The best of five starts is kept. A constant column has correlation zero, in cluster 0.
    """
    check_integer("clusters", clusters, minimum=1)
    if x.ndim != 2 or not x.isfinite().all():
        raise ValueError("x must be a matrix of finite numbers")
    varies = (x != x[:1]).any(dim=0)
    if clusters > (count := int(varies.sum())):
        raise ValueError(f"clusters must be at most the {count} varying columns; got {clusters}")
    features = _unit(((x - x.mean(dim=0)) * varies).T)
    correlations = _settle(features, _seeds(features, clusters, generator))
    # Rounded, so that equally good attempts are ranked alike on every processor.
    best = correlations[correlations.abs().amax(dim=1).sum(dim=1).round(decimals=6).argmax()]
    cluster = best.abs().argmax(dim=0)
    return FeatureClusters(cluster, best.gather(0, cluster[None])[0])


def signed_membership(found: FeatureClusters, clusters: int) -> Tensor:
    """Return the matrix, of shape (features, clusters), that takes signed sums over clusters."""
    return torch.nn.functional.one_hot(found.cluster, clusters) * found.correlation.sign()[:, None]


def _seeds(features: Tensor, clusters: int, generator: torch.Generator) -> Tensor:
    """Draw each start's centres, favouring features that earlier ones explain least (k-means++)."""
    unexplained, chosen = features.square().sum(dim=1).expand(_RESTARTS, -1), []
    for levels in uniform(_RESTARTS, clusters, generator=generator, device=features.device).T:
        totals = unexplained.cumsum(dim=1)
        chosen.append(features[torch.searchsorted(totals, levels[:, None] * totals[:, -1:])[:, 0]])
        unexplained = unexplained.minimum(1 - product(chosen[-1], features.T).square()).clamp(min=0)
    return torch.stack(chosen, dim=1)


def _settle(features: Tensor, centres: Tensor) -> Tensor:
    """Run all the starts at once, and return correlations of shape (starts, clusters, features)."""
    shape, centres = (*centres.shape[:2], len(features)), centres.flatten(end_dim=1)
    for _ in range(_MOST_ROUNDS):
        correlations = product(centres, features.T).view(shape)
        strength = correlations.abs()
        membership = strength.eq_(strength.amax(dim=1, keepdim=True)).mul_(correlations).sign_()
        previous, centres = centres, _unit(product(membership.flatten(end_dim=1), features))
        # Further rounds change nothing, and cost a GPU less than waiting for this answer.
        if centres.is_cpu and torch.equal(previous, centres):
            break
    return correlations


def _unit(rows: Tensor) -> Tensor:
    lengths = rows.norm(dim=1, keepdim=True)
    return rows / torch.where(lengths > 0, lengths, 1.0)
