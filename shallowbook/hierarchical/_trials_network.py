"""Trials of the whole network: refinement, clipping and transfer."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from shallowbook.core import normal
from shallowbook.core._mlp import minibatches
from shallowbook.experiments._sweep import Row
from shallowbook.hierarchical._basis import HermitePolynomial
from shallowbook.hierarchical._feature import FirstLayer, train_feature
from shallowbook.hierarchical._link import Link, train_link
from shallowbook.hierarchical._network import ThreeLayerNetwork, first_share, refine_jointly
from shallowbook.hierarchical._problem import LinkName, RiskMeter
from shallowbook.hierarchical._task import draw_task

_ADAM_EPOCHS, _ADAM_BATCH, _ADAM_RATE = 30, 256, 0.01


def network_trial(
    *,
    link: LinkName,
    dim: int,
    degree: int,
    sizes: Sequence[int],
    clip: float = 0.0,
    refine: bool = False,
    generator: torch.Generator,
    device: torch.device,
) -> list[Row]:
    """Measure the feature error and the risk, with each of `sizes` samples in all.

    The column ``method`` is ``"layerwise"``, and with `refine` also ``"refined"``.
    """
    task = draw_task(link, dim, degree, generator, device)
    x, y = task.target.sample(max(sizes), generator=generator)
    meter = RiskMeter(task.target, generator=generator)
    rows = []
    for n in sizes:
        networks = {"layerwise": task.train(x[:n], y[:n], clip=clip)}
        if refine:
            networks["refined"] = refine_jointly(networks["layerwise"], x[:n], y[:n])
        for method, network in networks.items():
            error, risk = task.target.feature_error(network.feature), meter.risk(network(meter.x))
            rows.append({"method": method, "n": n, "error": error, "risk": risk})
    return rows


def adam_trial(
    *, link: LinkName, dim: int, n: int, generator: torch.Generator, device: torch.device
) -> Row:
    """Measure the risk at a quadratic feature before and after refinement by Adam."""
    target, layer, untrained = draw_task(link, dim, 2, generator, device)
    x, y = target.sample(n, generator=generator)
    meter, cut = RiskMeter(target, generator=generator), first_share(n)
    weights = train_feature(x[:cut], y[:cut], layer)
    feature = layer.feature(weights)
    before = ThreeLayerNetwork(feature, train_link(feature(x[cut:]), y[cut:], untrained))
    after = _refine_by_adam(layer, weights, before.link, x, y, generator)
    return {"before": meter.risk(before(meter.x)), "after": meter.risk(after(meter.x))}


def transfer_trial(
    *,
    dim: int,
    source_n: int,
    n: int,
    new_links: Sequence[LinkName],
    generator: torch.Generator,
    device: torch.device,
) -> list[Row]:
    """Learn a quadratic feature from the tanh link, then fit other links to it on n samples."""
    source, layer, untrained = draw_task("tanh", dim, 2, generator, device)
    learned = layer.feature(train_feature(*source.sample(source_n, generator=generator), layer))
    guess = normal(layer.basis.size, generator=generator, device=device)
    features = {"learned": learned, "random": HermitePolynomial(layer.basis, guess / guess.norm())}
    rows = []
    for name in new_links:
        target = replace(source, link=name)
        x, y = target.sample(n, generator=generator)
        meter = RiskMeter(target, generator=generator)
        risks = {
            kind: meter.risk(train_link(feature(x), y, untrained)(feature(meter.x)))
            for kind, feature in features.items()
        }
        rows.append({"link": name, **risks})
    return rows


def _refine_by_adam(
    layer: FirstLayer, weights: Tensor, link: Link, x: Tensor, y: Tensor, generator: torch.Generator
) -> ThreeLayerNetwork:
    """Train both layers' weights together, each at a rate in proportion to its size."""
    basis_values = layer.basis.at(x).T.contiguous()  # a third as many as the neurons' values
    inner, outer = (start.clone().requires_grad_() for start in (weights, link.weights))
    groups = [
        {"params": [each], "lr": _ADAM_RATE * float(each.detach().square().mean().sqrt())}
        for each in (inner, outer)
    ]
    optimizer = torch.optim.Adam(groups, fused=True)
    steps = _ADAM_EPOCHS * math.ceil(len(y) / _ADAM_BATCH)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    batches = minibatches(basis_values, y, size=_ADAM_BATCH, generator=generator)
    for inputs, labels in itertools.islice(batches, steps):
        optimizer.zero_grad()
        values = inputs @ layer.feature(inner).coefficients
        torch.nn.functional.mse_loss(replace(link, weights=outer)(values), labels).backward()
        optimizer.step()
        schedule.step()
    return ThreeLayerNetwork(layer.feature(inner.detach()), replace(link, weights=outer.detach()))
