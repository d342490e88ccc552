"""The three-layer network as a scikit-learn regressor."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    RegressorMixin,
    TransformerMixin,
)
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from shallowbook.core import make_generator, resolve_device
from shallowbook.core._checks import (
    Array,
    check_flag,
    check_integer,
    query_matrix,
    training_matrix,
)
from shallowbook.core._device import Device, prediction_device
from shallowbook.core._random import RandomState, permutation, seed_from
from shallowbook.hierarchical._basis import HermiteBasis, HermitePolynomial, Rows
from shallowbook.hierarchical._feature import random_first_layer
from shallowbook.hierarchical._link import Link, random_link
from shallowbook.hierarchical._network import (
    ThreeLayerNetwork,
    check_clip,
    first_share,
    refine_jointly,
    train_layerwise,
)
from shallowbook.hierarchical._scaling import StandardisedRows, Units

_MAX_DEGREE = 50  # far above it, the squares of Hermite polynomials overflow


class HierarchicalRegressor(
    ClassNamePrefixFeaturesOutMixin, RegressorMixin, TransformerMixin, BaseEstimator
):
    """Fit labels that are an unknown function of one unknown polynomial of the inputs.

    A three-layer network learns the polynomial from three quarters of the samples, and then the
    function from the rest. The theory is for independent normal columns. Columns and labels are
    standardised here, so they may have any scale.

    Parameters
    ----------
    degree : int, default=2
        The degree of the polynomial, up to 50. With d columns it has D = C(d + degree, degree)
        coefficients, and needs several times as many samples.
    refine : bool, default=False
        Whether to go on to train both parts together, on all samples. This is slower and
        usually far more accurate.
    clip : float, default=0.0
        The share of labels, at each end, that are pulled in while the polynomial is first
        learned. Try 0.15 if the labels have heavy tails.
    random_state : int, numpy Generator, RandomState or None, default=0
        Seeds the frozen weights and the split of the samples.
    device : str, default="auto"
        ``"auto"``, ``"cpu"``, ``"cuda"`` or ``"cuda:N"``.

    Warns
    -----
    UserWarning
        If the first stage has fewer samples than the polynomial has coefficients.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(2000, 4))
    >>> hidden = X[:, 0] * X[:, 1] - X[:, 2] * X[:, 3]
    >>> model = HierarchicalRegressor(refine=True).fit(X, np.tanh(hidden))
    >>> print(f"{np.corrcoef(model.transform(X)[:, 0], hidden)[0, 1]:.2f}")
    1.00
    """

    _n_features_out = 1

    def __init__(
        self,
        *,
        degree: int = 2,
        refine: bool = False,
        clip: float = 0.0,
        random_state: RandomState = 0,
        device: Device = "auto",
    ) -> None:
        self.degree = degree
        self.refine = refine
        self.clip = clip
        self.random_state = random_state
        self.device = device

    def fit(self, X: Any, y: Any) -> Self:
        """Train on `X`, of shape (n, d) with n ≥ 2, and `y`, of shape (n,)."""
        check_integer("degree", self.degree, minimum=1, maximum=_MAX_DEGREE)
        check_flag("refine", self.refine)
        check_clip(self.clip)
        device = resolve_device(self.device)
        generator = make_generator(seed_from(self.random_state))
        X, y = training_matrix(self, X, y, min_samples=2)
        (n, dim), degree = X.shape, int(self.degree)
        layer = random_first_layer(dim=dim, degree=degree, generator=generator, device=device)
        link = random_link(generator=generator, device=device)

        columns, label_units = Units.of(X), Units.of(y[:, None])
        order, cut = permutation(n, generator=generator).numpy(), first_share(n)
        parts = order[:cut], order[cut:]
        for part in parts:
            part.sort()  # the same split, but a large X is read in order, which is quicker
        labels = torch.from_numpy(label_units.remove(y[order])).to(device)
        first, second = (StandardisedRows(X, part, columns, device) for part in parts)
        network = train_layerwise(
            (first, labels[:cut]), (second, labels[cut:]), layer, link, clip=self.clip
        )
        if self.refine:
            network = refine_jointly(network, replace(first, order=order), labels)

        self._degree, self._columns, self._label_units = degree, columns, label_units
        self._coefficients = network.feature.coefficients.cpu().numpy()
        link = network.link
        self._link = torch.stack([link.signs, link.offsets, link.weights]).cpu().numpy()
        self._feature_scale = link.scale
        if cut < layer.basis.size:
            warnings.warn(
                f"degree {degree} in {dim} dimensions has {layer.basis.size} coefficients, which "
                f"outnumber the first stage's {cut} samples; add samples or lower degree",
                UserWarning,
                stacklevel=2,
            )
        return self

    def transform(self, X: Any) -> Array:
        """Return the learned polynomial at each row, as a column whose variance is about one."""
        values = self._evaluate(X, lambda network, x: network.feature(x) / network.link.scale)
        return _finite(values)[:, None]

    def predict(self, X: Any) -> Array:
        """Return the network's output for each row of `X`."""
        values = self._evaluate(X, lambda network, x: network(x))
        with np.errstate(over="ignore"):
            return _finite(self._label_units.restore(values))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_link")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _evaluate(self, X: Any, read: Callable[[ThreeLayerNetwork, Rows], Tensor]) -> Array:
        check_is_fitted(self)
        X, device = query_matrix(self, X), prediction_device(self.device)
        basis = HermiteBasis(X.shape[1], self._degree, device)
        signs, offsets, weights = torch.tensor(self._link, device=device)
        network = ThreeLayerNetwork(
            HermitePolynomial(basis, torch.tensor(self._coefficients, device=device)),
            Link(signs, offsets, weights, self._feature_scale),
        )
        rows = StandardisedRows(X, np.arange(X.shape[0]), self._columns, device)
        return read(network, rows).cpu().numpy()


def _finite(values: Array) -> Array:
    if not np.isfinite(values).all():
        row = np.isfinite(values).argmin()
        raise ValueError(
            f"the output at row {row} of X overflows: the row lies too far from the training "
            "data, or y was too large"
        )
    return values
