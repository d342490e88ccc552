"""Trials on how the error falls with the number of samples."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Literal

import torch

from shallowbook.clusters._reduced import rotate
from shallowbook.clusters._setting import Features, Learner, Setting, make_model
from shallowbook.clusters._targets import TargetName, boolean_target, random_target
from shallowbook.core._checks import check_integer, check_number
from shallowbook.experiments._sweep import Row

_TEST_SIZE = 500
_GOAL = 0.1
# Above this n, errors vary less between runs and cost more, so the runs are fewer.
_FULL_RUNS_UP_TO = 256


def error_trial(
    *,
    n: int,
    dim: int,
    snr: float = 1.0,
    target: TargetName | Literal["random"],
    learner: Learner = "random-start",
    features: Features = "gaussian",
    shares: Sequence[int] = (1, 1, 1, 1, 1),
    width: int = 64,
    explicit: bool = False,
    generator: torch.Generator,
    device: torch.device,
) -> Row:
    """Train once on `n` samples, and return the ``error`` on 500 fresh ones.

    Parameters
    ----------
    dim, snr : int, float
        The number of features, and the signal-to-noise ratio of one.
    target : str
        A name that :func:`boolean_target` knows, or ``"random"`` for a random truth table.
    learner : {"random-start", "zero-start", "random-labels", "sign", "adam"}
        The first three train layerwise; the third takes its step from a random start with
        coin tosses for labels. ``"sign"`` predicts sign(ĝ·x), from the first half alone.
        ``"adam"`` trains 64 neurons for 100 steps at a rate of 0.003.
    features : {"gaussian", "flips", "unstructured"}
    shares : sequence of int
        The relative size of each latent's cluster.
    explicit : bool
        Whether to draw all `dim` features. Otherwise layerwise training under Gaussian noise
        draws only what the neurons read of them, which gives errors of the same law.
    """
    model = make_model(
        features, dim=dim, snr=snr, shares=shares, generator=generator, device=device
    )
    rule = (
        random_target(model.latents, generator=generator, device=device)
        if target == "random"
        else boolean_target(target)
    )
    setting = Setting(model, rule, learner, width, explicit)
    return {"error": float(setting.errors(n, runs=1, test_size=_TEST_SIZE, generator=generator))}


def sample_size_trial(
    *,
    dim: int,
    snr: float = 1.0,
    target: TargetName,
    learner: Learner = "random-start",
    features: Features = "gaussian",
    shares: Sequence[int] = (1, 1, 1, 1, 1),
    width: int = 64,
    repeats: int = 32,
    guess: float = 32,
    limit: int = 2**16,
    generator: torch.Generator,
    device: torch.device,
) -> Row:
    """Find the number of samples ``needed`` for a mean error of 0.1; infinite if above `limit`.

    The search doubles or halves n, from the power of two below `guess`, until two neighbours
    lie either side of 0.1, and then interpolates. Each mean is over `repeats` runs up to
    n = 256 and over fewer beyond, with 500·`repeats` fresh test points in all. The other
    arguments are those of :func:`error_trial`.
    """
    check_integer("repeats", repeats, minimum=1)
    check_integer("limit", limit, minimum=2)
    check_number("guess", guess)
    model = make_model(
        features, dim=dim, snr=snr, shares=shares, generator=generator, device=device
    )
    if learner != "adam" and not model.flips:
        model = rotate(model)  # once, since every run would
    setting = Setting(model, boolean_target(target), learner, width, explicit=False)

    def mean_error(n: int) -> float:
        runs = math.ceil(repeats * min(1, math.sqrt(_FULL_RUNS_UP_TO / n)))
        test_size = _TEST_SIZE * repeats // runs
        return float(setting.errors(n, runs=runs, test_size=test_size, generator=generator).mean())

    return {"needed": samples_needed(mean_error, guess=guess, limit=limit)}


def samples_needed(mean_error: Callable[[int], float], *, guess: float, limit: int) -> float:
    """Bracket an error of 0.1 between powers of two, and interpolate linearly in log n."""
    error = cache(mean_error)
    n = 2 ** int(math.log2(max(2, min(guess, limit))))
    while error(n) <= _GOAL:
        if n == 2:
            return 2.0
        n //= 2
    while 2 * n <= limit:
        if error(2 * n) <= _GOAL:
            return n * 2 ** ((error(n) - _GOAL) / (error(n) - error(2 * n)))
        n *= 2
    return math.inf
