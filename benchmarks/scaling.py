"""Each regressor's fit beside its own fit of ten times the samples."""

from typing import Any

import torch
from torch import Tensor

from benchmarks.race import Accuracy, Contest
from shallowbook import ChannelAttentionRegressor, HierarchicalRegressor
from shallowbook.core import make_generator, normal, uniform_sphere

_DIM, _TEST = 12, 2000


def _attention(samples: int, device: torch.device) -> Contest:
    generator = make_generator(0, "attention-scaling")
    x = uniform_sphere(10 * samples + _TEST, _DIM, generator=generator)
    y = x[:, 0] + 4 * x[:, 1] * x[:, 2] + 0.1 * normal(len(x), generator=generator)
    return _tenfold(lambda: ChannelAttentionRegressor(random_state=0, device=device), x, y, samples)


def _hierarchical(samples: int, device: torch.device) -> Contest:
    x = normal(10 * samples + _TEST, _DIM, generator=make_generator(0, "hierarchical-scaling"))
    y = ((x[:, ::2] * x[:, 1::2]).mean(dim=1) * (_DIM / 2) ** 0.5).tanh()
    return _tenfold(lambda: HierarchicalRegressor(random_state=0, device=device), x, y, samples)


def _tenfold(regressor: Any, inputs: Tensor, labels: Tensor, samples: int) -> Contest:
    x, y = inputs.numpy(), labels.numpy()

    def compare(small: Any, large: Any) -> Accuracy:
        fits = {"R² of n": small, "of 10n": large}
        return {name: fit.score(x[-_TEST:], y[-_TEST:]) for name, fit in fits.items()}

    return Contest(
        lambda: regressor().fit(x[:samples], y[:samples]),
        lambda: regressor().fit(x[:-_TEST], y[:-_TEST]),
        compare,
    )


SCALINGS = {
    "attention-scaling": (40_000, _attention),
    "hierarchical-scaling": (40_000, _hierarchical),
}
