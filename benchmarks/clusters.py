"""Races of the chapter on clustered features: 32 runs on s₁s₂, as one point of a search for n*."""

import math
import warnings

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from torch import Tensor

from benchmarks.race import Accuracy, Contest, Race, require
from shallowbook.clusters import boolean_target, clustered_model
from shallowbook.clusters._adam import ADAM_WIDTH, Layers, adam_path, default_start
from shallowbook.clusters._algorithm import first_step, fit_output
from shallowbook.clusters._model import random_start, spread_biases
from shallowbook.clusters._problem import sample_runs
from shallowbook.clusters._setting import Setting, error_rate
from shallowbook.core import make_generator

_RUNS, _SAMPLES, _TEST_SIZE, _WIDTH = 32, 128, 500, 64
_PARITY = boolean_target("parity2")


def _sweep(device: torch.device) -> Contest:
    """Both sides draw their own data: not drawing the features is the shortcut."""
    dim, half = 20_480, _SAMPLES // 2
    # At the critical SNR the error is far from both 0 and 1/2, so agreement means something.
    model = clustered_model(
        [dim // 5] * 5, snr=math.sqrt(80 / dim), generator=make_generator(0), device=device
    )

    def ours() -> Tensor:
        setting = Setting(model, _PARITY, "random-start", _WIDTH, explicit=False)
        generator = make_generator(0, "reduced")
        return setting.errors(_SAMPLES, runs=_RUNS, test_size=_TEST_SIZE, generator=generator)

    def explicit_run(generator: torch.Generator) -> Tensor:
        start = random_start(_WIDTH, dim, generator=generator, device=device)
        s, x = model.sample(half, generator=generator)
        neurons = first_step(x, _PARITY(s), start)
        s, x = model.sample(half, generator=generator)
        biases = spread_biases(_WIDTH, generator=generator, device=device)
        network = fit_output(x, _PARITY(s), neurons, biases)
        # In parts, because memory for all the test inputs at once is slow to allocate.
        parts = (model.sample(_TEST_SIZE // 10, generator=generator) for _ in range(10))
        return torch.stack([error_rate(network(x), _PARITY(s)) for s, x in parts]).mean()

    def peer() -> Tensor:
        generator = make_generator(0, "explicit")
        return torch.stack([explicit_run(generator) for _ in range(_RUNS)])

    def compare(reduced: Tensor, explicit: Tensor) -> Accuracy:
        standard_error = math.sqrt((reduced.var() + explicit.var()) / _RUNS)
        gap = abs(float(reduced.mean() - explicit.mean())) / standard_error
        require(gap < 4, f"the mean errors differ by {gap:.1f} standard errors")
        return {
            "our error": float(reduced.mean()),
            "peer's error": float(explicit.mean()),
            "gap in standard errors": gap,
        }

    return Contest(ours, peer, compare)


def _adam(device: torch.device) -> Contest:
    """Both sides take 100 full-batch steps in float32, on the same data, from their own starts."""
    model = clustered_model([16] * 5, snr=1, generator=make_generator(0))
    s, x = sample_runs(model, _RUNS, _SAMPLES + _TEST_SIZE, generator=make_generator(0, "adam"))
    x, labels = x.float(), (_PARITY(s) > 0).long()
    x_there, labels_there = x.to(device), labels.to(device)
    train, test = slice(_SAMPLES), slice(_SAMPLES, None)

    def ours() -> np.ndarray:
        generator = make_generator(0, "starts")
        starts = [default_start(x_there, classes=2, generator=generator) for _ in range(_RUNS)]
        start = Layers(*map(torch.stack, zip(*starts, strict=True)))
        (logits,) = adam_path(x_there[:, train], labels_there[:, train], x_there[:, test], start)
        return logits.argmax(dim=-1).cpu().numpy()

    def one_run(run: int) -> np.ndarray:
        network = MLPClassifier(
            (ADAM_WIDTH,),
            alpha=0,
            batch_size=_SAMPLES,
            learning_rate_init=0.003,
            max_iter=100,
            n_iter_no_change=100,
            shuffle=False,
            random_state=run,
        )
        network.fit(x[run, train].numpy(), labels[run, train].numpy())
        return np.asarray(network.predict(x[run, test].numpy()))

    def peer() -> np.ndarray:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return np.stack([one_run(run) for run in range(_RUNS)])

    def compare(our_labels: np.ndarray, peer_labels: np.ndarray) -> Accuracy:
        our_error, peer_error = (
            float(np.mean(predicted != labels[:, test].numpy()))
            for predicted in (our_labels, peer_labels)
        )
        message = f"our error is {our_error:.3f}, and the peer's {peer_error:.3f}"
        require(abs(our_error - peer_error) < 0.02, message)
        return {"our error": our_error, "peer's error": peer_error}

    return Contest(ours, peer, compare)


RACES = [
    Race("clusters-sweep", "a plain loop over explicit features", 100, _sweep),
    Race("clusters-adam", "scikit-learn's MLPClassifier", 4, _adam),
]
