"""Gradient descent on a least-squares loss, in closed form."""

import math

import torch
from torch import Tensor

from shallowbook.core._checks import check_integer
from shallowbook.core._linalg import eigh

# In float64, eigenvalues this far below the largest are rounding error.
_NEGLIGIBLE = 1e-13


class LeastSquaresDescent:
    r"""Every iterate of gradient descent from zero on :math:`\|\Phi a - y\|^2 / 2n`.

    With :math:`H = \Phi^\top \Phi / n = V \Lambda V^\top` and :math:`g = \Phi^\top y / n`,

    .. math:: a_T = V \operatorname{diag}\frac{1 - (1 - \eta\lambda)^T}{\lambda} V^\top g,

    so after one eigendecomposition any number of steps costs the same.

    Parameters
    ----------
    gram : Tensor, shape (m, m)
        The matrix :math:`H`, in float64.
    moment : Tensor, shape (m,)
        The vector :math:`g`.

    Attributes
    ----------
    eigenvalues : Tensor, shape (rank,)
        The nonzero eigenvalues of :math:`H`, in increasing order.

    Examples
    --------
    >>> gram = torch.diag(torch.tensor([2.0, 1.0], dtype=torch.float64))
    >>> descent = LeastSquaresDescent(gram, gram.diagonal())
    >>> descent.weights(2).tolist(), descent.weights(math.inf).tolist()
    ([1.0, 0.75], [1.0, 1.0])
    """

    def __init__(self, gram: Tensor, moment: Tensor) -> None:
        if gram.dtype != torch.float64:
            raise ValueError(f"gram must be float64 for its rank to be found; got {gram.dtype}")
        if moment.ndim != 1 or gram.shape != (len(moment), len(moment)):
            shapes = f"{tuple(gram.shape)} and {tuple(moment.shape)}"
            raise ValueError(f"gram and moment must have shapes (m, m) and (m,); got {shapes}")
        if not (gram.isfinite().all() and moment.isfinite().all()):
            raise ValueError("gram and moment must be finite")
        values, vectors = eigh(gram)
        nonzero = values > _NEGLIGIBLE * values[-1]
        self.eigenvalues: Tensor = values[nonzero]
        self._vectors = vectors[:, nonzero]
        self._moment = moment @ self._vectors

    def weights(self, steps: float, *, step_size: float | None = None) -> Tensor:
        r"""Return the iterate after `steps` steps; ``math.inf`` gives the limit.

        The limit is the least-squares solution of least norm. The default step size is
        :math:`1 / \lambda_{\max}`.
        """
        check_steps(steps)
        if not len(self.eigenvalues):
            return self._vectors @ self._moment
        largest = float(self.eigenvalues[-1])
        step_size = 1 / largest if step_size is None else step_size
        if not 0 < step_size * largest < 2:
            raise ValueError(f"descent needs 0 < step_size < {2 / largest:.6g}; got {step_size}")
        rate = step_size * self.eigenvalues
        # 1 - (1 - rate)^T loses its digits when the rate is tiny.
        slow = -torch.expm1(float(steps) * torch.log1p(-rate.clamp(max=0.5)))
        progress = torch.where(rate < 0.5, slow, 1 - (1 - rate) ** float(steps))
        return self._vectors @ (progress / self.eigenvalues * self._moment)


def check_steps(steps: float) -> None:
    """Refuse a number of steps that is neither a whole number nor infinity."""
    if steps != math.inf:
        check_integer("steps", steps, minimum=0)
