"""The two-stage algorithm as a scikit-learn classifier."""

import math
import warnings
from numbers import Real
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from shallowbook.core import make_generator, resolve_device
from shallowbook.core._checks import Array, check_integer, dense, labelled_data, query_matrix
from shallowbook.core._device import Device, check_memory, prediction_device, row_blocks
from shallowbook.core._random import RandomState, seed_from
from shallowbook.separation._algorithm import train_network
from shallowbook.separation._formula import term_text
from shallowbook.separation._hidden import STEPS, WIDTH
from shallowbook.separation._model import HiddenLayer, Network
from shallowbook.separation._terms import read_terms

_GOOD_FIT = 0.01
_NOISE_ROWS = 17 * 256


class SignSGDClassifier(ClassifierMixin, BaseEstimator):
    """Learn an OR of ANDs of Boolean inputs with a two-layer ReLU network.

    Noisy sign steps turn hidden units into counters of a term's false literals. Projected SGD
    then trains the output layer. There must be exactly two classes.

    Parameters
    ----------
    width : int, default=128
        The number of hidden units.
    blocks : int, default=1
        Cuts the columns into this many equal, consecutive blocks, and wires each unit to one of
        them. Every term must then lie within a block. 1 gives a dense network.
    steps : int, default=3000
        Sign steps, each on 256 rows. Many inputs or many terms need more steps, and more rows.
    binarize : float or None, default=None
        Entries above this threshold are true. With None, ``X`` must be 0/1, ±1 or Boolean.
    pos_label : label or None, default=None
        The class that is an OR of ANDs. None tries ``classes_[1]``. If that misses over 1% of the
        training rows it tries the other class too, and takes it if it halves the mistakes.
    random_state : int, numpy Generator, RandomState or None, default=0
        Seeds the start, the batches and the noise.
    device : str, default="auto"
        ``"auto"``, ``"cpu"``, ``"cuda"`` or ``"cuda:N"``.

    Attributes
    ----------
    classes_ : ndarray, shape (2,)
    pos_label_ : label
        The class that the terms describe.
    terms_ : list of str
        The terms read off the network, the most used first, such as ``"x0 & ~x3"``. Variables
        are named by a DataFrame's columns, or else from ``x0`` on. They summarise the network,
        and `predict` does not use them.
    term_matrix_ : ndarray of int, shape (len(terms_), n_features_in_)
        The same terms: +1 where a variable must be true, -1 where it must be false, else 0.
    hidden_weights_ : ndarray, shape (width, 2 * n_features_in_)
        Weights on "variable i is false", and then on "variable i is true".
    hidden_biases_, output_weights_ : ndarray, shape (width,)
    output_bias_ : float
        The network that these make is positive for `pos_label_`.

    Warns
    -----
    UserWarning
        If on its training rows the network does no better than the commoner label.

    Examples
    --------
    >>> X = np.random.default_rng(0).integers(2, size=(2000, 16))
    >>> y = X[:, 0] | (X[:, 1] ^ X[:, 2])
    >>> model = SignSGDClassifier(steps=500).fit(X, y)
    >>> sorted(model.terms_), model.score(X, y)
    (['x0', 'x1 & ~x2', '~x1 & x2'], 1.0)
    """

    def __init__(
        self,
        *,
        width: int = WIDTH,
        blocks: int = 1,
        steps: int = STEPS,
        binarize: float | None = None,
        pos_label: Any = None,
        random_state: RandomState = 0,
        device: Device = "auto",
    ) -> None:
        self.width = width
        self.blocks = blocks
        self.steps = steps
        self.binarize = binarize
        self.pos_label = pos_label
        self.random_state = random_state
        self.device = device

    def fit(self, X: Any, y: Any) -> Self:
        """Train on Boolean rows `X`, of shape (n, d), and labels `y` of two classes."""
        for name in ("width", "blocks", "steps"):
            check_integer(name, getattr(self, name), minimum=1)
        device, seed = resolve_device(self.device), seed_from(self.random_state)
        X, classes, index = labelled_data(self, X, y)
        if len(classes) > 2:
            raise ValueError(
                f"Only binary classification is supported. y has {len(classes)} classes"
            )
        candidates = self._candidates(classes)
        self._check_memory(X.shape[0], X.shape[1], device)
        self._check_boolean(X)
        x = self._signs(X, device)

        def train(positive: int) -> tuple[Network, torch.Tensor, float]:
            labels = torch.from_numpy(np.where(index == positive, 1.0, -1.0)).to(device)
            options = {name: int(getattr(self, name)) for name in ("width", "blocks", "steps")}
            network = train_network(x, labels, **options, generator=make_generator(seed))
            return network, labels, network.error(x, labels)

        positive = candidates[0]
        network, labels, error = train(positive)
        if len(candidates) > 1 and error > _GOOD_FIT:
            other = train(candidates[1])
            if other[2] <= error / 2:
                positive, (network, labels, error) = candidates[1], other

        self.classes_, self.pos_label_ = classes, classes[positive]
        self.hidden_weights_ = network.hidden.weights.cpu().numpy()
        self.hidden_biases_ = network.hidden.biases.cpu().numpy()
        self.output_weights_, self.output_bias_ = network.output.cpu().numpy(), network.offset
        self.term_matrix_ = read_terms(network, x, labels).long().cpu().numpy()
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(X.shape[1])])
        self.terms_ = [term_text(term, names) for term in self.term_matrix_]
        if round(error * len(index)) >= np.bincount(index).min():
            message = (
                f"the network misses {error:.1%} of its training rows, which is no better than "
                "always giving the commoner label; add steps, or the labels are no OR of ANDs"
            )
            warnings.warn(message, UserWarning, stacklevel=2)
        return self

    def decision_function(self, X: Any) -> Array:
        """Return the network's log odds for ``classes_[1]`` at each row of `X`."""
        check_is_fitted(self, "terms_")
        X, device = query_matrix(self, X), prediction_device(self.device)
        weights, biases, output = (
            torch.tensor(array, device=device)
            for array in (self.hidden_weights_, self.hidden_biases_, self.output_weights_)
        )
        network = Network(HiddenLayer(weights, biases), output, self.output_bias_)
        self._check_boolean(X)
        blocks = row_blocks(X.shape[0], X.shape[1], device, at_least=len(biases))
        scores = torch.cat([network(self._signs(X[rows], device)) for rows in blocks]).cpu().numpy()
        return scores if self.pos_label_ == self.classes_[1] else -scores

    def predict_proba(self, X: Any) -> Array:
        """Return the logistic model's probabilities, with a column for each of `classes_`."""
        scores = self.decision_function(X)
        return expit(np.stack([-scores, scores], axis=1))

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the likelier class for each row of `X`."""
        is_second = self.decision_function(X) > 0
        return self.classes_[is_second.astype(np.intp)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_class = False
        return tags

    def _candidates(self, classes: NDArray[Any]) -> list[int]:
        """List the indices of the classes that may be the OR of ANDs, in the order to try."""
        if self.pos_label is None:
            return [1, 0]
        if not np.isscalar(self.pos_label) or self.pos_label not in classes.tolist():
            raise ValueError(f"pos_label must be one of {classes.tolist()}; got {self.pos_label!r}")
        return [classes.tolist().index(self.pos_label)]

    def _check_memory(self, n: int, dim: int, device: torch.device) -> None:
        # Copies of the inputs, of stage 2's features, of the weights, and of the table of noise.
        needed = 8 * (6 * n * dim + int(self.width) * (4 * n + 12 * dim + 3 * _NOISE_ROWS))
        what = f"training {self.width} units on X of shape {(n, dim)}"
        check_memory(needed, device, what=what, remedy="lower width, or use fewer rows or columns")

    def _check_boolean(self, X: Any) -> None:
        if self.binarize is not None:
            is_number = isinstance(self.binarize, Real) and not isinstance(self.binarize, bool)
            if not (is_number and math.isfinite(self.binarize)):
                raise ValueError(f"binarize must be a finite number or None; got {self.binarize!r}")
            return
        stored = X if isinstance(X, np.ndarray) else X.data
        remedy = "pass binarize=t to treat entries above t as true"
        if (strange := stored[(stored != 0) & (np.abs(stored) != 1)]).size:
            raise ValueError(f"X must be 0/1, ±1 or Boolean, but holds {strange[0]:g}; {remedy}")
        if (stored < 0).any() and np.count_nonzero(stored) < math.prod(X.shape):
            raise ValueError(f"X must be 0/1, ±1 or Boolean, but holds both 0 and -1; {remedy}")

    def _signs(self, X: Any, device: torch.device) -> torch.Tensor:
        is_true = np.ascontiguousarray(dense(X) > (self.binarize or 0))
        return 2 * torch.from_numpy(is_true).to(device).double() - 1
