"""What one row of the benchmark consists of."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

Accuracy = dict[str, float]


@dataclass(frozen=True)
class Contest:
    """Two ways to do one job on the same data, and the check that both did it equally well."""

    ours: Callable[[], Any]
    peer: Callable[[], Any]
    compare: Callable[[Any, Any], Accuracy]


@dataclass(frozen=True)
class Race:
    """A contest and its target: the peer's time over ours. `prepare` is not timed."""

    name: str
    peer: str
    target: float
    prepare: Callable[[torch.device], Contest]


class UnequalAccuracyError(Exception):
    """The two sides did not do the same job, so their times cannot be compared."""


def require(condition: object, message: str) -> None:
    """Stop the benchmark unless `condition` is true."""
    if not condition:
        raise UnequalAccuracyError(message)
