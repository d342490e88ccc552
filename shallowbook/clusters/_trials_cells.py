"""Trials on the blood cells. Each run draws its own 287 test cells, and fits nothing on them."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from shallowbook.clusters._baselines import BASELINES, LAYERWISE_RIDGES, Task
from shallowbook.clusters._cells import blood_cells
from shallowbook.clusters._classifier import decode, fit_classifier
from shallowbook.core._checks import check_choice
from shallowbook.core._random import permutation
from shallowbook.experiments._sweep import Row

Shuffle = Literal["nothing", "extra-genes", "within-type", "labels"]

_CLASSES = 5
_SPARE_CELLS = 400  # the rest are for testing
_VALIDATION_SIZE = 100
_INTACT_GENES = 48


def cell_trial(
    *,
    sizes: Sequence[int],
    genes: int,
    shuffle: Shuffle = "nothing",
    generator: torch.Generator,
    device: torch.device,
) -> list[Row]:
    """Return the classifier's test ``accuracy`` on random `genes`, for each ``n`` in `sizes`.

    Before the cells are split, `shuffle` can permute each gene after the first 48 across all
    cells (``"extra-genes"``), each gene among the cells of one type (``"within-type"``), or
    the ``"labels"``.
    """
    check_choice("shuffle", shuffle, Shuffle)
    x, labels = _draw_cells(genes, generator)
    if shuffle == "extra-genes":
        x[:, _INTACT_GENES:] = _shuffle_columns(x[:, _INTACT_GENES:], generator)
    elif shuffle == "within-type":
        for kind in range(_CLASSES):
            x[labels == kind] = _shuffle_columns(x[labels == kind], generator)
    elif shuffle == "labels":
        labels = labels[permutation(len(labels), generator=generator)]

    x_test, answers = x[_SPARE_CELLS:].to(device), labels[_SPARE_CELLS:].to(device)
    rows = []
    for n in sizes:
        _check_range("each of sizes", n, 2, _SPARE_CELLS)
        network = fit_classifier(
            x[:n].numpy(), labels[:n].numpy(), classes=_CLASSES, generator=generator, device=device
        )
        accuracy = (decode(network(x_test)) == answers).double().mean()
        rows.append({"n": n, "accuracy": float(accuracy)})
    return rows


def cell_baseline_trial(*, n: int, generator: torch.Generator, device: torch.device) -> list[Row]:
    """Return each ``learner``'s test ``accuracy`` on all genes, tuned on 100 further cells."""
    _check_range("n", n, 12, _SPARE_CELLS - _VALIDATION_SIZE)
    x, labels = _draw_cells(None, generator)
    x = x - x[:n].mean(dim=0)
    x /= x[:n].square().mean().sqrt()
    held_out = slice(_SPARE_CELLS - _VALIDATION_SIZE, None)
    queries, answers = x[held_out].to(device), labels[held_out].to(device)
    task = Task(
        x[:n].to(device), labels[:n].to(device), _CLASSES, queries, answers, _VALIDATION_SIZE
    )

    def layerwise(ridge: float) -> Tensor:
        same_start = generator.clone_state()  # so that only the ridge is tuned
        return fit_classifier(
            x[:n].numpy(),
            labels[:n].numpy(),
            classes=_CLASSES,
            ridge=ridge,
            generator=same_start,
            device=device,
        )(queries)

    learners = {"layerwise": map(layerwise, LAYERWISE_RIDGES)}
    paths = learners | {name: learner(task, generator) for name, learner in BASELINES.items()}
    return [
        {"learner": name, "accuracy": 1 - task.tuned_error(path)} for name, path in paths.items()
    ]


def _draw_cells(genes: int | None, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """Return all cells in a random order, with random genes and class indices, on the CPU."""
    expression, types, names = blood_cells()
    if genes is not None:
        _check_range("genes", genes, 1, len(names))
    cells = permutation(len(types), generator=generator)
    columns = permutation(len(names), generator=generator)[:genes]
    labels = torch.from_numpy(np.unique(types, return_inverse=True)[1])
    drawn = expression.take(columns.numpy(), axis=1).take(cells.numpy(), axis=0)
    return torch.from_numpy(drawn), labels[cells]


def _shuffle_columns(x: Tensor, generator: torch.Generator) -> Tensor:
    seed = int(torch.randint(2**62, (), generator=generator, device="cpu"))
    return torch.from_numpy(np.random.default_rng(seed).permuted(x.numpy(), axis=0))


def _check_range(name: str, value: int, low: int, high: int) -> None:
    if value not in range(low, high + 1):
        raise ValueError(f"{name} must be an integer from {low} to {high}; got {value!r}")
