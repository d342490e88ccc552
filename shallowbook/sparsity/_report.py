"""How sparse a reader's own ReLU layer is, and what the bounds make of it."""

import math
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from shallowbook.core import resolve_device
from shallowbook.core._checks import check_dense_size
from shallowbook.core._device import Device, row_blocks
from shallowbook.sparsity._inputs import as_inputs, sample_bounds
from shallowbook.sparsity._networks import SparseClass, directions, lengths, lift


@dataclass(frozen=True)
class SparsityReport:
    """What :func:`~shallowbook.sparsity_report` measured. Print it for a table.

    Attributes
    ----------
    samples, dim, width : int
        n, d and m.
    active : int
        κ, the most neurons that are positive at one input.
    mean_active : float
        Their mean number.
    ball_active : int
        A lower bound on κ over the whole ball of radius R, from the inputs and two more points.
    weight_bound, bias_bound : float
        W and B, with each neuron's largest output weight absorbed.
    radius : float
        R, the length of the longest input.
    lower : float
        A lower bound on the complexity of the class with these m, κ, W and B.
    upper : float
        The least of `bounds`.
    bounds : dict
        Every bound of :func:`upper_bounds`, by name.
    """

    samples: int
    dim: int
    width: int
    active: int
    mean_active: float
    ball_active: int
    weight_bound: float
    bias_bound: float
    radius: float
    lower: float
    upper: float
    bounds: dict[str, float]

    def __str__(self) -> str:
        rows = {
            "samples, n": self.samples,
            "dimension, d": self.dim,
            "width, m": self.width,
            "most active at an input, kappa": self.active,
            "mean active": self.mean_active,
            "most active on the ball, at least": self.ball_active,
            "weight bound, W": self.weight_bound,
            "bias bound, B": self.bias_bound,
            "radius, R": self.radius,
            "complexity, at least": self.lower,
            **{f"at most ({name})": bound for name, bound in self.bounds.items()},
        }
        return "\n".join(
            f"{label:<34}{value:>10{'d' if isinstance(value, int) else '.4g'}}"
            for label, value in rows.items()
        )


def sparsity_report(
    hidden: nn.Linear, output: nn.Linear, X: Any, *, device: Device = "auto"
) -> SparsityReport:
    """Measure the network ``output(relu(hidden(x)))`` on `X`, and evaluate every bound.

    The class that the bounds describe holds each of the network's outputs, less its output bias.
    It is chosen after seeing `X`, so the bounds are no guarantee of generalisation.

    Parameters
    ----------
    hidden, output : torch.nn.Linear
        In any floating dtype, on any device. They are not changed.
    X : array-like, shape (n, d)
        The inputs of `hidden`: an array, list, DataFrame, tensor or sparse matrix. An array or
        tensor may have more leading dimensions, such as (sentences, tokens, d).
    device : str or torch.device

    Examples
    --------
    >>> hidden, output = nn.Linear(3, 3, bias=False), nn.Linear(3, 1)
    >>> _ = nn.init.eye_(hidden.weight), nn.init.constant_(output.weight, 2.0)
    >>> report = sparsity_report(hidden, output, torch.eye(3))
    >>> report.active, report.ball_active, report.weight_bound, report.bounds["envelope"]
    (1, 3, 2.0, 2.0)
    """
    where = resolve_device(device)
    neurons, outer = _rows("hidden", hidden, where), _rows("output", output, where)[:, :-1]
    width, dim = len(neurons), neurons.shape[1] - 1
    if outer.shape[1] != width:
        raise ValueError(f"hidden has {width} neurons, but output takes {outer.shape[1]}")
    if getattr(X, "ndim", 2) > 2:
        check_dense_size(X.shape, where)
        shape = math.prod(X.shape[:-1]), X.shape[-1]
        X = (X.to_dense() if isinstance(X, Tensor) else X).reshape(shape)
    x = as_inputs(X, where)
    if x.shape[1] != dim:
        raise ValueError(f"X has {x.shape[1]} columns, but hidden takes {dim}")

    scale, radius = outer.abs().amax(dim=0), float(lengths(x).max())
    weights, biases = lengths(neurons[:, :-1]), neurons[:, -1].abs()
    weight_bound, bias_bound = float((scale * weights).max()), float((scale * biases).max())
    if not math.isfinite(weight_bound + bias_bound + float((radius * weights + biases).max())):
        raise ValueError("the network overflows float64; rescale X, hidden or output")
    networks = SparseClass(
        width=width, active=width, weight_bound=weight_bound, bias_bound=bias_bound
    )
    counts = _active_counts(x, neurons)
    active = int(counts.max())
    bounds = sample_bounds(x, replace(networks, active=max(1, active)))
    if active == 0:
        bounds = dict.fromkeys(bounds, 0.0)  # the class holds only the zero function
    probe = radius * directions(directions(neurons[:, :-1]).sum(dim=0))
    # κ copies of a neuron and of its opposite make κ·w·x, as far as the width allows. A sum of
    # vectors with random signs has a mean length of at least 1/√2 of its root mean square.
    spread = float(lengths(x.flatten())) / len(x)
    linear = min(active, width / 2) * (weight_bound * spread)
    return SparsityReport(
        samples=len(x),
        dim=dim,
        width=width,
        active=active,
        mean_active=float(counts.double().mean()),
        ball_active=max(active, int(_active_counts(torch.stack([probe, -probe]), neurons).max())),
        weight_bound=networks.weight_bound,
        bias_bound=networks.bias_bound,
        radius=radius,
        lower=linear / math.sqrt(2),
        upper=min(bounds.values()),
        bounds=bounds,
    )


def _rows(name: str, layer: object, device: torch.device) -> Tensor:
    """Copy a layer as rows (w, b) that compute w·x - b."""
    if not isinstance(layer, nn.Linear):
        raise TypeError(f"{name} must be a torch.nn.Linear; got {type(layer).__name__}")
    if nn.parameter.is_lazy(layer.weight) or layer.weight.is_meta or layer.weight.numel() == 0:
        raise ValueError(f"{name} has no weights yet")
    if not layer.weight.is_floating_point():
        raise ValueError(f"{name} must have real floating weights; got {layer.weight.dtype}")
    weight = layer.weight.detach()
    bias = weight.new_zeros(len(weight)) if layer.bias is None else layer.bias.detach()
    rows = torch.cat([weight, -bias[:, None]], dim=1).to(device).double()
    if not rows.isfinite().all():
        raise ValueError(f"{name} has weights that are NaN or infinite")
    return rows


def _active_counts(x: Tensor, neurons: Tensor) -> Tensor:
    blocks = row_blocks(len(x), len(neurons), x.device, at_least=256)
    return torch.cat([(lift(x[rows]) @ neurons.T > 0).sum(dim=1) for rows in blocks])
