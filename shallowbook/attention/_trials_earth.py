"""The trial on the Earth's magnetic field."""

import math

import torch

from shallowbook.attention._algorithm import select_and_train
from shallowbook.attention._earth import magnetic_field
from shallowbook.attention._model import flat_gates, train_output_layer
from shallowbook.attention._problem import noisy_sample
from shallowbook.attention._selection import channel_statistics
from shallowbook.attention._task import Row
from shallowbook.attention._theory import ALPHA
from shallowbook.core import uniform_sphere

_MAX_DEGREE = 16
_WIDTH = 600
# In three dimensions, random neurons leave bare patches that 300 steps do not always fill.
_STEPS = 10_000


def earth_trial(
    *,
    n: int,
    radius: float,
    noise: float = 0.1,
    reselect: bool = False,
    monopole: float = 0.0,
    generator: torch.Generator,
    device: torch.device,
) -> Row:
    """Learn the radial field from `n` simulated readings, with L = 16, m = 600 and T = 10,000.

    `noise` and `monopole`, a constant added to every reading, are in units of the field's root
    mean square. Returns the kept ``degrees``, the exact ``risk``, and stage 1's estimate of each
    degree's ``energies``; the last two are shares of the field's mean square.
    """
    field = magnetic_field(radius, device=device)
    power = float(field.energies().sum())
    x, y = noisy_sample(field, n, noise=noise * math.sqrt(power), generator=generator)
    y += monopole * math.sqrt(power)
    neurons = uniform_sphere(_WIDTH, 3, generator=generator, device=device)
    statistics = channel_statistics(x, y, neurons, max_degree=_MAX_DEGREE)
    network = select_and_train(
        x,
        y,
        neurons,
        lambda degrees: train_output_layer(x, y, neurons, flat_gates(degrees), steps=_STEPS),
        max_degree=_MAX_DEGREE,
        alpha=ALPHA,
        reselect=reselect,
        first_step=statistics,
    )
    return {
        "degrees": network.degrees,
        "risk": network.risk(field) / power,
        "energies": ((statistics.solo - statistics.bias) / power).tolist(),
    }
