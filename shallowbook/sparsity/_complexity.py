"""The Rademacher complexity of sparsely activated networks on a reader's own inputs."""

import math
import sys
from dataclasses import dataclass, field
from typing import Any

from shallowbook.core import make_generator, resolve_device
from shallowbook.core._checks import Array, check_integer
from shallowbook.core._device import Device, check_memory
from shallowbook.core._random import RandomState, random_signs, seed_from
from shallowbook.sparsity._inputs import as_inputs, sample_bounds
from shallowbook.sparsity._networks import SparseClass, lengths
from shallowbook.sparsity._witnesses import witness_values


@dataclass(frozen=True, eq=False)
class ComplexityEstimate:
    """What :func:`~shallowbook.rademacher_complexity` found.

    Attributes
    ----------
    estimate : float
        The mean of `values`. Up to `stderr`, it is a lower bound on the complexity.
    stderr : float
        The standard error of that mean; infinite after a single draw.
    upper : float
        The least of `bounds`.
    bounds : dict
        Every bound of :func:`upper_bounds`, by name.
    values : ndarray, shape (draws,)
        The certified lower bound for each draw of signs.
    """

    estimate: float
    stderr: float
    upper: float
    bounds: dict[str, float] = field(repr=False)
    values: Array = field(repr=False)


def rademacher_complexity(
    X: Any,
    *,
    width: int,
    active: int,
    weight_bound: float = 1.0,
    bias_bound: float = 0.0,
    draws: int = 64,
    restarts: int = 1,
    random_state: RandomState = 0,
    device: Device = "auto",
) -> ComplexityEstimate:
    r"""Bound, from both sides, how well sparsely activated networks can fit random signs on `X`.

    .. math:: Rad = E_\zeta \sup_f \frac1n \sum_i \zeta_i f(x_i), \qquad
              f(x) = \sum_{j=1}^m \pm relu(w_j \cdot x - b_j)

    For each draw of signs a search finds a network, and exact arithmetic confirms that it is in
    the class. The search may miss the best network, so the estimate errs on the low side.

    Parameters
    ----------
    X : array-like, shape (n, d)
        Inputs of any length: an array, list, DataFrame, tensor or sparse matrix.
    width : int
        The number of neurons, m. It may exceed n.
    active : int
        The most neurons that may be positive at one row of `X`, from 1 to `width`.
    weight_bound, bias_bound : float
        Limits on :math:`\|w_j\|` and :math:`|b_j|`.
    draws : int
        Independent vectors of signs.
    restarts : int
        Runs of gradient ascent for each of them.
    random_state : int, NumPy generator or None
        Seeds the signs and the search. The signs depend only on it, `draws` and n.
    device : str or torch.device

    Examples
    --------
    With a neuron to spare for each input, every sign can be matched.

    >>> import numpy as np
    >>> found = rademacher_complexity(np.eye(8), width=8, active=1, draws=4)
    >>> round(found.estimate, 6), round(found.upper, 6)
    (1.0, 1.0)
    """
    networks = SparseClass(
        width=width, active=active, weight_bound=weight_bound, bias_bound=bias_bound
    )
    check_integer("width", width, minimum=1, maximum=sys.maxsize)
    check_integer("draws", draws, minimum=1)
    check_integer("restarts", restarts, minimum=1)
    draws, restarts = int(draws), int(restarts)  # NumPy's narrow integers would overflow
    x = as_inputs(X, resolve_device(device))
    needed = 24 * draws * restarts * len(x)
    check_memory(needed, x.device, what="the signs", remedy="lower draws or restarts")
    bounds = sample_bounds(x, networks)

    generator = make_generator(seed_from(random_state))
    signs = random_signs(draws, len(x), generator=generator, device=x.device)
    values = witness_values(x, signs, networks, generator=generator, restarts=restarts)
    mean = float(values.mean())
    if not math.isfinite(mean):
        raise ValueError("the networks' outputs overflow float64; rescale X or weight_bound")
    spread = float(lengths(values - mean))
    return ComplexityEstimate(
        estimate=mean,
        stderr=spread / math.sqrt(draws * (draws - 1)) if draws > 1 else math.inf,
        upper=min(bounds.values()),
        bounds=bounds,
        values=values.cpu().numpy(),
    )
