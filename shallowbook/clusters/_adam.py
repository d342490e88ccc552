"""The same network as a practitioner would train it: both layers at once, by Adam."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from shallowbook.core._linalg import product
from shallowbook.core._mlp import initial_weights

ADAM_WIDTH = 64


class Layers(NamedTuple):
    """A network's parameters. Leading axes, if any, count independent runs."""

    neurons: Tensor  # (dim + 1, width): the last row holds the biases
    weights: Tensor  # (classes, width)
    intercept: Tensor  # (classes, 1)


def default_start(x: Tensor, *, classes: int, generator: torch.Generator) -> Layers:
    """Draw float32 parameters for inputs like `x`, by PyTorch's default law."""
    dim = x.shape[-1]
    initial = partial(initial_weights, like=x.new_empty(0).float(), generator=generator)
    return Layers(
        initial(dim + 1, ADAM_WIDTH, fan_in=dim),
        initial(ADAM_WIDTH, classes, fan_in=ADAM_WIDTH).T,
        initial(classes, 1, fan_in=ADAM_WIDTH),
    )


def adam_path(
    x: Tensor,
    labels: Tensor,
    queries: Tensor,
    start: Layers,
    *,
    learning_rate: float = 0.003,
    stops: tuple[int, ...] = (100,),
) -> list[Tensor]:
    """Minimise the cross-entropy on the full batch, and give the logits of `queries` at `stops`.

    Training is in float32. Runs that are stacked on leading axes train side by side.
    """
    layers = Layers(*(part.detach().clone(memory_format=torch.contiguous_format) for part in start))
    x, queries = (torch.nn.functional.pad(z.float(), (0, 1), value=1.0) for z in (x, queries))
    classes = torch.arange(layers.weights.shape[-2], device=x.device)
    indicators = (labels[..., None, :] == classes[:, None]).float()
    optimizer = torch.optim.Adam(layers, learning_rate, fused=True)
    path = []
    for step in range(1, max(stops) + 1):
        for part, gradient in zip(layers, _gradient(layers, x, indicators), strict=True):
            part.grad = gradient
        optimizer.step()
        if step in stops:
            _, logits = _forward(layers, queries)
            path.append(logits.mT)
    return path


def _forward(layers: Layers, x: Tensor) -> tuple[Tensor, Tensor]:
    """Return the neurons' outputs, and the logits with one row a class, which suits softmax."""
    hidden = product(x, layers.neurons).relu_()
    return hidden, product(layers.weights, hidden.mT).add_(layers.intercept)


def _gradient(layers: Layers, x: Tensor, indicators: Tensor) -> Layers:
    """Backpropagate by hand: at these sizes autograd costs as much as the arithmetic."""
    hidden, logits = _forward(layers, x)
    by_logit = logits.softmax(dim=-2).sub_(indicators).div_(x.shape[-2])
    by_weight = product(by_logit, hidden)
    gates = hidden.sign_()
    by_neuron = product(x.mT, gates.mul_(product(by_logit.mT, layers.weights)))
    return Layers(by_neuron, by_weight, by_logit.sum(dim=-1, keepdim=True))
