"""The learners that are compared, each tuned on a validation set.

A learner yields its outputs on the queries once for each of its candidate settings.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from shallowbook.clusters._adam import adam_path, default_start
from shallowbook.clusters._classifier import decode, encode
from shallowbook.clusters._grouping import cluster_features, signed_membership
from shallowbook.core import kernel_ridge_path

LAYERWISE_RIDGES = (1.0, 0.1, 0.01, 0.001)
_LOGISTIC_RIDGES = (10.0, 1.0, 0.1, 0.01, 0.001)
_KERNEL_RIDGES = (10.0, 1.0, 0.1, 0.01, 0.001)
_BANDWIDTHS = (0.25, 0.5, 1.0, 2.0, 4.0)
_LEARNING_RATES = (0.001, 0.003, 0.01)
_STOPS = (5, 10, 25, 50, 100)
_COMPONENTS = (5, 10)


@dataclass(frozen=True)
class Task:
    """Training data with class indices, and queries of which the first few are for validation."""

    x: Tensor
    labels: Tensor
    classes: int
    queries: Tensor
    answers: Tensor
    validation: int

    def tuned_error(self, candidates: Iterator[Tensor]) -> float:
        """Return the test error of the candidate that errs least on the validation queries."""
        wrong = torch.stack([decode(outputs) != self.answers for outputs in candidates]).double()
        best = wrong[:, : self.validation].sum(dim=1).argmin()
        return float(wrong[best, self.validation :].mean())


def adam(task: Task, generator: torch.Generator) -> Iterator[Tensor]:
    """Train the network by Adam, at each learning rate and stopping time."""
    for rate in _LEARNING_RATES:
        start = default_start(task.x, classes=task.classes, generator=generator)
        yield from adam_path(
            task.x, task.labels, task.queries, start, learning_rate=rate, stops=_STOPS
        )


def kernel_ridge(task: Task, generator: torch.Generator) -> Iterator[Tensor]:
    """Regress with a Gaussian kernel, at each bandwidth and ridge."""
    distances, to_queries = (torch.cdist(z, task.x).square() for z in (task.x, task.queries))
    y = encode(task.labels, task.classes)
    mean = y.mean(dim=0)
    for bandwidth in _BANDWIDTHS:
        scale = bandwidth * distances.mean()
        kernel, query_kernel = (-distances / scale).exp(), (-to_queries / scale).exp()
        paths = [
            kernel_ridge_path(kernel, column, query_kernel, ridges=_KERNEL_RIDGES)
            for column in (y - mean).reshape(len(y), -1).T
        ]
        yield from torch.stack(paths, dim=-1).squeeze(-1) + mean


def logistic(task: Task, generator: torch.Generator) -> Iterator[Tensor]:
    """Minimise the mean cross-entropy plus ridge·‖W‖²/2, at each ridge."""
    basis = torch.linalg.qr(task.x.T).Q  # the minimiser lies in the span of the samples
    # What is left is small, and the line search would wait for a GPU at every step.
    x, queries, labels = (t.cpu() for t in (task.x @ basis, task.queries @ basis, task.labels))
    weights = x.new_zeros(x.shape[1], task.classes, requires_grad=True)
    intercept = x.new_zeros(task.classes, requires_grad=True)

    def minimise(ridge: float) -> None:
        optimizer = torch.optim.LBFGS(
            [weights, intercept],
            max_iter=200,
            tolerance_grad=1e-4,
            history_size=10,
            line_search_fn="strong_wolfe",
        )

        def objective() -> Tensor:
            optimizer.zero_grad()
            loss = torch.nn.functional.cross_entropy(x @ weights + intercept, labels)
            loss = loss + ridge * weights.square().sum() / 2
            loss.backward()
            return loss.detach()

        optimizer.step(objective)

    for ridge in _LOGISTIC_RIDGES:
        minimise(ridge)
        yield (queries @ weights + intercept).detach().to(basis.device)


def pca_network(task: Task, generator: torch.Generator) -> Iterator[Tensor]:
    """Train by Adam on the leading principal components, for each number of them."""
    centred = task.x - task.x.mean(dim=0)
    scores = torch.linalg.eigh(centred @ centred.T).eigenvectors.flip(1)[:, : max(_COMPONENTS)]
    # An eigenvector's sign is arbitrary, and must not depend on the processor.
    directions = centred.T @ (scores * scores[0].sign())
    directions /= directions.norm(dim=0)
    for components in _COMPONENTS:
        yield from _network_on(task, directions[:, :components], generator)


def cluster_network(task: Task, generator: torch.Generator) -> Iterator[Tensor]:
    """Train by Adam on signed sums over clusters of features, for each number of clusters."""
    for clusters in _COMPONENTS:
        found = cluster_features(task.x, clusters=clusters, generator=generator)
        yield from _network_on(task, signed_membership(found, clusters), generator)


def _network_on(task: Task, directions: Tensor, generator: torch.Generator) -> list[Tensor]:
    x, queries = task.x @ directions, task.queries @ directions
    size = x.square().mean().sqrt()
    start = default_start(x, classes=task.classes, generator=generator)
    return adam_path(x / size, task.labels, queries / size, start, learning_rate=0.02, stops=_STOPS)


BASELINES: dict[str, Callable[[Task, torch.Generator], Iterator[Tensor]]] = {
    "adam": adam,
    "kernel": kernel_ridge,
    "pca": pca_network,
    "clusters": cluster_network,
    "logistic": logistic,
}
