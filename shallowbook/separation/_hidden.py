"""Stage 1: noisy sign steps on the hidden layer, while the output layer is frozen."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from shallowbook.core import normal
from shallowbook.core._checks import check_integer, check_number
from shallowbook.core._loops import View, as_tensor, batches, library, sigmoid, view
from shallowbook.core._random import uniform
from shallowbook.separation._draws import indices
from shallowbook.separation._model import HiddenLayer, Network, check_sample

WIDTH = 128
STEPS = 3000
CUTOFF = 8.0

_JITTER = 0.05
_BIASES = (-2.0, 4.0)
_OFFSET = -3.0
_OUTPUT_GAIN = 40.0
_NOISE_WINDOWS = 16
_STEPS_PER_DRAW = 100


def silent_layer(
    width: int, *, dim: int, blocks: int = 1, generator: torch.Generator, device: torch.device
) -> HiddenLayer:
    """Start each unit near the AND of all of its literals, which no input meets.

    Weights are -1 plus normal noise of size 0.05, and biases are uniform on [-2, 4]. The inputs
    form `blocks` equal, consecutive blocks, and unit j reads only block j modulo `blocks`.
    """
    wired = _wiring(width, dim, blocks, device)
    weights = _JITTER * normal(width, 2 * dim, generator=generator, device=device) - 1
    low, high = _BIASES
    biases = low + (high - low) * uniform(width, generator=generator).to(device)
    return HiddenLayer(weights * wired, biases)


def gaussian_layer(
    width: int, *, dim: int, generator: torch.Generator, device: torch.device
) -> HiddenLayer:
    """Start from weights N(0, 1/d) and no bias, so that units fire without training or noise."""
    weights = normal(width, 2 * dim, generator=generator, device=device) / dim**0.5
    return HiddenLayer(weights, weights.new_zeros(width))


def frozen_network(layer: HiddenLayer, *, blocks: int = 1) -> Network:
    """Add stage 1's output layer: weights of 40 / (m × inputs to a unit), and an offset of -3."""
    return Network(layer, torch.full_like(layer.biases, _output_weight(layer, blocks)), _OFFSET)


def hidden_gradient(
    layer: HiddenLayer, x: Tensor, y: Tensor, noise: Tensor, *, cutoff: float = CUTOFF
) -> HiddenLayer:
    """Differentiate stage 1's mean loss on one batch, for a dense layer.

    `noise`, of shape (n, m), is added to the pre-activations. The loss is logistic, and flat
    where the margin y·f exceeds `cutoff`. An entry that is zero in exact arithmetic is zero here.
    """
    check_sample(x, y)
    parameters = _pack(layer)
    descent = _Descent(parameters, batch=len(y), output=_output_weight(layer, 1), cutoff=cutoff)
    counts = descent(view(_falsehoods(x)), view(y), view(noise))
    return _unpack(as_tensor(-descent.unit * counts))


def train_hidden_layer(
    layer: HiddenLayer,
    x: Tensor,
    y: Tensor,
    *,
    blocks: int = 1,
    steps: int = STEPS,
    step_size: float = 0.25,
    batch: int = 256,
    noise: float = 0.5,
    cutoff: float = CUTOFF,
    signed: bool = True,
    generator: torch.Generator,
) -> HiddenLayer:
    """Take noisy sign steps from `layer`, in float32, on batches drawn with replacement.

    A sign follows the typical batch, and ignores a term that most batches lack. So where the
    negatives outnumber the positives k times, each positive is drawn ⌊k⌋ times as often.

    Parameters
    ----------
    blocks : int
        The wiring, as in :func:`silent_layer`.
    noise : float
        The standard deviation of the noise on the pre-activations, per input to a unit. Each
        step reads it from a random window of one table, which is much quicker than drawing it.
    cutoff : float
        The margin beyond which an example stops pulling. ``math.inf`` gives the plain logistic
        loss, under which a weight that only ever helps grows at every step.
    signed : bool
        False steps along the gradient itself.
    """
    check_sample(x, y)
    check_integer("steps", steps, minimum=0)
    check_integer("batch", batch, minimum=1)
    check_number("step_size", step_size)
    check_number("noise", noise, allow_zero=True)
    if cutoff != math.inf:
        check_number("cutoff", cutoff)
    dim, width = x.shape[1], len(layer.biases)
    if layer.weights.shape[1] != 2 * dim:
        raise ValueError(f"the layer reads {layer.weights.shape[1] // 2} inputs; x has {dim}")

    wired = _wiring(width, dim, blocks, x.device)
    strides = view(step_size * _pack(HiddenLayer(wired, torch.ones_like(layer.biases))).float())
    parameters, false, y = _pack(layer).float(), _falsehoods(x), y.float()
    descent = _Descent(parameters, batch=batch, output=_output_weight(layer, blocks), cutoff=cutoff)
    xp = library(strides)
    for inputs, labels, shake in noisy_batches(
        false,
        y,
        width=width,
        steps=steps,
        batch=batch,
        sigma=noise * dim / blocks,
        generator=generator,
    ):
        step = descent(inputs, labels, shake)
        if signed:
            xp.clip(step, -1, 1, out=step)  # the sign of a whole number, and quicker to find
        else:
            step *= descent.unit
        step *= strides
        descent.parameters += step
    return _unpack(parameters.detach().to(x))


