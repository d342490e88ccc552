"""Arrays for loops of thousands of small steps: NumPy's where they pay, and otherwise torch's.

On a few hundred numbers a call to torch takes about four times as long as one to NumPy. The two
libraries spell these loops alike, so each is written once, with ``xp`` for the library in use.
"""

from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from shallowbook.core._device import row_blocks
from shallowbook.core._linalg import numpy_pays

View = Any  # a NumPy array or a tensor


def view(tensor: Tensor) -> View:
    """Return an array that shares the tensor's memory, so that a change to one changes both."""
    return tensor.detach().numpy() if numpy_pays(tensor) else tensor.detach()


def as_tensor(array: View) -> Tensor:
    """Undo :func:`view`."""
    return array if isinstance(array, Tensor) else torch.from_numpy(array)


def library(array: View) -> ModuleType:
    """Return NumPy or torch, whichever made `array`."""
    return torch if isinstance(array, Tensor) else np


def sigmoid(array: View) -> View:
    """Return 1 / (1 + exp(-array))."""
    return array.sigmoid() if isinstance(array, Tensor) else expit(array)


def batches(x: Tensor, y: Tensor, rows: Tensor) -> Iterator[tuple[View, View]]:
    """Yield ``x[r], y[r]`` for each row r of `rows`. Fetching several at once is quicker."""
    for block in row_blocks(len(rows), rows.shape[1] * x.shape[1], x.device):
        chosen = rows[block]
        inputs = x.index_select(0, chosen.flatten()).view(*chosen.shape, -1)
        yield from zip(view(inputs), view(y.take(chosen)), strict=True)
