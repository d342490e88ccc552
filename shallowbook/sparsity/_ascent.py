"""Gradient ascent on a network's correlation with random signs, for R = W = 1."""

import math

import torch
from torch import Tensor

from shallowbook.core._checks import check_integer
from shallowbook.sparsity._networks import dots, lift

_MOMENTUM = 0.7
_FEW_LEADERS = 16  # up to here, repeated maxima are quicker than topk
_REPAIR_ROUNDS = 200
_ROUNDS_PER_LOOK = 5  # a look at which neurons are mended makes a GPU wait
_OVERSHOOT = 1.5
_MARGIN = 1e-4  # far above float32's rounding, so that a silenced neuron stays silent in float64
_TINY = 1e-30


@torch.no_grad()
def ascend(
    x: Tensor,
    targets: Tensor,
    neurons: Tensor,
    *,
    active: int,
    bias_bound: float = 0.0,
    steps: int = 150,
) -> Tensor:
    """Climb a smoothed correlation, with a growing fine on each input's surplus neurons.

    At each input the `active` largest pre-activations earn their target, and the others pay the
    fine. The result obeys the norm bounds, but may not yet be sparse.

    Parameters
    ----------
    x : Tensor, shape (n, d)
        Inputs of length at most one.
    targets : Tensor, shape (..., m, n)
        Each neuron's output weight times each input's sign.
    neurons : Tensor, shape (..., m, d + 1)
        The starting rows :math:`(w_j, b_j)`. With no `bias_bound`, the biases count as zero.
    """
    check_integer("steps", steps, minimum=1)
    dim, unit = x.shape[1], _bias_unit(x, bias_bound)
    inputs = torch.nn.functional.pad(x, (0, 1), value=-unit) if unit else x
    # On the coordinate axes, a neuron's weights are its pre-activations: no product is needed.
    on_axes = inputs.shape == (len(x), len(x)) and inputs.equal(x.new_ones(len(x)).diag())
    # With the neurons' index first, each maximum over neurons runs along whole rows of memory.
    targets = targets.to(x).expand(*neurons.shape[:-1], -1).movedim(-2, 0).contiguous()
    rows = neurons.new_empty(*targets.shape[:-1], inputs.shape[1])
    weights, biases = rows[..., :dim], rows[..., dim:]
    weights.copy_(neurons.movedim(-2, 0)[..., :dim])
    if unit:
        biases.copy_(neurons.movedim(-2, 0)[..., dim:] / unit)

    # Only a broken tie can part neurons that start alike, or that meet in one or two dimensions.
    may_tie = dim <= 2 or (rows.double().sum(dim=-1).sort(dim=0).values.diff(dim=0) == 0).any()
    leaders = _leaders if may_tie or active > _FEW_LEADERS else _leaders_with_ties
    velocity = torch.zeros_like(rows)
    for step in range(steps):
        progress = step / max(1, steps - 1)
        fine, softness = 0.3 * (20 / 0.3) ** progress, 0.3 * 0.02**progress / math.sqrt(dim)
        z = rows.clone() if on_axes else dots(rows, inputs)
        pay = targets
        if active < len(z):
            pay = torch.lerp(z.new_full((), -fine), targets, leaders(z, active))
        # The clamp keeps the sigmoid out of the subnormal numbers, which are slow.
        slopes = z.mul_(1 / softness).clamp_(min=-40).sigmoid_().mul_(pay)
        gradient = slopes if on_axes else dots(slopes, inputs.T)
        velocity = gradient.add_(velocity, alpha=_MOMENTUM)
        speed = torch.linalg.vector_norm(velocity, dim=-1, keepdim=True).clamp_(min=_TINY)
        rows.addcdiv_(velocity, speed, value=0.15 * (1.01 - progress))
        weights /= torch.linalg.vector_norm(weights, dim=-1, keepdim=True).clamp_(min=1)
        if unit:
            biases.clamp_(-bias_bound / unit, bias_bound / unit)
    biases = (unit * rows[..., -1:]).clamp(-bias_bound, bias_bound)
    return torch.cat([weights, biases], dim=-1).movedim(0, -2)


def repair(x: Tensor, neurons: Tensor, *, active: int, bias_bound: float) -> Tensor:
    """Push each neuron off the inputs where it is surplus, then stretch it to its bounds."""
    inputs, metric = lift(x), x.new_tensor([1.0] * x.shape[1] + [_bias_unit(x, bias_bound) ** 2])
    reach = (inputs.square() @ metric).sqrt()
    leading = _leaders(dots(neurons, inputs).movedim(-2, 0), active).movedim(0, -2)
    exempt = (leading > 0) | (reach <= _TINY)
    ignored = torch.zeros_like(leading).masked_fill_(exempt, -math.inf).flatten(end_dim=-2)
    normals = inputs / reach.clamp(min=_TINY)[:, None]
    pushes = _OVERSHOOT * normals * metric

    rows = neurons.flatten(end_dim=-2).clone()
    pending = torch.arange(len(rows), device=x.device)
    for _ in range(_REPAIR_ROUNDS // _ROUNDS_PER_LOOK):
        moving = rows[pending]
        for _ in range(_ROUNDS_PER_LOOK):
            depth, worst = dots(moving, normals).add_(ignored).max(dim=-1)
            wrong = depth > -_MARGIN / 2
            moving -= (depth + _MARGIN).where(wrong, 0)[:, None] * pushes[worst]
        rows[pending] = moving
        pending, ignored = pending[wrong], ignored[wrong]
        if len(pending) == 0:
            break
    load = rows[:, :-1].norm(dim=-1)
    if bias_bound > 0:
        load = load.maximum(rows[:, -1].abs() / max(bias_bound, _TINY))
    return (rows / load.clamp(min=_TINY)[:, None]).reshape(neurons.shape)


def _leaders(z: Tensor, active: int) -> Tensor:
    """Put a one at the `active` largest entries along the first dimension, and zero elsewhere."""
    top = z.topk(min(active, len(z)), dim=0, sorted=False).indices
    return torch.zeros_like(z).scatter_(0, top, 1.0)


def _leaders_with_ties(z: Tensor, active: int) -> Tensor:
    """Do the same several times faster, by striking out maxima. Equal entries count as one."""
    leading, rest = torch.empty_like(z), z
    for _ in range(active - 1):
        torch.ge(rest, rest.amax(dim=0), out=leading)
        rest = rest.sub(leading, alpha=1 / _TINY)
    return torch.ge(z, rest.amax(dim=0), out=leading)


def _bias_unit(x: Tensor, bias_bound: float) -> float:
    """Let a bias move as slowly as a typical pre-activation, which is of size 1/√d."""
    return 1 / math.sqrt(x.shape[1]) if bias_bound > 0 else 0.0
