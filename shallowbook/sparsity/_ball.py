"""Sparsity on a whole ball, decided in exact arithmetic."""

import itertools
import math
import operator
from collections import Counter
from fractions import Fraction

import torch
from torch import Tensor

from shallowbook.core import resolve_device
from shallowbook.core._checks import check_number
from shallowbook.core._device import Device

_MAX_DISTINCT = 14
Matrix = list[list[int]]


def most_active_on_ball(neurons: Tensor, *, radius: float = 1.0) -> int:
    """Return exactly the most neurons that are positive together at a point of the ball.

    Parameters
    ----------
    neurons : Tensor, shape (m, d + 1)
        Rows :math:`(w_j, b_j)`. Copies are free, but each distinct row can double the time, and
        more than 14 are refused.

    Examples
    --------
    >>> most_active_on_ball(torch.tensor([[1.0, 0.0, 0.5], [0.0, 1.0, 0.5]]))
    2
    >>> most_active_on_ball(torch.tensor([[1.0, 0.0, 0.75], [0.0, 1.0, 0.75]]))
    1
    """
    check_number("radius", radius)
    if neurons.ndim != 2 or not neurons.isfinite().all():
        raise ValueError("neurons must be a matrix of finite numbers")
    copies = Counter(map(tuple, neurons.tolist()))
    rows, times = list(copies), list(copies.values())
    if len(rows) > _MAX_DISTINCT:
        raise ValueError(f"at most {_MAX_DISTINCT} distinct neurons are allowed; got {len(rows)}")
    whole = _whole_numbers(rows, Fraction(float(radius)))
    gram = [[sum(map(operator.mul, a[:-1], b[:-1])) for b in whole] for a in whole]
    biases = [row[-1] for row in whole]

    def can_fire(group: tuple[int, ...]) -> bool:
        return len(group) > neurons.shape[1] or not _blocked(
            [[gram[i][j] for j in group] for i in group], [biases[i] for i in group]
        )

    # Grow the groups that can be active together, one neuron at a time.
    most, groups = 0, {tuple[int, ...]()}
    while groups:
        most = max(most, *(sum(times[i] for i in group) for group in groups))
        larger = [(*g, j) for g in groups for j in range(g[-1] + 1 if g else 0, len(rows))]
        groups = {
            group
            for group in larger
            if groups.issuperset(itertools.combinations(group, len(group) - 1)) and can_fire(group)
        }
    return most


def _whole_numbers(rows: list[tuple[float, ...]], radius: Fraction) -> Matrix:
    """Restate the neurons for the unit ball, and scale them to integers, which beat fractions."""
    exact = [[*map(Fraction, row[:-1]), Fraction(row[-1]) / radius] for row in rows]
    common = math.lcm(*(entry.denominator for row in exact for entry in row))
    return [[int(common * entry) for entry in row] for row in exact]


def _blocked(gram: Matrix, biases: list[int]) -> bool:
    """Decide whether neurons never fire together on the unit ball, given that any fewer can.

    They never do just if some positive mix c of them has |Σ c w| ≤ Σ c b. With independent
    weights the best mix solves gram·c = b. Otherwise it is one with Σ c w = 0.
    """
    mix, determinant = _solve(gram, biases)
    if determinant == 0:
        head, last = _solve([row[:-1] for row in gram[:-1]], [-row[-1] for row in gram[:-1]])
        if last == 0:
            return False
        mix = [*head, last]
    return min(mix) >= 0 and sum(map(operator.mul, mix, biases)) >= determinant


def _solve(gram: Matrix, right: list[int]) -> tuple[list[int], int]:
    """Return a Gram system's solution times its determinant, and the determinant.

    This is Bareiss's elimination, in which every division is exact. A Gram matrix has a zero
    pivot just if it is singular; then there is no solution to return.
    """
    rows, determinant = [[*row, value] for row, value in zip(gram, right, strict=True)], 1
    for i in range(len(rows)):
        pivot, *rest = rows[i]
        if pivot == 0:
            return [], 0
        rows = [
            [(pivot * a - row[0] * b) // determinant for a, b in zip(row[1:], rest, strict=True)]
            for row in rows
        ]
        rows[i], determinant = rest, pivot
    return [row[0] for row in rows], determinant


def hamming_directions(*, device: Device = "cpu") -> Tensor:
    """Return 2,048 unit vectors in 16 dimensions, whose dot products are at most 1/2.

    They are the words of the extended Hamming code, with entries ±1/4. Any two differ in at
    least four places.
    """
    places = torch.arange(16, device="cpu")
    # A word has an even number of ones, in all and at the places that have any given bit set.
    # Each place flips some of these five parities, and doubling the table adds one place.
    parities = places.new_zeros(1)
    for place in range(16):
        parities = torch.cat([parities, parities ^ (16 + place)])
    code = ((parities == 0).nonzero() >> places) & 1
    return (1 - 2 * code).to(resolve_device(device), torch.float64) / 4
