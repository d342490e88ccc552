"""The linear algebra that takes most of the book's time, by the fastest library at hand.

On one thread of a CPU, as in a sweep's trials, that is NumPy's: torch has no symmetric product, and
its MKL runs at as little as half speed on AMD processors. Everything else stays with torch.
"""

import numpy as np
import torch
from scipy.linalg import lapack
from torch import Tensor


def product(a: Tensor, b: Tensor) -> Tensor:
    """Return ``a @ b``."""
    if not suits_numpy(a, b):
        return a @ b
    with np.errstate(all="ignore"):  # torch does not warn either
        return torch.from_numpy(np.asarray(a.numpy() @ b.numpy()))


def gram(x: Tensor) -> Tensor:
    """Return ``x.T @ x``. NumPy sees the symmetry, and computes one triangle."""
    return product(x.T, x)


def eigh(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """Return a symmetric matrix's eigenvalues, increasing, and its eigenvectors as columns."""
    if not suits_numpy(matrix):
        return torch.linalg.eigh(matrix)
    values, vectors = np.linalg.eigh(matrix.numpy())
    return torch.from_numpy(values), torch.from_numpy(vectors)


def solve_shifted(matrix: Tensor, y: Tensor, *, shifts: list[float]) -> Tensor:
    """Solve ``(matrix + shift * I) a = y`` for a positive semidefinite matrix: one row a shift."""
    if suits_numpy(matrix, y) and matrix.dtype == torch.float64 and len(y) > 1:
        solutions = _solve_tridiagonalised(matrix, y, shifts)
        if solutions is not None:
            return solutions
    values, vectors = eigh(matrix)
    return (y @ vectors) / (values.clamp(min=0) + matrix.new_tensor(shifts)[:, None]) @ vectors.T


def _solve_tridiagonalised(matrix: Tensor, y: Tensor, shifts: list[float]) -> Tensor | None:
    """Write the matrix as Q T Qᵀ with T tridiagonal, for a sixth of the eigenvectors' cost.

    Returns None if rounding has left an eigenvalue below minus a shift.
    """
    room = 64 * max(len(y), len(shifts))
    packed, diagonal, off_diagonal, tau, _ = lapack.dsytrd(matrix.numpy(), lower=1, lwork=room)
    reflectors = np.asfortranarray(packed[1:, :-1])  # Q leaves the first coordinate alone

    def times_q(columns: np.ndarray, transpose: str) -> np.ndarray:
        rest, _, _ = lapack.dormqr("L", transpose, reflectors, tau, columns[1:], room)
        return np.vstack([columns[:1], rest])

    rotated, solutions = times_q(y.numpy()[:, None], "T"), []
    for shift in shifts:
        *_, solution, failed = lapack.dptsv(diagonal + shift, off_diagonal, rotated)
        if failed:
            return None
        solutions.append(solution)
    return torch.from_numpy(times_q(np.hstack(solutions), "N").T)


def is_traced(tensor: Tensor) -> bool:
    """Say whether autograd or ``torch.func`` follows the tensor, which rules out shortcuts."""
    return tensor.requires_grad or torch._C._are_functorch_transforms_active()


def numpy_pays(tensor: Tensor) -> bool:
    """Say whether the tensor is on a CPU, and torch has one thread.

    With more, each library's idle threads spin on the cores that the other needs, and code that
    alternates between the two runs ten to a hundred times slower.
    """
    return tensor.is_cpu and torch.get_num_threads() == 1


def suits_numpy(*tensors: Tensor) -> bool:
    """Say whether NumPy pays, and can do linear algebra on the tensors' own memory."""
    return all(
        numpy_pays(tensor)
        and tensor.layout == torch.strided
        and tensor.dtype == tensors[0].dtype
        and tensor.dtype in (torch.float32, torch.float64)
        and not is_traced(tensor)
        for tensor in tensors
    )
