"""What the chapter's derivations predict, as formulas."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Literal

from scipy import stats

from shallowbook.core import harmonic_dimension

ALPHA = 1e-4


@cache
def multiplicities(max_degree: int, dim: int) -> tuple[float, ...]:
    """Return N_0, ..., N_L as floats: at high degree they overflow a tensor's integers."""
    return tuple(float(harmonic_dimension(k, dim=dim)) for k in range(max_degree + 1))


def kept_rank(degrees: Iterable[int], *, dim: int) -> int:
    """Count the harmonics of the given degrees: the number of unknowns in stage 2.

    Examples
    --------
    >>> kept_rank(range(1, 14), dim=3)
    195
    """
    return sum(harmonic_dimension(k, dim=dim) for k in set(degrees))


@cache
def critical_ratios(max_degree: int, dim: int, width: int, alpha: float) -> tuple[float, ...]:
    """Return each c_k: an empty channel has u_k > c_k B_k with probability about α / (L + 1)."""
    freedom = [1 / (1 / size + 1 / width) for size in multiplicities(max_degree, dim)]
    quantiles = stats.chi2.isf(alpha / (max_degree + 1), freedom)
    return tuple((quantiles / freedom).tolist())


def oracle_threshold(energies: Sequence[float]) -> float:
    """Return half the weakest energy that is present, which no learner knows."""
    return min(energy for energy in energies if energy > 0) / 2


def selection_sample_size(
    rule: Literal["raw", "test"],
    energies: Sequence[float],
    *,
    dim: int,
    noise: float,
    max_degree: int,
    width: int,
    alpha: float = ALPHA,
) -> float:
    """Predict the sample size at which a rule finds the right degrees half of the time.

    The raw rule must wait until the bias of the largest empty channel falls below its
    threshold; the test, until the hardest degree that is present rises above its own.

    Examples
    --------
    >>> setting = dict(dim=12, noise=0.5, max_degree=4, width=400)
    >>> [round(selection_sample_size(rule, (1, 1, 1), **setting)) for rule in ("raw", "test")]
    [8366, 223]
    """
    present = {k: energy for k, energy in enumerate(energies) if energy > 0}
    if not present or max(present) > max_degree:
        raise ValueError(f"energies must be positive at some degree, and none above {max_degree=}")
    sizes = multiplicities(max_degree, dim)
    power = sum(energies) + noise**2
    if rule == "raw":
        empty = [size for k, size in enumerate(sizes) if k not in present]
        return max(empty, default=0.0) * power / oracle_threshold(energies)
    if rule == "test":
        ratios = critical_ratios(max_degree, dim, width, alpha)
        return max(sizes[k] * (ratios[k] - 1) * power / energy for k, energy in present.items())
    raise ValueError(f"rule must be 'raw' or 'test'; got {rule!r}")


def predicted_risk(
    energies: Sequence[float],
    gates: Sequence[float],
    *,
    dim: int,
    n: int,
    noise: float,
    steps: float,
    step_size: float,
) -> float:
    r"""Predict the risk of stage 2, for many samples and neurons.

    .. math:: \sum_k e_k q_k^2 + \frac{\sigma^2}{n} \sum_k N_k (1 - q_k)^2,
              \qquad q_k = (1 - \eta \tau_k^2)^T

    Degrees beyond the end of `energies` or `gates` count as zero.
    """
    risk = 0.0
    for k, size in enumerate(multiplicities(max(len(energies), len(gates)) - 1, dim)):
        unlearned = (1 - step_size * gates[k] ** 2) ** steps if k < len(gates) else 1.0
        energy = energies[k] if k < len(energies) else 0.0
        risk += energy * unlearned**2 + noise**2 / n * size * (1 - unlearned) ** 2
    return risk
