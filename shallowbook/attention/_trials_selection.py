"""Trials of stage 1. Unless told otherwise, d = 12, e = (1, 1, 1), σ = 0.5, L = 4, m = 400."""

from collections.abc import Sequence

import torch
from torch import Tensor

from shallowbook.attention._selection import channel_statistics
from shallowbook.attention._task import DIM, ENERGIES, MAX_DEGREE, WIDTH, Row, draw_task
from shallowbook.attention._theory import ALPHA, oracle_threshold


def statistic_trial(
    *,
    n: int,
    energies: Sequence[float] = ENERGIES,
    alpha: float = ALPHA,
    generator: torch.Generator,
    device: torch.device,
) -> list[Row]:
    """Take one step. Each row has a ``degree``, its ``joint``, ``solo``, ``bias`` and ``kept``."""
    task = draw_task(n, generator, device, energies=energies)
    statistics = channel_statistics(task.x, task.y, task.neurons, max_degree=MAX_DEGREE)
    kept = statistics.select(alpha=alpha)
    columns = torch.stack([statistics.joint, statistics.solo, statistics.bias], dim=1).tolist()
    return [
        {"degree": k, "joint": joint, "solo": solo, "bias": bias, "kept": k in kept}
        for k, (joint, solo, bias) in enumerate(columns)
    ]


def selection_trial(
    *,
    n: int,
    dim: int = DIM,
    degree: int = 2,
    width: int = WIDTH,
    generator: torch.Generator,
    device: torch.device,
) -> Row:
    """Say whether each rule (``raw``, ``debiased``, ``test``) keeps just degrees 0 to `degree`."""
    energies = [1.0] * (degree + 1)
    task = draw_task(n, generator, device, dim=dim, energies=energies, width=width)
    statistics = channel_statistics(task.x, task.y, task.neurons, max_degree=MAX_DEGREE)

    def exact(scores: Tensor) -> bool:
        return (scores > oracle_threshold(energies)).nonzero().flatten().tolist() == task.degrees

    return {
        "raw": exact(statistics.joint),
        "debiased": exact(statistics.joint - statistics.bias),
        "test": statistics.select() == task.degrees,
    }
