"""Races of the shared mathematics."""

import numpy as np
import torch
from scipy.special import eval_gegenbauer
from torch import Tensor

from benchmarks.race import Accuracy, Contest, Race, require
from shallowbook.core import gegenbauer, make_generator
from shallowbook.core._random import uniform


def _gegenbauer(device: torch.device) -> Contest:
    degree, dim = 16, 12
    t = 2 * uniform(4_000_000, generator=make_generator(0, "gegenbauer")) - 1
    on_device, order = t.to(device), dim / 2 - 1

    def peer() -> np.ndarray:
        values = eval_gegenbauer(degree, order, t.numpy())  # an integer degree is its fast path
        values /= eval_gegenbauer(degree, order, 1.0)
        return values

    def compare(ours: Tensor, theirs: np.ndarray) -> Accuracy:
        difference = float(np.abs(ours.cpu().numpy() - theirs).max())
        require(difference < 1e-13, f"the values differ by {difference:.1e}")
        return {"largest difference": difference}

    return Contest(lambda: gegenbauer(on_device, degree=degree, dim=dim), peer, compare)


RACES = [Race("gegenbauer", "scipy.special.eval_gegenbauer", 7, _gegenbauer)]
