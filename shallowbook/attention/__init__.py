"""Channel attention: a network that picks the degrees of a spherical polynomial, then fits it."""

from shallowbook.attention._algorithm import train_two_stage
from shallowbook.attention._earth import magnetic_field, magnetic_spectrum
from shallowbook.attention._estimator import ChannelAttentionRegressor
from shallowbook.attention._model import GatedNetwork, output_descent, train_output_layer
from shallowbook.attention._problem import SphericalPolynomial, noisy_sample, random_polynomial
from shallowbook.attention._selection import ChannelStatistics, channel_statistics
from shallowbook.attention._theory import kept_rank, predicted_risk, selection_sample_size
from shallowbook.attention._trials_earth import earth_trial
from shallowbook.attention._trials_regression import (
    baseline_trial,
    bayes_trial,
    rate_trial,
    schedule_trial,
    width_trial,
)
from shallowbook.attention._trials_robustness import failure_trial, pruning_trial, transfer_trial
from shallowbook.attention._trials_selection import selection_trial, statistic_trial

__all__ = [
    "ChannelAttentionRegressor",
    "ChannelStatistics",
    "GatedNetwork",
    "SphericalPolynomial",
    "baseline_trial",
    "bayes_trial",
    "channel_statistics",
    "earth_trial",
    "failure_trial",
    "kept_rank",
    "magnetic_field",
    "magnetic_spectrum",
    "noisy_sample",
    "output_descent",
    "predicted_risk",
    "pruning_trial",
    "random_polynomial",
    "rate_trial",
    "schedule_trial",
    "selection_sample_size",
    "selection_trial",
    "statistic_trial",
    "train_output_layer",
    "train_two_stage",
    "transfer_trial",
    "width_trial",
]
