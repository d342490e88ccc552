"""Checks on arguments and data, with messages that name the cause."""

from numbers import Integral
from typing import Any, get_args

import numpy as np
import scipy.sparse
import torch
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

Array = NDArray[np.float64]


def check_integer(name: str, value: Any, *, minimum: int) -> None:
    """Refuse anything but an integer of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be an integer of at least {minimum}; got {value!r}")


def check_choice(name: str, value: object, choices: object) -> None:
    """Refuse anything but a member of the ``Literal`` type `choices`."""
    if value not in get_args(choices):
        raise ValueError(f"unknown {name} {value!r}; choose from {', '.join(get_args(choices))}")


def training_data(
    estimator: BaseEstimator, X: Any, y: Any, *, min_features: int
) -> tuple[Array, Array]:
    """Validate a regressor's training data and return it as dense float64 arrays."""
    X, y = validate_data(
        estimator,
        _from_torch(X),
        _from_torch(y),
        accept_sparse="csr",
        dtype=np.float64,
        y_numeric=True,
        ensure_min_features=min_features,
    )
    return _dense(X), np.array(y, dtype=np.float64)


def query_data(estimator: BaseEstimator, X: Any) -> Array:
    """Validate inputs against those that `estimator` was fitted on."""
    X = validate_data(estimator, _from_torch(X), accept_sparse="csr", dtype=np.float64, reset=False)
    return _dense(X)


def _from_torch(data: Any) -> Any:
    if not isinstance(data, torch.Tensor):
        return data
    data = data.detach().cpu().to_dense()
    return (data.double() if data.is_floating_point() else data).numpy()


def _dense(X: Any) -> Array:
    return X.toarray() if scipy.sparse.issparse(X) else X
