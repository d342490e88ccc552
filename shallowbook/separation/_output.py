"""Stage 2: projected SGD on the output layer, while the hidden layer is frozen."""

import torch
from torch import Tensor

from shallowbook.core._checks import check_integer, check_number
from shallowbook.core._loops import as_tensor, library, sigmoid, view
from shallowbook.separation._draws import indices
from shallowbook.separation._model import HiddenLayer, Network, check_sample


def projected_sgd(
    features: Tensor,
    y: Tensor,
    *,
    radius: float = 100.0,
    step_size: float = 32.0,
    steps: int = 1000,
    batch: int = 128,
    generator: torch.Generator,
) -> Tensor:
    """Minimise the logistic loss of a linear model over the ball of `radius`, from zero.

    Each step draws `batch` rows with replacement. The result is the mean of the points at which
    the gradients were taken.
    """
    check_number("radius", radius)
    check_number("step_size", step_size)
    check_integer("steps", steps, minimum=1)
    check_integer("batch", batch, minimum=1)
    products = features * y[:, None]
    signed, limit = view(products), view(products.new_tensor(radius))
    xp = library(signed)
    weights, total = xp.zeros_like(signed[0]), xp.zeros_like(signed[0])
    for rows in view(indices(len(y), steps, batch, generator=generator).to(y.device)):
        total += weights
        chosen = signed[rows]
        weights += step_size / batch * (sigmoid(-(chosen @ weights)) @ chosen)
        weights *= radius / xp.maximum((weights @ weights) ** 0.5, limit)
    return as_tensor(total / steps)


def train_output_layer(
    layer: HiddenLayer, x: Tensor, y: Tensor, *, generator: torch.Generator
) -> Network:
    """Run :func:`projected_sgd` on the layer's features, which get no noise, and a constant."""
    check_sample(x, y)
    features = layer(x)
    scale = feature_scale(features)
    weights = projected_sgd(with_constant(features.div_(scale)), y, generator=generator)
    return Network(layer, weights[:-1] / scale, float(weights[-1]))


def feature_scale(features: Tensor) -> float:
    """Return the root mean square of the rows' lengths, or 1 if all are zero."""
    return float(features.norm(dim=1).square().mean().sqrt()) or 1.0


def with_constant(features: Tensor) -> Tensor:
    """Append a column of ones."""
    return torch.cat([features, features.new_ones(len(features), 1)], dim=1)
