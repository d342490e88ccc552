"""Layerwise training as a scikit-learn classifier."""

import warnings
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from shallowbook.clusters._algorithm import RIDGE
from shallowbook.clusters._centred import CentredMatrix
from shallowbook.clusters._classifier import decode, fit_classifier
from shallowbook.clusters._model import ReluNetwork
from shallowbook.core import make_generator, resolve_device
from shallowbook.core._checks import Array, check_integer, check_number, labelled_data, query_matrix
from shallowbook.core._device import Device, check_memory, prediction_device, row_blocks
from shallowbook.core._random import RandomState, seed_from


class LayerwiseClassifier(ClassifierMixin, BaseEstimator):
    """Classify rows whose many features come in correlated groups, such as genes.

    The model is a two-layer ReLU network. Half of each class goes to one gradient step on the
    neurons, and half to ridge regression on the output weights. The columns are centred and
    share one scale, so they should be in the same units. A sparse matrix is never made dense,
    and constant columns are ignored.

    Parameters
    ----------
    width : int, default=64
        The number of neurons. Raise it for many classes or an intricate rule.
    ridge : float, default=0.01
        The output weights minimise the mean squared error plus ``ridge * ‖a‖²``.
    random_state : int, numpy Generator, RandomState or None, default=0
        Seeds the halves, the start and the biases.
    device : str, default="auto"
        ``"auto"``, ``"cpu"``, ``"cuda"`` or ``"cuda:N"``.

    Attributes
    ----------
    classes_ : ndarray, shape (n_classes,)
    neurons_ : ndarray, shape (width, n_features_in_)
    biases_ : ndarray, shape (width,)
    weights_ : ndarray, shape (width,) for two classes, else (width, n_classes)
    intercept_ : ndarray, shape () for two classes, else (n_classes,)
        The outputs are ``relu(X @ neurons_.T + biases_) @ weights_ + intercept_``.

    Warns
    -----
    UserWarning
        If the step leaves every neuron at zero, as it does when all columns are constant.

    Examples
    --------
    >>> from shallowbook.clusters import blood_cells
    >>> X, types, _ = blood_cells()
    >>> model = LayerwiseClassifier().fit(X[:400], types[:400])
    >>> model.score(X[400:], types[400:]) > 0.85
    True
    """

    def __init__(
        self,
        *,
        width: int = 64,
        ridge: float = RIDGE,
        random_state: RandomState = 0,
        device: Device = "auto",
    ) -> None:
        self.width = width
        self.ridge = ridge
        self.random_state = random_state
        self.device = device

    def fit(self, X: Any, y: Any) -> Self:
        """Train on `X`, of shape (n, d), and `y`, of shape (n,) with two or more classes."""
        check_integer("width", self.width, minimum=1)
        check_number("ridge", self.ridge)
        width, device = int(self.width), resolve_device(self.device)
        generator = make_generator(seed_from(self.random_state))
        X, classes, labels = labelled_data(self, X, y)
        n, dim = X.shape
        # Copies of the neurons, the first half's gates, the Gram matrix, the coded labels, and
        # copies of X. The size of a sparse matrix counts its stored entries.
        needed = 8 * (width * (5 * dim + 2 * n + 3 * width) + 3 * (n * len(classes) + int(X.size)))
        what = f"a width of {width} with {len(classes)} classes on X of shape {X.shape}"
        remedy = "lower width, merge classes, or use fewer rows or columns"
        check_memory(needed, device, what=what, remedy=remedy)

        network = fit_classifier(
            X.astype(np.float64, copy=False),
            labels,
            classes=len(classes),
            width=width,
            ridge=float(self.ridge),
            generator=generator,
            device=device,
        )
        if not network.neurons.isfinite().all():
            raise ValueError("the values of X are too close to zero to invert; rescale X")
        if not network.neurons.any():
            message = "no neuron found a direction in which X varies, so one class is predicted"
            warnings.warn(message, UserWarning, stacklevel=2)
        self.classes_ = classes
        self.neurons_ = network.neurons.cpu().numpy()
        self.biases_ = network.biases.cpu().numpy()
        self.weights_ = network.weights.cpu().numpy()
        self.intercept_ = torch.as_tensor(network.intercept, device="cpu").numpy()
        return self

    def decision_function(self, X: Any) -> Array:
        """Return the network's outputs: one column a class, or one vector for two classes.

        With two classes, a positive output stands for ``classes_[1]``.
        """
        check_is_fitted(self, "weights_")
        X, device = query_matrix(self, X), prediction_device(self.device)
        what = f"scoring {len(self.classes_)} classes at the {X.shape[0]} rows of X"
        check_memory(24 * X.shape[0] * self.intercept_.size, device, what=what, remedy="split X")
        parameters = (self.neurons_, self.biases_, self.weights_, self.intercept_)
        network = ReluNetwork(*(torch.tensor(array, device=device) for array in parameters))
        x = CentredMatrix.of(X.astype(np.float64, copy=False), np.zeros(X.shape[1]), device)
        blocks = row_blocks(len(x), len(self.biases_), device, at_least=1024)
        outputs = torch.cat([network(x[rows]) for rows in blocks])
        if not outputs.isfinite().all():
            raise ValueError("X is so far from the training data's scale that the outputs overflow")
        return outputs.cpu().numpy()

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class of each row of `X`."""
        outputs = torch.from_numpy(self.decision_function(X))
        return self.classes_[decode(outputs).numpy()]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
