"""Penalised logistic regression with any kernel, by L-BFGS in the kernel's own geometry.

A library's solver would need explicit features, and for a kernel those cost a Cholesky factor.
Here a function is a pair of rows: its coefficients c, and its values Kc at the training points.
The inner product of two functions is c·Kc', so an iteration needs one product with K.
Only the test for stopping, once for each such product, waits for a GPU.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence

from torch import Tensor
from torch.nn.functional import softplus

from shallowbook.core._loops import View, as_tensor, library, sigmoid, view

_MEMORY = 20
_LINE_STEPS = 4

# A move, the change that it made in the gradient, and their inner product.
Step = tuple[View, View, View]


def logistic_path(
    times_kernel: Callable[[Tensor], Tensor],
    y: Tensor,
    *,
    ridges: Sequence[float],
    tolerance: float = 0.05,
    max_iterations: int = 60,
) -> Iterator[Tensor]:
    """Yield, for each ridge λ in turn, the c that minimises mean loss + (λ/2) c·Kc.

    Each fit starts from the last. It ends when the duality gap, which bounds the objective's
    excess over its minimum, is at most `tolerance` times the objective, or after
    `max_iterations`.
    """
    point, labels = view(y.new_zeros(2, len(y))), view(y)
    xp = library(point)

    def gradient_at(point: View, ridge: float) -> View:
        coefficients = ridge * point[0] - labels * sigmoid(-labels * point[1]) / len(y)
        return xp.stack([coefficients, view(times_kernel(as_tensor(coefficients)))])

    for ridge in ridges:
        history: deque[Step] = deque(maxlen=_MEMORY)
        gradient = gradient_at(point, ridge)
        for _ in range(max_iterations):
            loss = view(softplus(as_tensor(-labels * point[1]))).mean()
            objective = loss + ridge * _inner(point, point) / 2
            converged = _inner(gradient, gradient) / (2 * ridge) <= tolerance * objective
            stalled = history[-1][2] <= 0 if history else False  # only rounding is left
            if converged | stalled:
                break
            direction = _direction(gradient, history)
            move = _line_search(point, direction, labels, ridge) * direction
            point = point + move
            previous, gradient = gradient, gradient_at(point, ridge)
            change = gradient - previous
            history.append((move, change, _inner(move, change)))
        yield as_tensor(point[0])


def _inner(first: View, second: View) -> View:
    return first[0] @ second[1]


def _direction(gradient: View, history: deque[Step]) -> View:
    """Apply the two-loop recursion to minus the gradient."""
    direction, shares = -gradient, []
    for move, change, curvature in reversed(history):
        shares.append(_inner(move, direction) / curvature)
        direction -= shares[-1] * change
    if history:
        _, change, curvature = history[-1]
        direction *= curvature / _inner(change, change)
    for (move, change, curvature), share in zip(history, reversed(shares), strict=True):
        direction += (share - _inner(change, direction) / curvature) * move
    return direction


def _line_search(point: View, direction: View, y: View, ridge: float) -> View:
    """Take a few Newton steps along the line, bisecting if one would leave the known bracket."""
    xp = library(y)
    start, along = y * point[1], y * direction[1]
    tilt, bend = ridge * _inner(point, direction), ridge * _inner(direction, direction)
    length = low = xp.zeros_like(tilt)
    high = xp.full_like(tilt, math.inf)
    for _ in range(_LINE_STEPS):
        wrong = sigmoid(-(start + length * along))
        pulls = wrong * along
        slope = tilt + bend * length - pulls.sum() / len(y)
        curvature = bend + pulls @ (along - pulls) / len(y)
        low, high = xp.where(slope <= 0, length, low), xp.where(slope <= 0, high, length)
        newton = length - slope / xp.where(curvature > 0, curvature, math.inf)
        length = xp.where((low <= newton) & (newton <= high), newton, (low + high) / 2)
    return length
