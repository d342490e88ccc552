"""Positive definite systems."""

import math

import torch
from scipy.linalg import get_lapack_funcs
from torch import Tensor

from shallowbook.core._descent import LeastSquaresDescent
from shallowbook.core._linalg import suits_numpy


def cholesky(matrix: Tensor) -> Tensor | None:
    """Return the lower triangular L with L Lᵀ = matrix, or None if there is none.

    Only the lower triangle is read.
    """
    if suits_numpy(matrix):
        by_columns = matrix.numpy().T  # as LAPACK stores it
        upper, failed = get_lapack_funcs("potrf", [by_columns])(by_columns)
        return None if failed else torch.from_numpy(upper.T)
    lower, failed = torch.linalg.cholesky_ex(matrix)
    return None if failed else lower


def solve_positive(matrix: Tensor, vector: Tensor) -> Tensor:
    """Solve a positive definite system, even one that rounding has made singular."""
    lower = cholesky(matrix)
    if lower is not None:
        half = torch.linalg.solve_triangular(lower, vector[:, None], upper=False)
        solution = torch.linalg.solve_triangular(lower.T, half, upper=True)[:, 0]
        if solution.isfinite().all() and lower.trace().isfinite():
            return solution
    return LeastSquaresDescent(matrix, vector).weights(math.inf)
