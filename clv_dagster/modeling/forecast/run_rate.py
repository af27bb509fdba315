"""The run rate. Every forecast is a multiple of it, so that no model has to extrapolate scale."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from clv_dagster.modeling import priors
from clv_dagster.modeling.datasets import Snapshots
from clv_dagster.modeling.statistics import compute_weighted_quantile

MRR_FEATURES = ["mrr", *(f"mrr_mean_last_{months}m" for months in (3, 6, 12, 24))]
USAGE_FEATURES = [f"usage_revenue_last_{months}m" for months in (1, 3, 12)]


@dataclass(frozen=True)
class RunRate:
    """The convex combinations of trailing means that best predict a surviving customer's mean revenue.

    They are fitted by non-negative least absolute deviations. Subscriptions favor the last month, and
    seasonal or metered revenue the last year.
    """

    mrr_weights: np.ndarray  # shape (2, windows): without and with a contract term
    usage_weights: np.ndarray
    usage_floor: float  # mean usage charges per unit of MRR, among customers who have had none

    @classmethod
    def fit(cls, snapshots: Snapshots, months: int) -> Self:
        features, has_term = snapshots.features, snapshots.contracts.has_term
        mrr, survival = features["mrr"].to_numpy(), np.nan_to_num(snapshots.survival[:, :months])
        exposure = (survival * snapshots.contract_paths.scheduled[:, :months]).sum(axis=1) / mrr
        weights = snapshots.sample_weight * survival.sum(axis=1) ** 2
        mean_mrr = np.nansum(snapshots.monthly_mrr[:, :months], axis=1) / exposure.clip(1e-9)
        rates = features[MRR_FEATURES].to_numpy(float)
        mrr_weights = np.array(
            [_fit_weights(rates, mean_mrr, weights * rows) for rows in (~has_term, has_term)]
        )
        if snapshots.monthly_usage is None:
            return cls(mrr_weights, np.eye(len(USAGE_FEATURES))[0], 0.0)
        mean_usage = np.nansum(snapshots.monthly_usage[:, :months] * survival, axis=1) / survival.sum(
            axis=1
        ).clip(1e-9)
        rates = features[USAGE_FEATURES].to_numpy(float)
        unmetered = weights * ~rates.any(axis=1)
        floor = unmetered @ mean_usage / max(unmetered @ mrr, 1e-9)
        return cls(mrr_weights, _fit_weights(rates, mean_usage, weights), float(floor))

    def compute_mrr(self, features: pd.DataFrame, has_term: np.ndarray) -> np.ndarray:
        return np.asarray(
            (features[MRR_FEATURES].to_numpy(float) * self.mrr_weights[has_term.astype(int)]).sum(axis=1)
        )

    def compute_usage(self, features: pd.DataFrame) -> np.ndarray:
        blend = (features[USAGE_FEATURES].to_numpy(float) * self.usage_weights).sum(axis=1)
        return np.maximum(blend, self.usage_floor * features["mrr"].to_numpy())


def _fit_weights(rates: np.ndarray, future: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Iteratively reweighted least squares on `rates` (rows, windows). The first window is the default."""
    rows = np.flatnonzero(weights * rates.any(axis=1))
    rows = rows[:: 1 + len(rows) // priors.MAX_RESIDUAL_ROWS]
    default = np.eye(rates.shape[1])[0]
    if not len(rows):
        return np.asarray(default)
    scale = rates[rows].mean(axis=1)
    X, y = rates[rows] / scale[:, None], np.minimum(future[rows] / scale, priors.BASELINE_MAX_RATIO)
    residuals = np.ones(len(rows))
    for _ in range(3):
        root_weights = np.sqrt(weights[rows] * scale / residuals / (weights[rows] @ scale))
        coefficients = nnls(X * root_weights[:, None], y * root_weights)[0]
        residuals = np.abs(X @ coefficients - y).clip(priors.BASELINE_MIN_RESIDUAL)
    coefficients[0] += 1e-9
    blend = coefficients / coefficients.sum()
    # With few customers, a blend can fit noise and then value an account below what it pays.
    blend_error, default_error = (
        _compute_scaled_error(X @ each, y, weights[rows] * scale) for each in (blend, default)
    )
    return np.asarray(
        blend if blend_error < (1 - priors.MIN_RELEVANT_DIFFERENCE) * default_error else default
    )


def _compute_scaled_error(rate: np.ndarray, future: np.ndarray, weights: np.ndarray) -> float:
    """The absolute error of the best multiple of `rate`. Unscaled, growth would favor the last month."""
    multiple = compute_weighted_quantile(future / rate.clip(1e-9), weights * rate + 1e-12, 0.5)
    return float(weights @ np.abs(multiple * rate - future))
