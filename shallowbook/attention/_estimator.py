"""The two-stage algorithm as a scikit-learn regressor."""

import math
import warnings
from typing import Any, Self, cast

import numpy as np
import torch
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from shallowbook.attention._algorithm import select_and_train
from shallowbook.attention._model import GatedNetwork, flat_gates, train_output_layer
from shallowbook.attention._selection import check_alpha
from shallowbook.attention._theory import ALPHA, kept_rank
from shallowbook.core import make_generator, resolve_device, uniform_sphere
from shallowbook.core._checks import (
    Array,
    check_flag,
    check_integer,
    dense,
    query_matrix,
    training_matrix,
)
from shallowbook.core._descent import check_steps
from shallowbook.core._device import Device, check_memory, prediction_device, row_blocks
from shallowbook.core._random import RandomState, seed_from

_SELECTION_WIDTH = 512
_SPARE_NEURONS = 256
_NORM_TOLERANCE = 1e-3
_MAX_DEGREE = 10_000
_MOST_HARMONICS = 10**300  # their number must fit a float
# The Gram matrix, its eigenvectors, and the eigensolver's work space.
_SQUARE_MATRICES = 4
_BLOCK_ROWS = 1024


class ChannelAttentionRegressor(RegressorMixin, BaseEstimator):
    """Fit a polynomial on the unit sphere whose degrees are not known.

    One gradient step finds the degrees that the labels hold. Gradient descent then trains the
    output layer of a network in which only those channels are open. The selection assumes that
    the rows of ``X`` are spread uniformly over the sphere.

    Parameters
    ----------
    max_degree : int, default=4
        The highest degree to look for. Tested up to 50; at most 10,000.
    width : int or None, default=None
        The number of neurons. None selects with 512, and then trains twice as many as the kept
        degrees have harmonics (or as there are samples, if those are fewer), plus 256.
    normalize : bool, default=False
        Whether to scale each row to length one. Otherwise rows off the sphere are refused.
    alpha : float, default=1e-4
        The nominal probability that one round of selection keeps a degree that is absent.
    steps : int or math.inf, default=10_000
        Steps of gradient descent; all cost the same. ``math.inf`` gives least squares.
    reselect : bool, default=True
        Whether to test the residuals too, which finds weak degrees beside strong ones.
    random_state : int, numpy Generator, RandomState or None, default=0
        Seeds the neurons.
    device : str, default="auto"
        ``"auto"``, ``"cpu"``, ``"cuda"`` or ``"cuda:N"``.

    Attributes
    ----------
    degrees_ : ndarray of int
        The kept degrees, in increasing order.
    width_ : int
        The number of neurons trained.
    neurons_ : ndarray, shape (width_, n_features_in_)
    weights_ : ndarray, shape (width_,)

    Warns
    -----
    UserWarning
        If no degree is kept, in which case the model predicts zero, or if the kept degrees have
        more harmonics than there are samples or neurons.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(1000, 5))
    >>> X /= np.linalg.norm(X, axis=1, keepdims=True)
    >>> y = X[:, 0] + 10 * X[:, 1] * X[:, 2] * X[:, 3]
    >>> model = ChannelAttentionRegressor().fit(X, y)
    >>> model.degrees_.tolist(), round(model.score(X, y), 6)
    ([1, 3], 1.0)
    """

    def __init__(
        self,
        *,
        max_degree: int = 4,
        width: int | None = None,
        normalize: bool = False,
        alpha: float = ALPHA,
        steps: float = 10_000,
        reselect: bool = True,
        random_state: RandomState = 0,
        device: Device = "auto",
    ) -> None:
        self.max_degree = max_degree
        self.width = width
        self.normalize = normalize
        self.alpha = alpha
        self.steps = steps
        self.reselect = reselect
        self.random_state = random_state
        self.device = device

    def fit(self, X: Any, y: Any) -> Self:
        """Select degrees and train on `X`, of shape (n, d) with d ≥ 2, and `y`, of shape (n,)."""
        self._check_parameters()
        device = resolve_device(self.device)
        X, y = training_matrix(self, X, y, min_features=2)
        n, dim = X.shape
        max_degree, seed = int(self.max_degree), seed_from(self.random_state)
        if kept_rank([max_degree], dim=dim) > _MOST_HARMONICS:
            raise ValueError(
                f"max_degree={max_degree} has too many harmonics to count in {dim} dimensions; "
                "lower it"
            )

        def draw_neurons(width: int) -> torch.Tensor:
            # Square matrices; copies of the neurons, and of their sums at each degree; a block.
            numbers = width * (_SQUARE_MATRICES * width + 3 * (dim + max_degree))
            needed = 8 * (numbers + 3 * min(n, _BLOCK_ROWS) * (dim + width))
            what = f"a width of {width} on the {dim} columns of X"
            check_memory(needed, device, what=what, remedy="lower width or max_degree")
            return uniform_sphere(width, dim, generator=make_generator(seed), device=device)

        def train(degrees: list[int]) -> GatedNetwork:
            width = self.width or 2 * min(kept_rank(degrees, dim=dim), n) + _SPARE_NEURONS
            neurons, gates = draw_neurons(int(width)), flat_gates(degrees)
            return train_output_layer(inputs, labels, neurons, gates, steps=self.steps)

        selectors = draw_neurons(int(self.width or _SELECTION_WIDTH))
        scale = _peak(y)  # keeps the squares of extreme labels finite
        inputs, labels = self._on_sphere(X, device), torch.from_numpy(y / scale).to(device)
        network = select_and_train(
            inputs,
            labels,
            selectors,
            train,
            max_degree=max_degree,
            alpha=float(self.alpha),
            reselect=self.reselect,
        )
        self.weights_ = _rescaled(network.weights, scale)
        self.degrees_ = np.array(network.degrees, dtype=np.int64)
        self.width_ = len(network.neurons)
        self.neurons_ = network.neurons.cpu().numpy()
        self._warn_if_unreliable(n, dim)
        return self

    def predict(self, X: Any) -> Array:
        """Return the network's output for each row of `X`."""
        check_is_fitted(self, "weights_")
        X, device = query_matrix(self, X), prediction_device(self.device)
        scale = _peak(self.weights_)
        network = GatedNetwork(
            torch.tensor(self.neurons_, device=device),
            flat_gates(self.degrees_.tolist()),
            torch.tensor(self.weights_ / scale, device=device),
        )
        return _rescaled(network(self._on_sphere(X, device)), scale)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _check_parameters(self) -> None:
        check_integer("max_degree", self.max_degree, minimum=0, maximum=_MAX_DEGREE)
        if self.width is not None:
            check_integer("width", self.width, minimum=1)
        check_alpha(self.alpha)
        check_steps(self.steps)
        check_flag("normalize", self.normalize)
        check_flag("reselect", self.reselect)

    def _on_sphere(self, X: Any, device: torch.device) -> torch.Tensor:
        for rows in row_blocks(X.shape[0], X.shape[1], torch.device("cpu")):
            block = dense(X[rows])
            if (is_zero := ~block.any(axis=1)).any():
                row = rows.start + is_zero.argmax()
                raise ValueError(f"row {row} of X is zero, so it has no direction")
            if self.normalize:
                continue
            is_off = np.abs(np.einsum("ij,ij->i", block, block) ** 0.5 - 1) > _NORM_TOLERANCE
            if is_off.any():
                row, length = rows.start + is_off.argmax(), math.hypot(*block[is_off.argmax()])
                raise ValueError(
                    f"the rows of X must lie on the unit sphere, but row {row} has length "
                    f"{length:.6g}; pass normalize=True to scale them"
                )
        return cast(torch.Tensor, _UnitRows(X, device))

    def _warn_if_unreliable(self, n: int, dim: int) -> None:
        degrees = self.degrees_.tolist()
        rank = kept_rank(degrees, dim=dim)
        kept = f"the kept degrees {degrees} have {rank} harmonics, which outnumber"
        if not degrees:
            message = (
                f"no degree up to max_degree={self.max_degree} stands out from the noise in "
                f"{n} samples, so the model predicts zero"
            )
        elif rank > n:
            message = f"{kept} the {n} samples; add samples or lower max_degree"
        elif rank > self.width_:
            message = f"{kept} the {self.width_} neurons; raise width or leave it at None"
        else:
            return
        warnings.warn(message, UserWarning, stacklevel=3)


class _UnitRows:
    """Stands in for the tensor of X's directions, and makes its blocks so that X is not copied.

    It has as much of a tensor as the two stages use.
    """

    ndim = 2

    def __init__(self, X: Any, device: torch.device) -> None:
        self._X, self.shape, self.device = X, X.shape, device
        like = torch.empty(0, dtype=torch.float64, device=device)
        self.new_empty, self.new_zeros = like.new_empty, like.new_zeros
        self.new_tensor = like.new_tensor

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> torch.Tensor:
        block = torch.from_numpy(np.array(dense(self._X[rows]), order="C")).to(self.device)
        block /= block.abs().amax(dim=1, keepdim=True)  # or the squares could overflow or vanish
        return block.div_(block.norm(dim=1, keepdim=True))


def _peak(values: Array) -> float:
    return float(max(values.max(), -values.min())) or 1.0


def _rescaled(values: torch.Tensor, scale: float) -> Array:
    scaled = (values * scale).cpu().numpy()
    if not np.isfinite(scaled).all():
        raise ValueError("the values of y are so large that the network overflows; rescale y")
    return scaled
