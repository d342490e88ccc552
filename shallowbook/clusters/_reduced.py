"""The first step under Gaussian noise, exact in law, at a cost that is free of the dimension.

The algorithm commutes with rotations. So we rotate the latents into the first coordinates, and
the neurons into the next few. The other coordinates are never drawn.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import special
from torch import Tensor

from shallowbook.clusters._algorithm import sample_weights
from shallowbook.clusters._model import stacked_starts
from shallowbook.clusters._problem import LatentModel, idle_noise, sample_runs
from shallowbook.core import normal
from shallowbook.core._linalg import product
from shallowbook.core._random import random_signs, uniform

_JITTER = 1e-10  # relative; far above rounding, and far below anything that a run can detect


@dataclass(frozen=True)
class ScoreLaw:
    """The law of a fresh input's scores w_j·x in each run: s @ signal + z @ noise, z normal."""

    signal: Tensor  # (runs, latents, width)
    noise: Tensor  # (runs, at most width, width)

    def sample(self, n: int, *, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Draw the latents, of shape (runs, n, latents), and the scores, (runs, n, width)."""
        (runs, latents, _), device = self.signal.shape, self.signal.device
        s = random_signs(runs, n, latents, generator=generator, device=device)
        z = normal(runs, n, self.noise.shape[1], generator=generator, device=device)
        return s, product(z, self.noise).baddbmm_(s, self.signal)


def rotate(model: LatentModel) -> LatentModel:
    """Rotate a model so that each latent has one coordinate, and the rest are pure noise."""
    if model.flips:
        raise ValueError("model must have Gaussian noise to be rotated, not flips")
    return LatentModel(
        model.loadings.norm(dim=0).diag(),
        model.noise,
        padding=model.dim - model.latents,
        padding_noise=idle_noise(model),
    )


def reduced_step(
    model: LatentModel,
    label: Callable[[Tensor], Tensor],
    n: int,
    *,
    runs: int,
    width: int | None,
    generator: torch.Generator,
) -> ScoreLaw:
    """Take each run's step on `n` samples, from a random start of `width`, or the zero start."""
    model, device, latents = rotate(model), model.device, model.latents
    start = stacked_starts(runs, width, latents, generator=generator, device=device)
    if width is not None:
        idle = compressed_normal(runs, width, model.padding, generator=generator, device=device)
        neurons = torch.cat([start.neurons * math.sqrt(latents), idle], dim=-1)
        start = replace(start, neurons=neurons.div_(math.sqrt(model.dim)))

    seen = replace(model, padding=start.neurons.shape[-1] - latents)
    s, x = sample_runs(seen, runs, n, generator=generator)
    weights = sample_weights(x, label(s), start).mT

    # An unseen coordinate is independent of the gates. So it adds a column to the neurons that
    # is normal, with a covariance proportional to the weights' Gram matrix.
    root = fewer_columns(weights)
    unseen = compressed_normal(
        runs, root.shape[-1], model.dim - seen.dim, generator=generator, device=device
    )
    neurons = torch.cat([product(weights, x), product(model.padding_noise * root, unseen)], dim=-1)

    # Given its latents, a fresh input is normal, and so are its scores.
    signal = neurons[..., :latents] @ model.loadings
    neurons[..., :latents] *= model.noise
    neurons[..., latents:] *= model.padding_noise
    return ScoreLaw(signal.mT, fewer_columns(neurons).mT)


def fewer_columns(matrix: Tensor) -> Tensor:
    """Keep the inner products of a matrix's rows, with no more columns than rows."""
    if matrix.shape[-1] <= matrix.shape[-2]:
        return matrix
    gram = product(matrix, matrix.mT)
    # Neurons often repeat or vanish, and Cholesky's method needs a definite matrix.
    diagonal = gram.diagonal(dim1=-2, dim2=-1)
    vanishes = diagonal == 0
    diagonal.mul_(1 + _JITTER).masked_fill_(vanishes, 1)
    root: Tensor = torch.linalg.cholesky(gram)
    root.diagonal(dim1=-2, dim2=-1).masked_fill_(vanishes, 0)
    return root


def compressed_normal(
    runs: int, rows: int, columns: int, *, generator: torch.Generator, device: torch.device
) -> Tensor:
    """Draw standard normal matrices, rotated into at most `rows` columns (Bartlett's factor)."""
    if columns <= rows:
        return normal(runs, rows, columns, generator=generator, device=device)
    levels = uniform(runs, rows, generator=generator).numpy()
    chi_squares = 2 * special.gammaincinv((columns - np.arange(rows)) / 2, levels)
    factor = normal(runs, rows, rows, generator=generator, device=device).tril_()
    factor.diagonal(dim1=-2, dim2=-1).copy_(torch.from_numpy(chi_squares).sqrt())
    return factor