def noisy_batches(
    x: Tensor,
    y: Tensor,
    *,
    width: int,
    steps: int,
    batch: int,
    sigma: float,
    generator: torch.Generator,
) -> Iterator[tuple[View, View, View]]:
    """Yield each step's rows of `x`, their labels, and float32 noise for each row and unit."""
    pool, window = _balanced_rows(y), batch * width
    table = normal((_NOISE_WINDOWS + 1) * window, generator=generator, device=x.device)
    table = view(table.mul_(sigma).float())
    for done in range(0, steps, _STEPS_PER_DRAW):
        count = min(_STEPS_PER_DRAW, steps - done)
        rows = pool[indices(len(pool), count, batch, generator=generator).to(x.device)]
        starts = indices(_NOISE_WINDOWS * window, count, generator=generator).tolist()
        for (inputs, labels), start in zip(batches(x, y, rows), starts, strict=True):
            yield inputs, labels, table[start : start + window].reshape(batch, width)


class _Descent:
    """Minus the gradient at the packed `parameters`, as whole numbers of a small `unit`.

    A sign would turn a rounding error into a full step. So each example's pull is rounded up to a
    whole number, small enough for every sum and difference to be exact.
    """

    def __init__(self, parameters: Tensor, *, batch: int, output: float, cutoff: float) -> None:
        self.parameters, self._output, self._cutoff = view(parameters), output, cutoff
        self._full_pull = 1 / (torch.finfo(parameters.dtype).eps * batch)
        self.unit = output / (self._full_pull * batch)
        # Every step uses the same few arrays, which then stay in the cache.
        dim, width = len(parameters) // 2, parameters.shape[1]
        shapes = (
            (batch, dim + 1),
            (dim + 1, width),
            (batch, width),
            (batch, width),
            parameters.shape,
        )
        self._arrays = [view(parameters.new_empty(shape)) for shape in shapes]

    def __call__(self, falsehoods: View, y: View, noise: View) -> View:
        """Take one batch. The next call overwrites the result."""
        false, folded, preactivations, fires, counts = self._arrays
        xp, dim = library(false), len(folded) - 1
        false[:] = falsehoods

        # Half of z is one minus the other half, which halves the work in both products.
        xp.subtract(self.parameters[:dim], self.parameters[dim + 1 :], out=folded[:dim])
        xp.sum(self.parameters[dim:], 0, out=folded[dim])
        xp.matmul(false, folded, out=preactivations)
        preactivations += noise
        xp.greater(preactivations, 0, out=fires)
        margin = y * (self._output * xp.linalg.vecdot(preactivations, fires) + _OFFSET)

        pull = y * (xp.floor(self._full_pull * sigmoid(-margin)) + 1) * (margin < self._cutoff)
        false *= pull[:, None]
        xp.matmul(false.T, fires, out=counts[: dim + 1])
        xp.subtract(counts[dim], counts[:dim], out=counts[dim + 1 :])
        return counts


def _balanced_rows(y: Tensor) -> Tensor:
    rows = torch.arange(len(y), device=y.device)
    positives, negatives = rows[y > 0], rows[y < 0]
    copies = max(1, len(negatives) // max(1, len(positives)))
    return torch.cat([negatives, positives.repeat(copies)])


def _falsehoods(x: Tensor) -> Tensor:
    """Return the first half of z, and a column of ones for the bias, at a byte an entry."""
    return torch.cat([x < 0, x.new_ones(len(x), 1, dtype=torch.bool)], dim=1).to(torch.int8)


def _pack(layer: HiddenLayer) -> Tensor:
    """Stack the rows that match :func:`_falsehoods`, and then those for the other half of z."""
    when_false, when_true = layer.weights.T.chunk(2)
    return torch.cat([when_false, layer.biases[None], when_true]).contiguous()


def _unpack(parameters: Tensor) -> HiddenLayer:
    dim = len(parameters) // 2
    weights = torch.cat([parameters[:dim], parameters[dim + 1 :]]).T.contiguous()
    return HiddenLayer(weights, parameters[dim].clone())


def _output_weight(layer: HiddenLayer, blocks: int) -> float:
    width, literals = layer.weights.shape
    return _OUTPUT_GAIN * 2 * blocks / (width * literals)


def _wiring(width: int, dim: int, blocks: int, device: torch.device) -> Tensor:
    """Return 1 where a unit reads a literal and 0 elsewhere, with shape (m, 2d)."""
    check_integer("width", width, minimum=1)
    check_integer("blocks", blocks, minimum=1)
    if dim % blocks:
        raise ValueError(f"blocks={blocks} does not divide the {dim} feature(s) into equal blocks")
    if width < blocks:
        raise ValueError(f"width={width} leaves some of the {blocks} blocks without a unit")
    block_of_literal = (torch.arange(dim, device=device) // (dim // blocks)).repeat(2)
    return (torch.arange(width, device=device)[:, None] % blocks == block_of_literal).double()
