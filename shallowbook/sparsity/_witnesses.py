"""The search for a network of the class that correlates well with given signs."""

import torch
from torch import Tensor

from shallowbook.core import normal
from shallowbook.core._device import check_memory, row_blocks
from shallowbook.core._random import permutation
from shallowbook.sparsity._ascent import ascend, repair
from shallowbook.sparsity._certificate import certified_value, may_be_active
from shallowbook.sparsity._networks import SparseClass, directions, dots, earnings, lengths, lift

_INSIDE = 1 - 1e-10  # so that rounding cannot carry a neuron past its bound
_LEAN = 1e-9  # keeps an aimed neuron clearly off the inputs that are orthogonal to its own
_NEGLIGIBLE = 1e-8  # of the envelope; the two constants above cost less
_FIRST_NOISE, _RESTART_NOISE = 0.5, 1.5  # restarts help only if they begin somewhere else


def witness_values(
    x: Tensor,
    signs: Tensor,
    networks: SparseClass,
    *,
    generator: torch.Generator,
    restarts: int = 1,
) -> Tensor:
    """Bound from below, for each row of signs, the best correlation that the class reaches.

    Each bound is the :func:`certified_value` of a network that is sparse on `x`: the best of an
    affine function, a set of neurons aimed at single inputs, and `restarts` runs of ascent.

    Parameters
    ----------
    x : Tensor, shape (n, d)
    signs : Tensor, shape (draws, n)

    Returns
    -------
    Tensor, shape (draws,)
    """
    x, signs = x.double(), signs.double()
    n, dim = x.shape
    width = min(networks.width, networks.active * n)  # no more can be active anywhere
    check_memory(
        64 * width * (n + dim),
        x.device,
        what=f"a search with {width} neurons on {n} inputs",
        remedy="pass fewer rows or a smaller width",
    )

    def value(block: Tensor, neurons: Tensor) -> Tensor:
        return certified_value(x, block, neurons, networks)

    blocks = [signs[rows] for rows in row_blocks(len(signs), width * (n + dim) // 4, x.device)]
    best = torch.cat([value(b, affine_witness(x, b, networks)) for b in blocks])
    if networks.weight_bound * float(lengths(x).max()) == 0:
        return best  # the class holds only constants

    aimed = _aimed_neurons(x, networks, count=width)
    best = best.maximum(torch.cat([value(b, _pack(x, b, aimed, networks)) for b in blocks]))
    largest_outputs = networks.weight_bound * lengths(x) + networks.bias_bound
    envelope = networks.active * (signs.abs() * largest_outputs).mean(dim=1)
    if (best >= (1 - _NEGLIGIBLE) * envelope).all():
        return best  # no network earns more

    search = _Search(x, networks, width=width)
    repeated = signs.repeat(restarts, 1)
    noise = [_FIRST_NOISE] * len(signs) + [_RESTART_NOISE] * (len(repeated) - len(signs))
    found = [
        value(repeated[rows], search(repeated[rows], noise[rows], generator))
        for rows in row_blocks(len(repeated), width * (n + dim) // 4, x.device)
    ]
    return best.maximum(torch.cat(found).reshape(restarts, -1).amax(dim=0))


def affine_witness(x: Tensor, signs: Tensor, networks: SparseClass) -> Tensor:
    """Build κ (w·x - b) from κ copies of a neuron and κ of its opposite.

    It is sparse everywhere. A narrow class gets as many copies as fit, the better half first.
    """
    weight = _INSIDE * networks.weight_bound * directions(signs @ x)
    bias = -networks.bias_bound * signs.sum(dim=-1, keepdim=True).sign()
    neuron = torch.cat([weight, bias], dim=-1)
    pair = torch.stack([neuron, -neuron], dim=-2)
    order = earnings(dots(pair, lift(x)).relu_(), signs).argsort(dim=-1, descending=True)
    pair = pair.take_along_dim(order[..., None], dim=-2)
    return pair.repeat_interleave(networks.active, dim=-2)[..., : networks.width, :]


def _aimed_neurons(x: Tensor, networks: SparseClass, *, count: int) -> Tensor:
    """Aim a neuron at each of the most frequent inputs, with a bias that shuts out the others."""
    points, repeats = x.unique(dim=0, return_counts=True)
    chosen = repeats.argsort(descending=True, stable=True)[:count]
    aims = directions(points)
    weights = _INSIDE * networks.weight_bound * directions(aims[chosen] - _LEAN * aims.sum(dim=0))
    heights = weights @ points.T
    own = heights.gather(1, chosen[:, None])
    rivals = heights.scatter(1, chosen[:, None], 0.0).amax(dim=1, keepdim=True)
    biases = (rivals + _LEAN * own).clamp(0, networks.bias_bound)
    return torch.cat([weights, biases], dim=1)


def _pack(
    x: Tensor, signs: Tensor, pool: Tensor, networks: SparseClass, *, copies: bool = True
) -> Tensor:
    """Take neurons from the pool, best first, while the width and every input have room.

    Without `copies`, every neuron gets its turn before any is taken twice.
    """
    draws, size = len(signs), pool.shape[-2]
    worth = earnings(dots(pool, lift(x)).relu_(), signs)
    order = worth.argsort(dim=-1, descending=True, stable=True)[..., None]
    on = may_be_active(x, pool).expand(draws, -1, -1).take_along_dim(order, dim=1)
    pool = pool.expand(draws, -1, -1).take_along_dim(order, dim=1)

    room = order.new_full((draws, len(x)), networks.active)
    width = min(networks.width, networks.active * len(x))
    slots, taken = order.new_full((draws,), width), order.new_zeros((draws, size))
    for limit in [networks.active] if copies else [1, networks.active]:
        for j in range(size):
            fit = room.where(on[:, j], limit).amin(dim=1).clamp(max=limit).minimum(slots)
            room -= fit[:, None] * on[:, j]
            slots -= fit
            taken[:, j] += fit
    return _repeated(pool, taken, width)


def _repeated(pool: Tensor, counts: Tensor, size: int) -> Tensor:
    """Repeat each row by its count, and fill up to `size` rows with zeros."""
    places = torch.arange(size, device=pool.device).repeat(len(pool), 1)
    source = torch.searchsorted(counts.cumsum(dim=1), places, right=True)
    return torch.nn.functional.pad(pool, (0, 0, 0, 1)).take_along_dim(source[..., None], dim=1)


class _Search:
    """Ascent and repair, on a copy of the inputs that is scaled, rotated and in float32."""

    def __init__(self, x: Tensor, networks: SparseClass, *, width: int) -> None:
        self.x, self.networks, self.width = x, networks, width
        radius = float(lengths(x).max())
        self.reach = networks.weight_bound * radius
        self.bias_bound = min(1.0, networks.bias_bound / self.reach)
        # Only the span of the inputs matters.
        self.basis = torch.linalg.qr(x.T / radius).Q if x.shape[1] > len(x) else None
        self.points = (x / radius if self.basis is None else x / radius @ self.basis).float()

    def __call__(self, signs: Tensor, noise: list[float], generator: torch.Generator) -> Tensor:
        neurons, targets = self._start(signs.float(), noise, generator)
        active, bound = self.networks.active, self.bias_bound
        neurons = ascend(self.points, targets, neurons, active=active, bias_bound=bound)
        neurons = repair(self.points, neurons, active=active, bias_bound=bound).double()
        return _pack(self.x, signs, self._restored(neurons), self.networks, copies=False)

    def _start(
        self, signs: Tensor, noise: list[float], generator: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        """Start each neuron near an input, with that input's sign as its output weight."""
        n, dim = self.points.shape
        orders, jitters = [], []
        for size in noise:  # draw by draw, so that a start does not depend on the size of a block
            orders.append(permutation(n, generator=generator))
            jitters.append(size * normal(self.width, dim, generator=generator).float())
        homes = torch.stack(orders).repeat(1, -(-self.width // n))[:, : self.width].to(signs.device)
        jitter = torch.stack(jitters).to(signs.device) / dim**0.5
        weights = directions(directions(self.points)[homes] + jitter)
        targets = signs.gather(1, homes)[:, :, None] * signs[:, None, :]
        return torch.nn.functional.pad(weights, (0, 1)), targets

    def _restored(self, neurons: Tensor) -> Tensor:
        weights = neurons[..., :-1] if self.basis is None else neurons[..., :-1] @ self.basis.T
        weights = weights / weights.norm(dim=-1, keepdim=True).clamp(min=1)
        bound = self.networks.bias_bound
        biases = (self.reach * neurons[..., -1:]).clamp(-bound, bound)
        return torch.cat([_INSIDE * self.networks.weight_bound * weights, biases], dim=-1)
