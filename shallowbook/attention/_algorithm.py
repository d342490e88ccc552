"""The two stages together, with reselection on the residuals."""

from collections.abc import Callable

from torch import Tensor

from shallowbook.attention._model import STEPS, GatedNetwork, flat_gates, train_output_layer
from shallowbook.attention._selection import ChannelStatistics, channel_statistics
from shallowbook.attention._theory import ALPHA, kept_rank

# Residuals this far below the labels are rounding error, in which the test would find patterns.
_EXACT_FIT = 1e-10


def train_two_stage(
    x: Tensor,
    y: Tensor,
    neurons: Tensor,
    *,
    max_degree: int,
    alpha: float = ALPHA,
    steps: float = STEPS,
    reselect: bool = False,
) -> GatedNetwork:
    """Select degrees by the test, open their gates to one, and train the output layer.

    With `reselect`, test the residuals too, open what passes and train again, until nothing new
    passes. An empty selection gives the zero function.
    """
    return select_and_train(
        x,
        y,
        neurons,
        lambda degrees: train_output_layer(x, y, neurons, flat_gates(degrees), steps=steps),
        max_degree=max_degree,
        alpha=alpha,
        reselect=reselect,
    )


def select_and_train(
    x: Tensor,
    y: Tensor,
    neurons: Tensor,
    train: Callable[[list[int]], GatedNetwork],
    *,
    max_degree: int,
    alpha: float,
    reselect: bool,
    first_step: ChannelStatistics | None = None,
) -> GatedNetwork:
    """Run stage 1 on `neurons`, leaving stage 2, and so its width, to `train`.

    A caller that has the statistics of `y` already passes them as `first_step`.
    """

    def passing(labels: Tensor) -> list[int]:
        return channel_statistics(x, labels, neurons, max_degree=max_degree).select(alpha=alpha)

    network = train(passing(y) if first_step is None else first_step.select(alpha=alpha))
    while reselect and network.degrees:
        residuals = y - network(x)
        if residuals.norm() <= _EXACT_FIT * y.norm():
            break
        degrees = set(network.degrees)
        for k in passing(residuals):
            # A weak degree can be detected long before there are samples enough to fit it.
            if 2 * kept_rank(degrees | {k}, dim=x.shape[1]) <= len(x):
                degrees.add(k)
        if len(degrees) == len(network.degrees):
            break
        network = train(sorted(degrees))
    return network
