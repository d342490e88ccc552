"""The baseline that a practitioner would try first: a ReLU network trained by Adam."""

import itertools
import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from shallowbook.core._checks import check_integer
from shallowbook.core._device import row_blocks
from shallowbook.core._linalg import product
from shallowbook.core._random import permutation, uniform

_CHECKPOINTS = 10


def mlp_path(
    x: Tensor,
    y: Tensor,
    x_test: Tensor,
    *,
    width: int | Sequence[int],
    steps: int,
    learning_rate: float,
    weight_decay: float,
    generator: torch.Generator,
    batch_size: int | None = None,
    decoupled: bool = False,
) -> Tensor:
    """Train a ReLU network on the squared error, and predict along the way.

    Training is Adam with a cosine-decayed learning rate, in the dtype of `x`, from the law of
    PyTorch's default initialisation. That law expects inputs whose coordinates have variance
    near one.

    Parameters
    ----------
    width : int or sequence of int
        The width of the one hidden layer, or of each of several.
    batch_size : int or None
        None uses every sample in every step.
    decoupled : bool
        Whether the weight decay is AdamW's, or a penalty in the loss.

    Returns
    -------
    Tensor, shape (min(steps, 10), n_test)
        Predictions at evenly spaced times, the last at the end of training.
    """
    widths = list(width) if isinstance(width, Sequence) else [width]
    for each in widths:
        check_integer("width", each, minimum=1)
    check_integer("steps", steps, minimum=1)
    if batch_size is not None:
        check_integer("batch_size", batch_size, minimum=1)

    network = _Network([x.shape[1], *widths, 1], like=x, generator=generator)
    adam = Adam(network.parameters, weight_decay=weight_decay, decoupled=decoupled)
    checkpoints = {steps * part // _CHECKPOINTS for part in range(1, _CHECKPOINTS + 1)}
    batches = minibatches(x.detach(), y.detach().to(x), size=batch_size, generator=generator)
    predictions = []
    for step, (inputs, labels) in enumerate(itertools.islice(batches, steps)):
        rate = learning_rate * (1 + math.cos(math.pi * step / steps)) / 2
        adam.step(network.gradient(inputs, labels), rate=rate)
        if step + 1 in checkpoints:
            predictions.append(network.predict(x_test.detach()))
    return torch.stack(predictions)


class _Network:
    """A ReLU network with its gradient written out: at these sizes autograd mostly adds overhead.

    All the parameters lie in one vector, so that a step of Adam is a handful of operations.
    """

    def __init__(self, sizes: list[int], *, like: Tensor, generator: torch.Generator) -> None:
        self._shapes = list(itertools.pairwise(sizes))
        self._widest = max(sizes)
        draws = [
            initial_weights(*shape, fan_in=fan_in, like=like, generator=generator).flatten()
            for fan_in, fan_out in self._shapes
            for shape in [(fan_in, fan_out), (fan_out,)]
        ]
        self.parameters = torch.cat(draws)
        self._gradient = torch.empty_like(self.parameters)
        self._layers, self._slopes = self._split(self.parameters), self._split(self._gradient)

    def predict(self, x: Tensor) -> Tensor:
        return torch.cat([self._forward(x[rows])[-1][:, 0] for rows in self._blocks(x)])

    def gradient(self, x: Tensor, y: Tensor) -> Tensor:
        """Differentiate the mean squared error. The next call overwrites the result."""
        self._gradient.zero_()
        for rows in self._blocks(x):
            *inputs, output = self._forward(x[rows])
            error = output.sub_(y[rows, None]).mul_(2 / len(x))
            for depth in reversed(range(len(inputs))):
                weight_slope, bias_slope = self._slopes[depth]
                weight_slope += product(inputs[depth].T, error)
                bias_slope += error.sum(dim=0)
                if depth:
                    back = self._layers[depth][0].T
                    error = error * back if len(back) == 1 else product(error, back)
                    error *= inputs[depth].sign_()
        return self._gradient

    def _forward(self, x: Tensor) -> list[Tensor]:
        """List the input, each hidden layer's activations, and the output."""
        values = [x]
        for weights, bias in self._layers:
            if len(values) > 1:
                values[-1].relu_()
            values.append(product(values[-1], weights).add_(bias))
        return values

    def _blocks(self, x: Tensor) -> Iterator[slice]:
        return row_blocks(len(x), self._widest, x.device, at_least=256)

    def _split(self, vector: Tensor) -> list[tuple[Tensor, Tensor]]:
        pieces = vector.split([(fan_in + 1) * fan_out for fan_in, fan_out in self._shapes])
        matrices = [p.view(-1, shape[1]) for p, shape in zip(pieces, self._shapes, strict=True)]
        return [(matrix[:-1], matrix[-1]) for matrix in matrices]


class Adam:
    """Adam with PyTorch's constants, without the overhead that its optimisers add to a step."""

    def __init__(self, parameters: Tensor, *, weight_decay: float, decoupled: bool) -> None:
        self._parameters, self._weight_decay, self._decoupled = parameters, weight_decay, decoupled
        self._mean, self._square = torch.zeros_like(parameters), torch.zeros_like(parameters)
        self._steps = 0

    def step(self, gradient: Tensor, *, rate: float) -> None:
        self._steps += 1
        if self._decoupled:
            self._parameters *= 1 - rate * self._weight_decay
        else:
            gradient.add_(self._parameters, alpha=self._weight_decay)
        self._mean.lerp_(gradient, 1 - 0.9)
        self._square.lerp_(gradient.square_(), 1 - 0.999)
        first, second = 1 - 0.9**self._steps, math.sqrt(1 - 0.999**self._steps)
        size = torch.sqrt(self._square, out=gradient).add_(1e-8 * second)
        self._parameters.addcdiv_(self._mean, size, value=-rate * second / first)


def initial_weights(*shape: int, fan_in: int, like: Tensor, generator: torch.Generator) -> Tensor:
    """Draw weights by PyTorch's default law, with the dtype and device of `like`."""
    return ((2 * uniform(*shape, generator=generator) - 1) / fan_in**0.5).to(like)


def minibatches(
    x: Tensor, y: Tensor, *, size: int | None, generator: torch.Generator
) -> Iterator[tuple[Tensor, Tensor]]:
    """Pass over the data for ever, in a new order each time. None yields it whole."""
    while True:
        if size is None:
            yield x, y
        else:
            order = permutation(len(x), generator=generator).to(x.device)
            yield from zip(x[order].split(size), y[order].split(size), strict=True)
