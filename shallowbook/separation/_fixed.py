"""Fixed features: maps chosen before any data, under a tuned logistic regression."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from shallowbook.core import normal, relu_ntk
from shallowbook.core._device import check_memory, row_blocks
from shallowbook.core._linalg import product
from shallowbook.core._loops import as_tensor, library, view
from shallowbook.separation._logistic import logistic_path
from shallowbook.separation._model import check_sample, error_rate
from shallowbook.separation._output import with_constant

RIDGES = (1e-3, 1e-4, 1e-5, 1e-6, 1e-7)

Predictor = Callable[[Tensor], Tensor]
# Features are known by two functions: the product of their kernel matrix with a vector, and the way
# from columns of coefficients on the training points to a function with as many columns.
Features = tuple[Predictor, Callable[[Tensor], Predictor]]


@dataclass(frozen=True)
class FixedFit:
    """A linear model on fixed features, and the ridge that it was fitted with."""

    scores: Predictor
    ridge: float

    def __call__(self, x: Tensor) -> Tensor:
        return self.scores(x)

    def error(self, x: Tensor, y: Tensor) -> float:
        """Return the share of the labels `y` that it gets wrong."""
        return error_rate(self(x), y)


def fit_fixed(
    features: str,
    x: Tensor,
    y: Tensor,
    *,
    validation: tuple[Tensor, Tensor],
    ridges: Sequence[float] = RIDGES,
    generator: torch.Generator,
) -> FixedFit:
    """Fit a logistic regression at each ridge, and keep the one that errs least on `validation`.

    Features are scaled to a mean squared length of one and held in float32.

    Parameters
    ----------
    features : str
        ``"linear"``; ``"quadratic"``, for all monomials of degree at most 2; ``"relu-N"``, for N
        random ReLUs with weights N(0, 1/d) and biases N(0, 1); ``"cubic"``, for the kernel
        ((c + 1/4) / (5/4))³, where c = (x·x' + 1) / (d + 1); or ``"ntk"``, for the tangent kernel
        of a two-layer ReLU network with biases.
    """
    check_sample(x, y)
    times_kernel, predictor = _features(features, x.float(), generator)
    path = logistic_path(lambda c: times_kernel(c.float()).double(), y.double(), ridges=ridges)
    coefficients = torch.stack(list(path), dim=1).float()
    errors = [error_rate(s, validation[1]) for s in predictor(coefficients)(validation[0]).T]
    best = errors.index(min(errors))
    chosen = predictor(coefficients[:, best, None])
    return FixedFit(lambda inputs: chosen(inputs)[:, 0], ridges[best])


def random_relus(count: int, x: Tensor, *, generator: torch.Generator) -> Predictor:
    """Draw `count` ReLU features for inputs like `x`."""
    dim = x.shape[1]
    weights = normal(dim, count, generator=generator, device=x.device) / dim**0.5
    biases = normal(count, generator=generator, device=x.device)
    # Each feature's values lie together in memory, which is how the fit reads them.
    return lambda inputs: product(weights.to(inputs).T, inputs.T).T.add_(biases.to(inputs)).relu_()


def _features(name: str, x: Tensor, generator: torch.Generator) -> Features:
    kind, _, count = name.partition("-")
    if name == "linear":
        return _explicit(lambda inputs: inputs, x)
    if kind == "relu" and count.isdecimal() and int(count) > 0:
        return _explicit(random_relus(int(count), x, generator=generator), x)
    if name == "quadratic":
        return _quadratic(x)
    if name in _KERNELS:
        return _implicit(_KERNELS[name], x)
    raise ValueError(
        f"unknown features {name!r}; choose from linear, quadratic, relu-N, cubic, ntk"
    )


def _explicit(feature_map: Predictor, x: Tensor) -> Features:
    """Hold every feature's value at every training point. A constant feature comes with them."""
    matrix = feature_map(x).T.contiguous()
    squared_scale = float(matrix.norm(dim=1).square().sum()) / len(x) or 1.0
    blocks = [view(matrix[rows]) for rows in row_blocks(len(matrix), len(x), x.device, at_least=16)]

    def times_kernel(coefficients: Tensor) -> Tensor:
        # Reading the matrix is the cost, so each block is used twice while it is in the cache.
        c = view(coefficients)
        return as_tensor(sum((block @ c) @ block for block in blocks) / squared_scale + c.sum())

    def predictor(coefficients: Tensor) -> Predictor:
        slopes, offset = product(matrix, coefficients) / squared_scale, coefficients.sum(dim=0)
        return _by_blocks(lambda inputs: product(feature_map(inputs), slopes) + offset)

    return times_kernel, predictor


def _quadratic(x: Tensor) -> Features:
    """Never list the monomials: a rule on them is a quadratic form in (x, 1), and a constant."""
    lifted = with_constant(x)
    monomials = x.shape[1] * (x.shape[1] + 1) // 2

    def rule(coefficients: Tensor) -> Predictor:
        # The form counts each monomial twice, and a square is no new feature.
        form = product(lifted.T * coefficients, lifted).fill_diagonal_(0) / (2 * monomials)
        return lambda points: product(points, form).mul_(points).sum(dim=1) + coefficients.sum()

    def predictor(coefficients: Tensor) -> Predictor:
        rules = [rule(column) for column in coefficients.T]
        return _by_blocks(lambda inputs: torch.stack([f(with_constant(inputs)) for f in rules], 1))

    return lambda coefficients: rule(coefficients)(lifted), predictor


def _implicit(kernel: Callable[[Tensor, Tensor], Tensor], x: Tensor) -> Features:
    """Hold the kernel matrix as tiles that fit the cache, and only those of one triangle."""
    check_memory(2 * len(x) ** 2, x.device, what="the kernel matrix", remedy="use fewer rows")

    def lifted(inputs: Tensor) -> Tensor:
        return with_constant(inputs) / (x.shape[1] + 1) ** 0.5

    anchors, sides = lifted(x), _sides(x)
    tiles = [
        (rows, columns, view(kernel(anchors[rows], anchors[columns])))
        for rows, columns in itertools.combinations_with_replacement(sides, 2)
    ]

    def times_kernel(coefficients: Tensor) -> Tensor:
        c = view(coefficients)
        values = library(c).zeros_like(c)
        for rows, columns, tile in tiles:
            values[rows] += tile @ c[columns]
            if rows != columns:
                values[columns] += c[rows] @ tile
        return as_tensor(values)

    def predictor(coefficients: Tensor) -> Predictor:
        def scores(inputs: Tensor) -> Tensor:
            points = lifted(inputs)
            parts = [product(kernel(points, anchors[side]), coefficients[side]) for side in sides]
            return torch.stack(parts).sum(dim=0)

        return _by_blocks(scores)

    return times_kernel, predictor


def _by_blocks(scores: Predictor) -> Predictor:
    return lambda inputs: torch.cat([scores(inputs[rows].float()) for rows in _sides(inputs)])


def _sides(x: Tensor) -> list[slice]:
    """Cut the rows into the sides of square tiles: 384 on a CPU, and 4,096 on a GPU."""
    return list(row_blocks(len(x), 4096, x.device, at_least=384))


def _cubic(first: Tensor, second: Tensor) -> Tensor:
    return product(first / 1.25, second.T).add_(0.25 / 1.25).pow_(3)


_KERNELS = {"cubic": _cubic, "ntk": relu_ntk}
