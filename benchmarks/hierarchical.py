"""The race of the three-layer network's first stage."""

import math

import torch
from torch import Tensor

from benchmarks.race import Accuracy, Contest, Race, require
from shallowbook.core import hermite, make_generator
from shallowbook.hierarchical import FirstLayer, random_first_layer, random_target, train_feature


def _autograd(device: torch.device) -> Contest:
    """Both sides start from the samples and the frozen weights, and end with the weights u."""
    dim, degree, steps = 12, 2, 3600
    generator = make_generator(0, "hierarchical-autograd")
    target = random_target("cube", dim=dim, degree=degree, generator=generator, device=device)
    drawn = random_first_layer(dim=dim, degree=degree, generator=generator, device=device)
    neurons, offsets = drawn.neurons, drawn.offsets
    x, y = target.sample(16 * drawn.basis.size, generator=generator)

    def features() -> Tensor:
        return hermite(x @ neurons.T + offsets, degree=degree) / math.sqrt(len(neurons))

    ridge = drawn.default_ridge(len(y))
    step_size = 1 / (float(torch.linalg.matrix_norm(features(), 2)) ** 2 / len(y) + ridge)

    def ours() -> Tensor:
        layer = FirstLayer(neurons, offsets, degree=degree)
        return train_feature(x, y, layer, steps=steps, ridge=ridge, step_size=step_size)

    def peer() -> Tensor:
        cached, weights = features(), torch.zeros_like(offsets, requires_grad=True)
        for _ in range(steps):  # without torch.optim, whose bookkeeping would slow it
            loss = torch.nn.functional.mse_loss(cached @ weights, y)
            (gradient,) = torch.autograd.grad(loss, weights)
            with torch.no_grad():
                weights.mul_(1 - step_size * ridge).sub_(gradient, alpha=step_size / 2)
        return weights.detach()

    def compare(closed_form: Tensor, stepped: Tensor) -> Accuracy:
        difference = float((closed_form - stepped).abs().max())
        require(difference < 1e-9, f"the weights differ by {difference:.1e}")
        return {"largest difference": difference}

    return Contest(ours, peer, compare)


RACES = [Race("hierarchical-autograd", "autograd on cached features", 500, _autograd)]
