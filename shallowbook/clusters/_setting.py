"""One synthetic problem and one learner, as the trials name them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import torch
from torch import Tensor

from shallowbook.clusters._adam import ADAM_WIDTH, Layers, adam_path, default_start
from shallowbook.clusters._algorithm import RIDGE, first_step
from shallowbook.clusters._model import scores_of, spread_biases, stacked_starts
from shallowbook.clusters._problem import (
    LatentModel,
    clustered_model,
    sample_runs,
    unstructured_model,
)
from shallowbook.clusters._readout import fit_readout
from shallowbook.clusters._reduced import reduced_step
from shallowbook.clusters._targets import Target
from shallowbook.core._checks import check_choice, check_integer
from shallowbook.core._device import row_blocks
from shallowbook.core._random import random_signs

Features = Literal["gaussian", "flips", "unstructured"]
Learner = Literal["zero-start", "random-start", "random-labels", "sign", "adam"]

# Layerwise runs draw their numbers a batch at a time, so its size must not depend on the device.
_BATCH_ENTRIES = 2**19


def make_model(
    features: Features,
    *,
    dim: int,
    snr: float,
    shares: Sequence[int],
    generator: torch.Generator,
    device: torch.device,
) -> LatentModel:
    """Divide `dim` features among clusters in proportion to `shares`."""
    check_choice("features", features, Features)
    if features == "unstructured":
        return unstructured_model(dim, latents=len(shares), device=device)
    if sum(shares) < 1 or dim % sum(shares):
        raise ValueError(f"dim must be a multiple of {sum(shares)}, the sum of shares; got {dim}")
    sizes = [dim // sum(shares) * share for share in shares]
    flips = features == "flips"
    return clustered_model(sizes, snr=snr, flips=flips, generator=generator, device=device)


@dataclass(frozen=True)
class Setting:
    """A problem and a learner. `explicit` draws every feature even where there is no need."""

    model: LatentModel
    target: Target
    learner: Learner
    width: int
    explicit: bool

    def __post_init__(self) -> None:
        check_choice("learner", self.learner, Learner)
        check_integer("width", self.width, minimum=1)

    def errors(self, n: int, *, runs: int, test_size: int, generator: torch.Generator) -> Tensor:
        """Train `runs` times on `n` fresh samples, and return each error on `test_size` more."""
        check_integer("n", n, minimum=2)
        if self.learner == "adam":
            train = self._adam_errors
            # Sixteen blocks at a time: a step has a fixed overhead, which more runs share.
            entries = (n + test_size) * max(self.model.dim, ADAM_WIDTH) // 16
            batches = [len(range(runs)[b]) for b in row_blocks(runs, entries, self.model.device)]
        else:
            train = self._layerwise_errors
            columns = self.width + (self.model.dim if self._draws_every_feature else 0)
            most = max(1, _BATCH_ENTRIES // ((n + test_size) * columns))
            batches = [min(most, runs - done) for done in range(0, runs, most)]
        return torch.cat([train(batch, n, test_size, generator) for batch in batches])

    @property
    def _draws_every_feature(self) -> bool:
        return self.explicit or self.model.flips

    def _adam_errors(self, runs: int, n: int, test_size: int, generator: torch.Generator) -> Tensor:
        def draw_run() -> tuple[Tensor, ...]:
            s, x = self.model.sample(n, generator=generator)
            s_test, x_test = self.model.sample(test_size, generator=generator)
            start = default_start(x, classes=2, generator=generator)
            return s, x.float(), s_test, x_test.float(), *start

        drawn = zip(*(draw_run() for _ in range(runs)), strict=True)
        s, x, s_test, x_test, *start = map(torch.stack, drawn)
        (logits,) = adam_path(x, (self.target(s) > 0).long(), x_test, Layers(*start))
        return error_rate(logits[..., 1] - logits[..., 0], self.target(s_test))

    def _layerwise_errors(
        self, runs: int, n: int, test_size: int, generator: torch.Generator
    ) -> Tensor:
        device, shape = self.model.device, (runs, 1, self.width)
        draw_scores = self._step(runs, n // 2, generator)
        s_test, test_scores = draw_scores(test_size)
        if self.learner == "sign":
            return error_rate(test_scores[..., 0], self.target(s_test))
        signs: Tensor | float = 1.0
        if self.learner == "zero-start":
            signs = random_signs(*shape, generator=generator, device=device)
        s, scores = draw_scores(n - n // 2)
        biases = spread_biases(runs * self.width, generator=generator, device=device).view(shape)
        readout = fit_readout(scores, self.target(s)[..., None], biases, ridge=RIDGE, signs=signs)
        return error_rate(readout(test_scores)[..., 0], self.target(s_test))

    def _step(
        self, runs: int, n: int, generator: torch.Generator
    ) -> Callable[[int], tuple[Tensor, Tensor]]:
        """Take each run's step. The function returned draws fresh latents and their scores."""
        model, device = self.model, self.model.device
        width = None if self.learner in ("zero-start", "sign") else self.width

        def label(s: Tensor) -> Tensor:
            if self.learner == "random-labels":
                return random_signs(runs, n, generator=generator, device=device)
            return self.target(s)

        if not self._draws_every_feature:
            law = reduced_step(model, label, n, runs=runs, width=width, generator=generator)
            return partial(law.sample, generator=generator)
        start = stacked_starts(runs, width, model.dim, generator=generator, device=device)
        s, x = sample_runs(model, runs, n, generator=generator)
        neurons = first_step(x, label(s), start)

        def draw_scores(size: int) -> tuple[Tensor, Tensor]:
            s, x = sample_runs(model, runs, size, generator=generator)
            return s, scores_of(x, neurons)

        return draw_scores


def error_rate(outputs: Tensor, y: Tensor) -> Tensor:
    """Return the share of outputs, along the last axis, whose sign is not the label's."""
    return ((outputs > 0) != (y > 0)).double().mean(dim=-1)
