"""Kernel baselines."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from shallowbook.core._linalg import solve_shifted


def relu_ntk(x: Tensor, z: Tensor) -> Tensor:
    r"""Compute the tangent kernel of an infinitely wide two-layer ReLU network.

    Both layers train. With :math:`t` the cosine of the angle between two rows,

    .. math:: K(x, z) = \|x\| \|z\| \, [2t(\pi - \arccos t) + \sqrt{1 - t^2}] / 2\pi.

    The network has no biases; append a constant column to the inputs to give it some.

    Examples
    --------
    >>> x = torch.tensor([[1.0, 0.0], [-1.0, 0.0]])
    >>> relu_ntk(x, x).tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    norms = torch.outer(x.norm(dim=1), z.norm(dim=1))
    t = (x @ z.T / norms.clamp(min=torch.finfo(x.dtype).tiny)).clamp(-1, 1)
    return norms * (2 * t * (math.pi - t.arccos()) + (1 - t * t).sqrt()) / (2 * math.pi)


def kernel_ridge_path(
    kernel: Tensor, y: Tensor, test_kernel: Tensor, *, ridges: Sequence[float]
) -> Tensor:
    r"""Predict with :math:`K_{test} (K + \lambda I)^{-1} y` for every ridge :math:`\lambda`.

    Parameters
    ----------
    kernel : Tensor, shape (n, n)
    y : Tensor, shape (n,)
    test_kernel : Tensor, shape (n_test, n)
    ridges : sequence of positive floats

    Returns
    -------
    Tensor, shape (len(ridges), n_test)
    """
    if len(ridges) == 0 or not all(ridge > 0 for ridge in ridges):
        raise ValueError(f"ridges must be one or more positive numbers; got {ridges!r}")
    if y.ndim != 1 or kernel.shape != (len(y), len(y)):
        shapes = f"{tuple(kernel.shape)} and {tuple(y.shape)}"
        raise ValueError(f"kernel and y must have shapes (n, n) and (n,); got {shapes}")
    if not (kernel.isfinite().all() and y.isfinite().all()):
        raise ValueError("kernel and y must be finite")
    return solve_shifted(kernel, y, shifts=[float(ridge) for ridge in ridges]) @ test_kernel.T
