"""Weighted estimates from stacked snapshots, with standard errors clustered by customer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Estimate(NamedTuple):
    value: float
    standard_error: float


def compute_weighted_quantile(
    values: np.ndarray, weights: np.ndarray, quantiles: float | Sequence | np.ndarray
) -> np.ndarray:
    """The inverse of the weighted empirical distribution function at `quantiles`."""
    return np.asarray(np.quantile(values, quantiles, weights=weights, method="inverted_cdf"))


def compute_group_means(group_index: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row, the weighted mean of `values` over the rows with the same `group_index`."""
    means = np.bincount(group_index, weights * values) / np.bincount(group_index, weights).clip(1e-300)
    return np.asarray(means[group_index])


def estimate_slope(x: np.ndarray, y: np.ndarray, *, weights: np.ndarray, clusters: np.ndarray) -> Estimate:
    """Weighted least squares through the origin, with a leave-one-cluster-out jackknife standard error."""
    xx, xy = np.bincount(clusters, weights * x * x), np.bincount(clusters, weights * x * y)
    if np.count_nonzero(xx) < 3:
        return Estimate(0.0, np.inf)
    slope = xy.sum() / xx.sum()
    replicates = (xy.sum() - xy) / (xx.sum() - xx).clip(1e-300)
    return Estimate(float(slope), float(np.sqrt(np.sum((replicates - slope).clip(-1e50, 1e50) ** 2))))


def estimate_mean(values: np.ndarray, *, weights: np.ndarray, clusters: np.ndarray) -> Estimate:
    """The weighted mean, with a leave-one-cluster-out jackknife standard error."""
    return estimate_slope(np.ones(len(values)), values, weights=weights, clusters=clusters)


def shrink_estimate(estimate: Estimate, *, prior_mean: float, prior_sd: float) -> float:
    """The posterior mean under a normal prior and a normal likelihood."""
    return prior_mean + (estimate.value - prior_mean) / (1 + (estimate.standard_error / prior_sd) ** 2)


def shrink_to_zero(estimate: Estimate) -> float:
    """The positive-part James-Stein estimate: 0 within one standard error of 0, and unshrunk far from it."""
    if abs(estimate.value) <= estimate.standard_error:
        return 0.0
    return estimate.value - estimate.standard_error**2 / estimate.value
