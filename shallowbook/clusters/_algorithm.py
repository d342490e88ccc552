"""Layerwise training: one step on the neurons, then ridge regression on the output weights."""

from torch import Tensor

from shallowbook.clusters._model import Inputs, ReluNetwork, scores_of
from shallowbook.clusters._readout import fit_readout
from shallowbook.core._linalg import product

RIDGE = 0.01


def train_layerwise(
    x: Tensor, y: Tensor, start: ReluNetwork, biases: Tensor, *, ridge: float = RIDGE
) -> ReluNetwork:
    """Step the neurons on the first half of the samples, and fit the output on the second.

    Parameters
    ----------
    x : Tensor, shape (n, dim)
    y : Tensor, shape (n,) with entries ±1, or (n, classes)
    start : ReluNetwork
        Where the gradient is taken.
    biases : Tensor, shape (width,)
        The biases of the second stage.
    ridge : float
        The output weights minimise the mean squared error plus ``ridge * ‖a‖²``.
    """
    if len(x) < 2 or len(x) != len(y):
        raise ValueError(f"x and y must share two or more rows; got {len(x)} and {len(y)}")
    if not (x.isfinite().all() and y.isfinite().all()):
        raise ValueError("x and y must be finite")
    half = len(x) // 2
    neurons = first_step(x[:half], y[:half], start)
    return fit_output(x[half:], y[half:], neurons, biases, ridge=ridge)


def first_step(x: Inputs, y: Tensor, start: ReluNetwork) -> Tensor:
    """Return the neurons after a unit step on -mean(y·f), with a decay that erases the start."""
    weights = sample_weights(x, y, start).mT
    return product(weights, x) if isinstance(x, Tensor) else weights @ x


def sample_weights(x: Inputs, y: Tensor, start: ReluNetwork) -> Tensor:
    """Return the weight that the step gives to sample i in neuron j, in entry (i, j).

    Leading axes, if any, count independent runs.
    """
    gates = scores_of(x, start.neurons).add_(start.biases[..., None, :]).gt_(0)
    labels = y.reshape(*gates.shape[:-1], -1) / gates.shape[-2]
    return gates.mul_(labels @ start.weights.reshape(*start.biases.shape, -1).mT)


def fit_output(
    x: Inputs, y: Tensor, neurons: Tensor, biases: Tensor, *, ridge: float = RIDGE
) -> ReluNetwork:
    """Scale each w·x to mean square one on `x`, and solve for the output weights."""
    readout = fit_readout(scores_of(x, neurons), y.reshape(len(y), -1), biases[None], ridge=ridge)
    weights = readout.weights.reshape(len(neurons), *y.shape[1:])
    intercept = readout.intercept.reshape(y.shape[1:])
    return ReluNetwork(neurons * readout.slopes.T, biases, weights, intercept)
