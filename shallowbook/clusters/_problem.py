"""Inputs whose features are noisy copies of a few latent signs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from shallowbook.core import normal, resolve_device
from shallowbook.core._checks import check_flag, check_integer, check_number
from shallowbook.core._device import Device
from shallowbook.core._random import random_signs, uniform


@dataclass(frozen=True)
class LatentModel:
    """The law of an input x = Ms + noise, where s is a uniform vector of signs.

    Make one with :func:`clustered_model` or :func:`unstructured_model`.

    Attributes
    ----------
    loadings : Tensor, shape (features, latents)
        The matrix M, with one nonzero entry in each row.
    noise : float
        The standard deviation τ of each of those features, given s.
    flips : bool
        Whether the noise flips signs. Otherwise it is Gaussian.
    padding, padding_noise : int, float
        How many features of pure Gaussian noise follow, and their standard deviation.
    """

    loadings: Tensor
    noise: float
    flips: bool = False
    padding: int = 0
    padding_noise: float = 1.0

    @property
    def dim(self) -> int:
        return len(self.loadings) + self.padding

    @property
    def latents(self) -> int:
        return self.loadings.shape[1]

    @property
    def device(self) -> torch.device:
        return self.loadings.device

    def sample(self, n: int, *, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Draw the latents s, of shape (n, latents), and the inputs x, of shape (n, dim)."""
        check_integer("n", n, minimum=0)
        s = random_signs(n, self.latents, generator=generator, device=self.device)
        x = s @ self.loadings.T
        if self.flips:
            draws = uniform(*x.shape, generator=generator, device=self.device)
            x = draws.lt_(x.add_(1).div_(2)).mul_(2).sub_(1)  # +1 with probability (1 + x)/2
        elif self.noise:
            x.add_(normal(*x.shape, generator=generator, device=self.device), alpha=self.noise)
        if self.padding:
            idle = normal(n, self.padding, generator=generator, device=self.device)
            x = torch.cat([x, idle.mul_(self.padding_noise)], dim=1)
        return s, x


def clustered_model(
    sizes: Sequence[int],
    *,
    snr: float,
    flips: bool = False,
    generator: torch.Generator,
    device: Device = "cpu",
) -> LatentModel:
    """Give each latent a cluster of features, with variance one and loadings of random sign.

    Parameters
    ----------
    sizes : sequence of int
        The number of features in each cluster.
    snr : float
        One feature's signal-to-noise ratio ρ = μ²/τ², where ±μ is its loading and μ² + τ² = 1.
    flips : bool
        If true, a feature is a sign that is flipped with probability (1 - μ)/2.

    Examples
    --------
    >>> model = clustered_model([2, 1], snr=9 / 16, generator=torch.Generator())
    >>> model.loadings.abs().tolist(), model.noise
    ([[0.6, 0.0], [0.6, 0.0], [0.0, 0.6]], 0.8)
    """
    if len(sizes) == 0:
        raise ValueError("sizes must hold at least one cluster")
    for size in sizes:
        check_integer("each of sizes", size, minimum=1)
    check_number("snr", snr)
    check_flag("flips", flips)
    where = resolve_device(device)
    identity = torch.eye(len(sizes), dtype=torch.float64, device=where)
    membership = identity.repeat_interleave(torch.tensor(list(sizes), device=where), dim=0)
    orientation = random_signs(len(membership), 1, generator=generator, device=where)
    loadings = math.sqrt(snr / (1 + snr)) * orientation * membership
    return LatentModel(loadings, noise=math.sqrt(1 / (1 + snr)), flips=flips)


def unstructured_model(dim: int, *, latents: int, device: Device = "cpu") -> LatentModel:
    """Show each latent once, exactly, among `dim` uncorrelated features of variance one."""
    check_integer("latents", latents, minimum=1)
    check_integer("dim", dim, minimum=latents)
    identity = torch.eye(latents, dtype=torch.float64, device=resolve_device(device))
    return LatentModel(identity, noise=0.0, padding=dim - latents)


def sample_runs(
    model: LatentModel, runs: int, n: int, *, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Draw `n` samples for each run, stacked on a leading axis."""
    s, x = model.sample(runs * n, generator=generator)
    return s.unflatten(0, (runs, n)), x.unflatten(0, (runs, n))


def idle_noise(model: LatentModel) -> float:
    """Return the standard deviation of x in the directions that hold no latent."""
    if not model.padding:
        return model.noise
    if len(model.loadings) > model.latents and model.padding_noise != model.noise:
        raise ValueError("model must have the same noise in all directions that hold no latent")
    return model.padding_noise
