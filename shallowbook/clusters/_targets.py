"""Boolean functions of the latents."""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor

from shallowbook.core import resolve_device
from shallowbook.core._checks import check_choice, check_integer
from shallowbook.core._device import Device
from shallowbook.core._random import random_signs

Target = Callable[[Tensor], Tensor]
TargetName = Literal["majority", "parity", "parity2", "parity3", "mux", "dnf"]

_MAX_LATENTS = 20
# Each rule, after the fewest latents that it needs.
_RULES: dict[str, tuple[int, Target]] = {
    "majority": (1, lambda s: s.sum(dim=-1).sign()),
    "parity": (1, lambda s: s.prod(dim=-1)),
    "parity2": (2, lambda s: s[..., :2].prod(dim=-1)),
    "parity3": (3, lambda s: s[..., :3].prod(dim=-1)),
    "mux": (3, lambda s: torch.where(s[..., 0] > 0, s[..., 1], s[..., 2])),
    "dnf": (4, lambda s: torch.maximum(s[..., :2].amin(dim=-1), s[..., 2:4].amin(dim=-1))),
}


def boolean_target(name: TargetName) -> Target:
    """Return a function from rows of latent signs to labels ±1.

    ``"majority"`` and ``"parity"`` use all the latents, ``"parity2"`` is s₁s₂, ``"parity3"`` is
    s₁s₂s₃, ``"mux"`` is s₂ if s₁ = 1 and s₃ otherwise, and ``"dnf"`` is (s₁ and s₂) or
    (s₃ and s₄).

    Examples
    --------
    >>> boolean_target("parity2")(corners(2)).tolist()
    [1.0, -1.0, -1.0, 1.0]
    """
    check_choice("target", name, TargetName)
    fewest, rule = _RULES[name]

    def target(s: Tensor) -> Tensor:
        latents = s.shape[-1]
        if latents < fewest:
            raise ValueError(f"{name} needs at least {fewest} latents; got {latents}")
        if name == "majority" and latents % 2 == 0:
            raise ValueError(f"majority needs an odd number of latents; got {latents}")
        return rule(s)

    return target


def random_target(latents: int, *, generator: torch.Generator, device: torch.device) -> Target:
    """Draw a truth table uniformly."""
    table = random_signs(len(corners(latents)), generator=generator, device=device)
    place_values = 2 ** torch.arange(latents, device=device)
    return lambda s: table[((s > 0) * place_values).sum(dim=-1)]


def corners(latents: int, *, device: Device = "cpu") -> Tensor:
    """List every vector of `latents` signs, as the rows of a float64 tensor."""
    check_integer("latents", latents, minimum=1)
    if latents > _MAX_LATENTS:
        raise ValueError(f"latents must be at most {_MAX_LATENTS} to list them all; got {latents}")
    where = resolve_device(device)
    bits = torch.arange(2**latents, device=where)[:, None] >> torch.arange(latents, device=where)
    return 2 * (bits & 1).double() - 1
