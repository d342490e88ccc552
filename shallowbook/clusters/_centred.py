"""A data matrix that multiplies as if it were centred and scaled, and stays sparse."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse
import torch
from numpy.typing import NDArray
from sklearn.utils.sparsefuncs import mean_variance_axis
from torch import Tensor

from shallowbook.core._checks import Array, dense
from shallowbook.core._linalg import product

_BLOCK_ENTRIES = 2**21


@dataclass(frozen=True)
class CentredMatrix:
    """Some `rows` of ``data - mean``. Only blocks of `data` ever reach the device."""

    data: Any
    mean: Tensor
    rows: NDArray[np.intp]

    @classmethod
    def of(cls, data: Any, mean: Array, device: torch.device) -> Self:
        """Take every row of an array or a CSR matrix."""
        return cls(data, torch.tensor(mean, device=device), np.arange(data.shape[0]))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> Self:
        return replace(self, rows=self.rows[rows])

    def __matmul__(self, right: Tensor) -> Tensor:
        right = right.contiguous()
        return torch.cat([product(block, right) for _, block in self._blocks()]) - self.mean @ right

    def __rmatmul__(self, left: Tensor) -> Tensor:
        total = -torch.outer(self.mean, left.sum(dim=1))
        for part, block in self._blocks():
            total += product(block.t(), left[:, part].T.contiguous())
        return total.T

    def _blocks(self) -> Iterator[tuple[slice, Tensor]]:
        # A sparse matrix's size counts its stored entries.
        step = max(1, _BLOCK_ENTRIES * self.data.shape[0] // max(1, self.data.size))
        for start in range(0, len(self), step):
            part = slice(start, start + step)
            yield part, _to_torch(self.data[self.rows[part]]).to(self.mean.device)


def varying_columns(X: Any) -> tuple[NDArray[np.intp], float]:
    """Find the columns that are not constant, and the largest absolute value in them."""
    if scipy.sparse.issparse(X):
        X = X.tocsc()
    low, high = (dense(ends).ravel() for ends in (X.min(axis=0), X.max(axis=0)))
    columns = np.flatnonzero(low < high)
    return columns, float(np.maximum(-low, high)[columns].max(initial=0))


def standardise(X: Any, columns: NDArray[np.intp], peak: float) -> tuple[Any, Array, float]:
    """Copy `columns`, and divide them all by one number so that their mean variance is one.

    Returns the copy, its column means, and the divisor. Dividing by `peak` first keeps the
    squares of extreme values finite.
    """
    data = X[:, columns]
    is_sparse = scipy.sparse.issparse(data)
    if is_sparse:
        data.sum_duplicates()
    values = data.data if is_sparse else data
    values /= peak
    mean, variance = mean_variance_axis(data, axis=0) if is_sparse else (data.mean(0), data.var(0))
    spread = float(np.sqrt(variance.mean())) or 1.0
    values /= spread
    return data, mean / spread, peak * spread


def _to_torch(block: Any) -> Tensor:
    if not scipy.sparse.issparse(block):
        return torch.from_numpy(block)
    entries = block.tocoo()
    indices = torch.from_numpy(np.stack([entries.row, entries.col]).astype(np.int64))
    return torch.sparse_coo_tensor(
        indices, torch.from_numpy(entries.data), entries.shape, device="cpu", check_invariants=False
    )
