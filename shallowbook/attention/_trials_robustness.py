"""Trials that reuse a trained network, or break one of its hypotheses."""

import math
from typing import Literal

import torch
from torch.nn.functional import normalize

from shallowbook.attention._algorithm import train_two_stage
from shallowbook.attention._model import GatedNetwork, flat_gates, train_output_layer
from shallowbook.attention._selection import channel_statistics
from shallowbook.attention._task import (
    DIM,
    ENERGIES,
    MAX_DEGREE,
    NOISE,
    TEST_POINTS,
    Row,
    draw_task,
    least_test_risk,
)
from shallowbook.attention._theory import kept_rank
from shallowbook.core import normal, uniform_sphere
from shallowbook.core._checks import check_choice

Case = Literal["clean", "gap", "jitter", "jitter-renormalised", "shift"]

_JITTER = 0.3
_SHIFT = 0.5


def pruning_trial(*, n: int, generator: torch.Generator, device: torch.device) -> Row:
    """Keep the r neurons of largest weight, and refit them to the network's own outputs.

    Returns the risk of the ``full`` network, the ``pruned`` one, the same neurons with their
    old weights (``no_refit``), and ``half`` as many neurons after refitting.
    """
    target, x, y, neurons, degrees = draw_task(n, generator, device)
    gates, rank = flat_gates(degrees), kept_rank(degrees, dim=DIM)
    full = train_output_layer(x, y, neurons, gates)
    largest, outputs = full.weights.abs().argsort(descending=True)[:rank], full(x)
    # The factor undoes the change in m^(-1/2), so that each neuron contributes what it did.
    old_weights = full.weights[largest] * math.sqrt(rank / len(neurons))
    networks = {
        "full": full,
        "pruned": train_output_layer(x, outputs, neurons[largest], gates, steps=math.inf),
        "no_refit": GatedNetwork(neurons[largest], gates, old_weights),
        "half": train_output_layer(
            x, outputs, neurons[largest[: rank // 2]], gates, steps=math.inf
        ),
    }
    return {name: network.risk(target) for name, network in networks.items()}


def transfer_trial(
    *, n: int, source_n: int, generator: torch.Generator, device: torch.device
) -> Row:
    """Learn a target with e = (1, 1, 0.1) and σ = 0.1, with degrees found in three ways.

    Returns the risk with the task's ``own`` selection, and with that of another task that has
    `source_n` samples and degree two (``same_degree``) or one (``lower_degree``).
    """
    task = draw_task(n, generator, device, energies=(1.0, 1.0, 0.1), noise=0.1)
    sources = {
        "own": task,
        "same_degree": draw_task(source_n, generator, device),
        "lower_degree": draw_task(source_n, generator, device, energies=(1.0, 1.0)),
    }
    risks = {}
    for name, source in sources.items():
        kept = channel_statistics(source.x, source.y, task.neurons, max_degree=MAX_DEGREE).select()
        network = train_output_layer(task.x, task.y, task.neurons, flat_gates(kept))
        risks[name] = network.risk(task.target)
    return risks


def failure_trial(*, n: int, case: Case, generator: torch.Generator, device: torch.device) -> Row:
    """Run both stages with one hypothesis changed, in training and at test alike.

    ``gap`` has no degree 1. ``jitter`` shows the learner inputs moved off the sphere by noise of
    length about 0.3, which ``jitter-renormalised`` scales back onto it. ``shift`` adds 0.5 to one
    coordinate of a Gaussian before normalising it.

    Returns whether the selection is ``exact``, and the test risk with the selected degrees
    (``risk``), the true ones (``true_degrees``), and as many of the lowest ones (``counted``).
    """
    check_choice("case", case, Case)
    energies = (1.0, 0.0, 1.0) if case == "gap" else ENERGIES
    target, _, _, neurons, degrees = draw_task(0, generator, device, energies=energies)
    total = n + TEST_POINTS
    clean = seen = uniform_sphere(total, DIM, generator=generator, device=device)
    gaussian = normal(total, DIM, generator=generator, device=device)
    if case == "shift":
        gaussian[:, 0] += _SHIFT
        clean = seen = normalize(gaussian)
    elif case.startswith("jitter"):
        seen = clean + _JITTER * gaussian / math.sqrt(DIM)
        seen = seen if case == "jitter" else normalize(seen)
    truth = target(clean)
    x, y = seen[:n], truth[:n] + NOISE * normal(n, generator=generator, device=device)
    selected = train_two_stage(x, y, neurons, max_degree=MAX_DEGREE)

    def risk(kept: list[int]) -> float:
        same = kept == selected.degrees
        network = selected if same else train_output_layer(x, y, neurons, flat_gates(kept))
        return least_test_risk(network(seen[n:]), truth[n:])

    return {
        "exact": selected.degrees == degrees,
        "risk": risk(selected.degrees),
        "true_degrees": risk(degrees),
        "counted": risk(list(range(len(selected.degrees)))),
    }
