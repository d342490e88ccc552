"""Trials of the cover, of sparsity on the ball, and of the caps."""

import math

import torch

from shallowbook.core import uniform_sphere
from shallowbook.core._random import permutation, random_signs, uniform
from shallowbook.experiments._sweep import Row
from shallowbook.sparsity._ball import hamming_directions, most_active_on_ball
from shallowbook.sparsity._certificate import certified_value
from shallowbook.sparsity._cover import greedy_cover
from shallowbook.sparsity._networks import SparseClass, lift
from shallowbook.sparsity._witnesses import affine_witness

_CAP_BIAS = 7 / 8
_PROBES = 20


def cover_trial(
    *,
    n: int,
    dim: int,
    support: int,
    levels: int,
    neurons: int = 10,
    generator: torch.Generator,
    device: torch.device,
) -> list[Row]:
    """Cover random neurons that are active on `support` of `n` random unit vectors.

    A row is one ``neuron`` at one ``level``. It has the ``spent`` part of the budget, that of a
    level that starts ``afresh``, the largest ``error`` over twice the accuracy, and the inputs
    that are wrongly active, ``shifted`` and ``unshifted``.
    """
    x = uniform_sphere(n, dim, generator=generator, device=device)
    w = uniform_sphere(neurons, dim, generator=generator, device=device)
    biases = (w @ x.T).topk(support + 1, dim=1).values[:, -2:].mean(dim=1)
    # The proof's lifting, for W = R = 1 and one B that serves all of these neurons.
    bound = float(biases.abs().max())
    stretch = x.new_tensor([1.0] * dim + [math.sqrt(bound)])
    x = lift(x) * stretch / math.sqrt(1 + bound)
    w = torch.cat([w, biases[:, None]], dim=1) / stretch / math.sqrt(1 + bound)

    cover, truth = greedy_cover(x, w, levels=levels), (w @ x.T).relu()
    accuracies = cover.accuracies[:, None]
    shifted = (cover.estimates - accuracies[..., None]).relu()
    columns = {
        "spent": cover.updates * accuracies**2,
        "error": (truth - shifted).abs().amax(dim=-1) / (2 * accuracies),
        "shifted": ((shifted > 0) & (truth == 0)).sum(dim=-1),
        "unshifted": ((cover.estimates > 0) & (truth == 0)).sum(dim=-1),
        "afresh": torch.stack(
            [
                greedy_cover(x, w, levels=1, first=accuracy).updates[0] * accuracy**2
                for accuracy in cover.accuracies.tolist()
            ]
        ),
    }
    tables = {name: column.tolist() for name, column in columns.items()}
    return [
        {"level": level + 1, "neuron": j, **{name: v[level][j] for name, v in tables.items()}}
        for level in range(levels)
        for j in range(neurons)
    ]


def ball_trial(
    *, width: int, dim: int, bias: float, generator: torch.Generator, device: torch.device
) -> Row:
    """Count the most active of some random neurons: ``exact`` on the ball, and ``probed``.

    Their weights have length one, and their biases are uniform between `bias`/2 and `bias`.
    """
    w = uniform_sphere(width, dim, generator=generator, device=device)
    shares = uniform(width, generator=generator, device=device)
    biases = bias * (1 + shares) / 2
    probes = uniform_sphere(_PROBES, dim, generator=generator, device=device)
    return {
        "exact": most_active_on_ball(torch.cat([w, biases[:, None]], dim=1)),
        "probed": (probes @ w.T > biases).sum(dim=1).max(),
    }


def packing_trial(*, caps: int, dim: int, generator: torch.Generator, device: torch.device) -> Row:
    """Say whether random sign vectors are ``separated``: no cosine is above 1/2."""
    words = random_signs(caps, dim, generator=generator, device=device)
    return {"separated": (words @ words.T).triu(diagonal=1).max() <= dim / 2}


def cap_trial(
    *, n: int, caps: int, draws: int = 16, generator: torch.Generator, device: torch.device
) -> Row:
    """Draw inputs from some of the Hamming directions, and fit signs with κ = 1.

    ``caps_value`` has a neuron with bias 7/8 on each direction, and ``linear_value`` is the best
    linear function. Both networks are sparse on the whole ball. Both values are times √n.
    """
    chosen = permutation(2048, generator=generator)[:caps]
    centres = hamming_directions(device=device)[chosen]
    visited = torch.randint(caps, (draws, n), generator=generator, device="cpu").to(device)
    signs = random_signs(draws, n, generator=generator, device=device)
    # Visits to one centre act as a single input that carries the sum of their signs.
    sums = centres.new_zeros(draws, caps).scatter_add_(1, visited, signs)
    neurons = torch.nn.functional.pad(centres, (0, 1), value=_CAP_BIAS)
    biased = SparseClass(width=caps, active=1, bias_bound=_CAP_BIAS)
    unbiased = SparseClass(width=caps, active=1)
    values = {
        "caps_value": certified_value(centres, sums, neurons, biased),
        "linear_value": certified_value(
            centres, sums, affine_witness(centres, sums, unbiased), unbiased
        ),
    }
    return {name: value.mean() * caps / math.sqrt(n) for name, value in values.items()}


def vote_trial(
    *,
    n: int,
    caps: int,
    edge: float,
    height: float,
    generator: torch.Generator,
    device: torch.device,
) -> Row:
    """Let each cap's labels vote, and give the ``excess`` risk over the true signs."""
    hidden = random_signs(caps, generator=generator, device=device)
    visited = torch.randint(caps, (n,), generator=generator, device="cpu").to(device)
    chance = uniform(n, generator=generator, device=device)
    labels = hidden[visited].where(chance < (1 + edge) / 2, -hidden[visited])
    coins = random_signs(caps, generator=generator, device=device) / 2  # they only break ties
    votes = coins.index_add(0, visited, labels).sign()
    return {"excess": height * edge * (1 - (votes * hidden).mean()) / 2}
