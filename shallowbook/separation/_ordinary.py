"""The network that a practitioner would try first: both layers trained at once."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from shallowbook.core._loops import View, as_tensor, batches, library, sigmoid, view
from shallowbook.core._mlp import Adam, initial_weights
from shallowbook.separation._draws import indices
from shallowbook.separation._hidden import WIDTH
from shallowbook.separation._output import with_constant

_BATCH = 256
_LARGEST_MARGIN = 30  # beyond it the gradient is subnormal or soon will be, which is very slow


def train_ordinary_network(
    x: Tensor,
    y: Tensor,
    *,
    adam: bool,
    learning_rate: float,
    weight_decay: float,
    steps: int,
    generator: torch.Generator,
) -> Callable[[Tensor], Tensor]:
    """Train a ReLU network on the ±1 inputs by AdamW or plain SGD, and return its function.

    Width, batches and loss are those of stage 1. The start has the law of PyTorch's default.
    """
    dim, y = x.shape[1], y.float()
    initial = partial(initial_weights, like=y, generator=generator)
    draws = [initial((dim + 1) * WIDTH, fan_in=dim), initial(WIDTH + 1, fan_in=WIDTH)]
    parameters = torch.cat(draws)  # one vector, so that a step is a few operations
    hidden, output = parameters[: -WIDTH - 1].view(dim + 1, WIDTH), parameters[-WIDTH - 1 :]

    optimizer = Adam(parameters, weight_decay=weight_decay, decoupled=True)
    gradient_on = _gradient(hidden, output)
    rows = indices(len(x), steps, _BATCH, generator=generator).to(x.device)
    for inputs, labels in batches(with_constant(x.to(torch.int8)), y, rows):
        gradient = gradient_on(inputs, labels)
        if adam:
            optimizer.step(gradient, rate=learning_rate)
        else:
            parameters -= learning_rate * (gradient + weight_decay * parameters)
    return lambda x: (with_constant(x.float()) @ hidden).relu_() @ output[:-1] + output[-1]


def _gradient(hidden: Tensor, output: Tensor) -> Callable[[View, View], Tensor]:
    """Return the gradient of a batch's mean loss. The last row of each layer is its bias."""
    weights, readout = view(hidden), view(output)
    inputs, units, fires = (view(hidden.new_empty(_BATCH, n)) for n in (len(hidden), WIDTH, WIDTH))
    xp = library(inputs)

    def gradient_on(signs: View, y: View) -> Tensor:
        inputs[:] = signs
        xp.matmul(inputs, weights, out=units)
        xp.greater(units, 0, out=fires)
        xp.multiply(units, fires, out=units)
        margin = y * (units @ readout[:-1] + readout[-1])
        slopes = -y * sigmoid(-margin) * (margin <= _LARGEST_MARGIN) / len(y)
        xp.multiply(inputs, slopes[:, None], out=inputs)
        in_hidden = (inputs.T @ fires) * readout[:-1]
        return as_tensor(xp.concatenate([in_hidden.ravel(), slopes @ units, slopes.sum()[None]]))

    return gradient_on
