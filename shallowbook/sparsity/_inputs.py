"""A reader's inputs, in whatever container, as a tensor."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from shallowbook.core._checks import check_dense_size, data_matrix, dense
from shallowbook.sparsity._bounds import upper_bounds
from shallowbook.sparsity._networks import SparseClass, lengths


def as_inputs(X: Any, device: torch.device) -> Tensor:
    """Validate a matrix, and copy it to `device` in float64."""
    check_dense_size(getattr(X, "shape", ()), device)
    X = data_matrix(X)
    return torch.as_tensor(np.array(dense(X), order="C"), device=device)


def sample_bounds(x: Tensor, networks: SparseClass) -> dict[str, float]:
    """Evaluate every upper bound on a sample."""
    radius = float(lengths(x).max())
    spectral_norm = radius and radius * float(torch.linalg.matrix_norm(x / radius, ord=2))
    if not math.isfinite(spectral_norm * len(x)):
        raise ValueError("sums of the rows of X overflow float64; rescale X")
    return upper_bounds(
        len(x), networks, radius=radius, dim=x.shape[1], spectral_norm=spectral_norm
    )
