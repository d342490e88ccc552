"""One call of a trial. It is the same call in a thread of this process and on a cluster."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  (has a BLAS of its own, which `blas` must find loaded)
import torch
from threadpoolctl import ThreadpoolController

from shallowbook.core._random import canonical_json, make_generator

Row = dict[str, Any]
Trial = Callable[..., Row | list[Row]]


@dataclass(frozen=True, eq=False)
class Job:
    trial: Trial
    setting: Row
    run: int
    seed: int

    def compute(self, device: torch.device) -> str:
        """Return the trial's rows as JSON, so that a fresh result equals a cached one."""
        generator = make_generator(self.seed, trial_name(self.trial), self.setting, self.run)
        result = self.trial(**self.setting, generator=generator, device=device)
        return json.dumps(result if isinstance(result, list) else [result], default=_plain)


def trial_name(trial: Trial) -> str:
    return getattr(trial, "__name__", "trial")


@cache
def blas() -> ThreadpoolController:
    """Find NumPy's and SciPy's BLAS, whose threads torch does not control. The search is slow."""
    return ThreadpoolController().select(user_api="blas")


def _plain(value: object) -> object:
    return json.loads(canonical_json(value))
