"""Stage 1: what one gradient step says about each channel, and which channels to keep."""

from dataclasses import dataclass
from numbers import Real

from torch import Tensor

from shallowbook.attention._model import check_shapes
from shallowbook.attention._monomials import moments_pay, sums_from_moments
from shallowbook.attention._problem import gegenbauer_sums
from shallowbook.attention._theory import ALPHA, critical_ratios, multiplicities
from shallowbook.core._checks import check_integer
from shallowbook.core._device import row_blocks


@dataclass(frozen=True, eq=False)
class ChannelStatistics:
    """The gates after one step; :func:`channel_statistics` makes it.

    Attributes
    ----------
    joint : Tensor, shape (L + 1,)
        The statistic :math:`s_k`: every gate was open while the output weights moved.
    solo : Tensor, shape (L + 1,)
        The statistic :math:`u_k`: only gate k was.
    bias : Tensor, shape (L + 1,)
        :math:`B_k`, what either statistic averages to if the channel is empty.
    n, dim, width : int
        The sizes that they were measured at.
    """

    joint: Tensor
    solo: Tensor
    bias: Tensor
    n: int
    dim: int
    width: int

    def thresholds(self, *, alpha: float = ALPHA) -> Tensor:
        """Return the level :math:`c_k B_k` that the test asks of each solo statistic."""
        return self.bias * self.bias.new_tensor(self._ratios(alpha))

    def select(self, *, alpha: float = ALPHA) -> list[int]:
        """Keep the degrees that pass the test, whose nominal rate of false keeps is `alpha`."""
        passed = (self.solo > self.thresholds(alpha=alpha)).tolist()
        sizes = multiplicities(len(passed) - 1, self.dim)
        # A channel so large that even all of the labels' energy would not lift it to its
        # threshold passes only by luck, and its heavy tails make such luck common.
        return [
            k
            for k, ratio in enumerate(self._ratios(alpha))
            if passed[k] and (ratio - 1) * sizes[k] <= self.n
        ]

    def _ratios(self, alpha: float) -> tuple[float, ...]:
        check_alpha(alpha)
        return critical_ratios(len(self.solo) - 1, self.dim, self.width, alpha)


def check_alpha(alpha: object) -> None:
    """Refuse a level that is not a probability."""
    if not (isinstance(alpha, Real) and 0 < float(alpha) < 1):
        raise ValueError(f"alpha must be a number strictly between 0 and 1; got {alpha!r}")


def channel_statistics(
    x: Tensor, y: Tensor, neurons: Tensor, *, max_degree: int
) -> ChannelStatistics:
    r"""Take the one step of stage 1, without autograd and without an n × m × L tensor.

    With :math:`G_k(w) = \frac1n \sum_i y_i Z_k(x_i \cdot w)`, the solo statistic is the mean of
    :math:`G_k^2` over the neurons, and the joint one the mean of :math:`G_k \sum_l G_l`.

    Parameters
    ----------
    x : Tensor, shape (n, d)
    y : Tensor, shape (n,)
    neurons : Tensor, shape (m, d)
        The rows of `x` and `neurons` are unit vectors.
    max_degree : int
        The last channel, :math:`L`.
    """
    check_shapes(x, y, neurons)
    check_integer("max_degree", max_degree, minimum=0)
    n, (width, dim) = len(x), neurons.shape
    if moments_pay(max_degree=max_degree, dim=dim, width=width, n=n):
        sums = sums_from_moments(x, y, neurons, max_degree=max_degree)
    else:
        sums = x.new_zeros(max_degree + 1, width)
        for rows in row_blocks(n, width, x.device):
            sums += gegenbauer_sums(x[rows], y[rows].expand(max_degree + 1, -1), neurons)
    sizes = x.new_tensor(multiplicities(max_degree, dim))
    correlations = sums * (sizes / n)[:, None]
    return ChannelStatistics(
        joint=(correlations * correlations.sum(dim=0)).mean(dim=1),
        solo=correlations.square().mean(dim=1),
        bias=sizes * y.square().mean() / n,
        n=n,
        dim=dim,
        width=width,
    )
