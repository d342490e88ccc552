"""Checks on arguments and data, with messages that name the cause."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any, get_args

import numpy as np
import pandas as pd
import scipy.sparse
import torch
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import assert_all_finite
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from shallowbook.core._device import check_memory

Array = NDArray[np.float64]

_HOST = torch.device("cpu")
# Data of these types is not copied: `dense` converts a block of it at a time.
_KEPT_TYPES = [np.dtype(code) for code in "df?" + np.typecodes["AllInteger"]]
_LARGE_BLOCK = 2**24


def check_integer(name: str, value: Any, *, minimum: int, maximum: int | None = None) -> None:
    """Refuse anything but an integer from `minimum` to `maximum`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be an integer of at least {minimum}; got {value!r}")
    if maximum is not None and int(value) > maximum:
        raise ValueError(f"{name} must be at most {maximum}; got {value!r}")


def check_number(name: str, value: Any, *, allow_zero: bool = False) -> None:
    """Refuse anything but a finite number above zero, or from zero on."""
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not (is_number and (value >= 0 if allow_zero else value > 0)):
        kind = "non-negative" if allow_zero else "positive"
        raise ValueError(f"{name} must be a finite {kind} number; got {value!r}")


def check_flag(name: str, value: object) -> None:
    """Refuse anything but True or False."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}")


def check_choice(name: str, value: object, choices: object) -> None:
    """Refuse anything but a member of the ``Literal`` type `choices`."""
    if value not in get_args(choices):
        raise ValueError(f"unknown {name} {value!r}; choose from {', '.join(get_args(choices))}")


def training_matrix(
    estimator: BaseEstimator, X: Any, y: Any, *, min_samples: int = 1, min_features: int = 1
) -> tuple[Any, Array]:
    """Validate a regressor's training data: X as :func:`data_matrix` does, and y as float64."""
    X = data_matrix(X, estimator, ensure_min_samples=min_samples, ensure_min_features=min_features)
    y = _one_label_a_row(X, y)
    with _naming("y"):
        return X, check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")


def labelled_data(
    estimator: BaseEstimator, X: Any, y: Any
) -> tuple[Any, NDArray[Any], NDArray[np.intp]]:
    """Validate a classifier's training data.

    Returns X as :func:`data_matrix` does, the classes, and each row's class index.
    """
    X = data_matrix(X, estimator)
    y = _one_label_a_row(X, y)
    with _naming("y"):
        check_classification_targets(y)
    classes, index = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"y must hold at least two classes; got one class, {classes[0]}")
    return X, classes, index


def query_matrix(estimator: BaseEstimator, X: Any) -> Any:
    """Validate inputs as :func:`data_matrix` does, and against those of `estimator`'s fit."""
    return data_matrix(X, estimator, reset=False)


def data_matrix(X: Any, estimator: BaseEstimator | None = None, **options: Any) -> Any:
    """Return X as a finite array or CSR matrix, of any real type and if possible with no copy.

    `options` go to scikit-learn's validation.
    """
    shape = tuple(getattr(X, "shape", ()))
    # A sparse matrix may claim any shape, and every caller keeps a few numbers a row or column.
    what, remedy = f"X, of shape {shape},", "pass fewer rows or columns"
    check_memory(32 * sum(map(int, shape)), _HOST, what=what, remedy=remedy)
    options.update(accept_sparse="csr", dtype=_KEPT_TYPES, estimator=None)
    with _naming("X"):
        X = _unwrapped(X)
        if scipy.sparse.issparse(X) and X.format == "csr" and not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        if estimator is None:
            return check_array(X, input_name="X", **options)
        return validate_data(estimator, X, **options)


def dense(X: Any) -> Array:
    """Turn an array or a sparse matrix into a float64 array; one that is so is not copied."""
    if scipy.sparse.issparse(X):
        if math.prod(X.shape) > _LARGE_BLOCK:
            check_dense_size(X.shape)
        X = X.toarray()
    return np.asarray(X, dtype=np.float64)


def check_dense_size(shape: tuple[int, ...], device: torch.device = _HOST) -> None:
    """Refuse inputs of which a few dense copies would not fit in memory."""
    what, remedy = f"X, made dense at shape {tuple(shape)},", "pass fewer rows or columns"
    check_memory(32 * math.prod(map(int, shape)), device, what=what, remedy=remedy)


@contextmanager
def _naming(name: str) -> Iterator[None]:
    """Say which argument an error is about: few of NumPy's and scikit-learn's do."""
    try:
        with np.errstate(over="ignore", invalid="ignore"):  # the test for NaN sums the values
            yield
    except (TypeError, ValueError, OverflowError, RuntimeError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{name} is not valid: {error}") from None


def _unwrapped(data: Any) -> Any:
    """Turn a tensor into an array or a sparse matrix, and refuse values that are masked."""
    if np.ma.isMaskedArray(data) and np.ma.is_masked(data):
        raise ValueError("it has masked entries; fill them or drop their rows")
    if not isinstance(data, torch.Tensor):
        return data
    data = data.detach().cpu()
    if data.is_floating_point() and data.element_size() < 4:
        data = data.float()  # NumPy has no bfloat16, and SciPy no float16
    if data.layout != torch.strided and data.ndim == 2 and data.dense_dim() == 0:
        entries = data.to_sparse_coo().coalesce()
        places = tuple(entries.indices().numpy())
        return scipy.sparse.coo_array((entries.values().numpy(), places), shape=tuple(data.shape))
    if data.layout != torch.strided:
        check_dense_size(data.shape)
    return data.to_dense().numpy(force=True)


def _one_label_a_row(X: Any, y: Any) -> NDArray[Any]:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    with _naming("y"):
        y = _unwrapped(y)
        if scipy.sparse.issparse(y):
            raise TypeError("it is a sparse matrix; pass a vector")
        y = column_or_1d(_plain_labels(y), warn=True)
        assert_all_finite(y, input_name="y")
    if len(y) != X.shape[0]:
        raise ValueError(f"X has {X.shape[0]} rows, but y has {len(y)} labels")
    return y


def _plain_labels(y: Any) -> NDArray[Any]:
    """Unbox numbers and Booleans, which scikit-learn would refuse or turn into floats."""
    labels = np.asarray(y)
    is_text_list = isinstance(y, list | tuple) and labels.dtype.kind == "U"
    if labels.dtype != object and not is_text_list:
        return labels
    boxed = np.asarray(y, dtype=object)  # among strings, NumPy would spell NaN out as a class
    if np.any(pd.isna(boxed)):
        raise ValueError("it has missing labels; drop those rows")
    kind = pd.api.types.infer_dtype(boxed.ravel())
    if kind in ("mixed", "mixed-integer"):
        raise ValueError("it must hold only strings, only numbers or only Booleans")
    return labels if kind == "string" else np.array(boxed.tolist())
