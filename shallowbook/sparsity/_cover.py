"""The cover in the chapter's chaining proof, as an algorithm."""

from dataclasses import dataclass

import torch
from torch import Tensor

from shallowbook.core._checks import check_integer, check_number
from shallowbook.core._linalg import gram

_SLACK = 1e-9  # a vector that was scaled to length one may be longer by rounding
_ROUNDS_PER_LOOK = 8  # a look at whether a level is done makes a GPU wait


@dataclass(frozen=True, eq=False)
class Cover:
    """Ever finer approximations of some neurons' pre-activations.

    Attributes
    ----------
    accuracies : Tensor, shape (levels,)
        Each is half of the one before.
    updates : Tensor, shape (levels, m)
        How many corrections each level made.
    estimates : Tensor, shape (levels, m, n)
        The pre-activations after each level, right to within its accuracy.
    """

    accuracies: Tensor
    updates: Tensor
    estimates: Tensor


def greedy_cover(x: Tensor, w: Tensor, *, levels: int, first: float = 0.5) -> Cover:
    """Approximate each row of `w` by a signed sum of inputs, always mending the largest error.

    Parameters
    ----------
    x : Tensor, shape (n, d)
    w : Tensor, shape (m, d)
        The rows of both have length at most one. A bias is one more coordinate.
    levels : int
        A level of accuracy δ may take up to 1/δ² corrections.
    first : float
        The accuracy of the first level.

    Examples
    --------
    >>> greedy_cover(torch.eye(2), torch.tensor([[0.8, 0.0]]), levels=3).updates.flatten().tolist()
    [1, 1, 0]
    """
    check_integer("levels", levels, minimum=1)
    check_number("first", first)
    for name, rows in [("x", x), ("w", w)]:
        if not (rows.norm(dim=1) <= 1 + max(_SLACK, 4 * torch.finfo(rows.dtype).eps)).all():
            raise ValueError(f"the rows of {name} must have length at most one")
    overlaps, truth = gram(x.T), w @ x.T
    accuracies = [first / 2**level for level in range(levels)]
    errors, estimates = truth.clone(), []
    updates = torch.zeros(levels, len(w), dtype=torch.int64, device=x.device)
    for level, accuracy in enumerate(accuracies):
        while (errors.abs() > accuracy).any():
            for _ in range(_ROUNDS_PER_LOOK):
                size, worst = errors.abs().max(dim=1, keepdim=True)
                wrong = size > accuracy
                moves = errors.gather(1, worst).sign_().mul_(wrong)
                errors.addcmul_(moves, overlaps[worst[:, 0]], value=-accuracy)
                updates[level] += wrong[:, 0]
        estimates.append(truth - errors)
    return Cover(x.new_tensor(accuracies), updates, torch.stack(estimates))
