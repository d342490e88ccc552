"""Trials of the floor on squared loss, over all parities of three bits on the whole cube."""

from collections.abc import Sequence

import torch
from torch import Tensor

from shallowbook.core._device import row_blocks
from shallowbook.core._linalg import gram, product
from shallowbook.experiments._sweep import Row
from shallowbook.separation._bounds import loss_floors, parity_table
from shallowbook.separation._draws import indices
from shallowbook.separation._fixed import Predictor, random_relus
from shallowbook.separation._formula import boolean_cube
from shallowbook.separation._hidden import STEPS, silent_layer, train_hidden_layer
from shallowbook.separation._output import with_constant
from shallowbook.separation._trials_comparison import SAMPLES

_BITS = 3


def floor_trial(
    *, dim: int, widths: Sequence[int], generator: torch.Generator, device: torch.device
) -> list[Row]:
    """For each ``width``, return the ``floor`` and the ``loss`` of that many random ReLUs.

    Both allow a constant feature too, and are means over all of the parities.
    """
    cube = boolean_cube(dim).to(device)
    targets = parity_table(cube.float(), bits=_BITS)  # sums of signs are exact in float32
    floors = loss_floors(targets)
    relus = random_relus(max(widths), cube, generator=generator)
    squares, products = _moments(lambda x: with_constant(relus(x)).flip(1), cube, targets)
    return [
        {
            "width": width,
            "floor": floors[min(width + 1, targets.shape[1])],
            "loss": _loss(squares[: width + 1, : width + 1], products[: width + 1], len(cube)),
        }
        for width in widths
    ]


def learned_width_trial(
    *, dim: int, width: int, steps: int = STEPS, generator: torch.Generator, device: torch.device
) -> Row:
    """Run stage 1 on 8,192 points of one random parity, and then use the units as features.

    The row has the least squared loss on the cube for that parity, ``own``, and its mean over
    ``all`` of the parities.
    """
    cube = boolean_cube(dim).to(device)
    targets = parity_table(cube.float(), bits=_BITS)
    own = int(indices(targets.shape[1], 1, generator=generator))
    rows = indices(len(cube), SAMPLES, generator=generator).to(device)
    layer = silent_layer(width, dim=dim, generator=generator, device=device)
    layer = train_hidden_layer(
        layer, cube[rows], targets[rows, own], steps=steps, generator=generator
    )
    squares, products = _moments(lambda x: with_constant(layer(x)), cube, targets)
    return {
        "own": _loss(squares, products[:, own, None], len(cube)),
        "all": _loss(squares, products, len(cube)),
    }


def _moments(feature_map: Predictor, cube: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Sum the features' products with each other, and with the targets, over the cube."""
    squares = products = cube.new_zeros(())
    for rows in row_blocks(len(cube), targets.shape[1], cube.device, at_least=1024):
        features = feature_map(cube[rows])
        squares = squares + gram(features)
        products = products + product(features.T, targets[rows].double())
    return squares, products


def _loss(squares: Tensor, products: Tensor, inputs: int) -> float:
    """Return the mean loss of least squares on targets of ±1, from the normal equations."""
    weights = torch.linalg.pinv(squares, hermitian=True) @ products
    return max(0.0, 1 - float((weights * products).sum(dim=0).mean()) / inputs)
