"""Forecast accuracy metrics. `weights` is the number of customers that each row represents."""

import numpy as np
import pandas as pd
from sklearn.metrics import mean_absolute_error, root_mean_squared_error

HALF_CENT = 0.005
INTERVAL_PENALTY = 20  # 2 / alpha, for a 90% interval


def compute_point_metrics(actual: np.ndarray, forecast: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    """RMSE, MAE, SMAPE, the relative error of the total, and the normalized Gini coefficient."""
    error, total = forecast - actual, weights @ actual
    perfect_gini = _compute_gini(actual, actual, weights) if total else 0
    symmetric_error = 2 * np.abs(error) / (np.abs(forecast) + actual).clip(1e-12)
    return {
        "rmse": root_mean_squared_error(actual, forecast, sample_weight=weights),
        "mae": mean_absolute_error(actual, forecast, sample_weight=weights),
        "smape": float(np.average(symmetric_error, weights=weights)),
        "total_error": float(weights @ error / total) if total else np.nan,
        "gini": _compute_gini(actual, forecast, weights) / perfect_gini if perfect_gini > 1e-9 else np.nan,
    }


def compute_interval_metrics(
    actual: np.ndarray, lower: np.ndarray, upper: np.ndarray, *, weights: np.ndarray
) -> dict[str, float]:
    """The coverage of a 90% interval, to the cent, and its interval (Winkler) score."""
    is_below, is_above = actual < lower - HALF_CENT, actual > upper + HALF_CENT
    score = upper - lower + INTERVAL_PENALTY * (is_below * (lower - actual) + is_above * (actual - upper))
    metrics = {
        "below": is_below,
        "inside": ~(is_below | is_above),
        "above": is_above,
        "interval_score": score,
    }
    return {name: float(np.average(values, weights=weights)) for name, values in metrics.items()}


def compute_decile_calibration(actual: np.ndarray, forecast: np.ndarray, weights: np.ndarray) -> pd.DataFrame:
    """Customer count, mean forecast and mean outcome, indexed by forecast decile from 1 (lowest) to 10."""
    order = np.argsort(forecast, kind="stable")
    midranks = (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()
    weighted = pd.DataFrame(
        {"customers": weights, "forecast": weights * forecast, "actual": weights * actual}
    )
    totals = weighted.iloc[order].groupby(1 + (10 * midranks).astype(int)).sum()
    means = totals.div(totals["customers"], axis=0)
    return means.assign(customers=totals["customers"].round()).rename_axis("decile")


def _compute_gini(actual: np.ndarray, forecast: np.ndarray, weights: np.ndarray) -> float:
    """The concentration index of `actual` in descending order of `forecast`, with ties pooled."""
    rank = np.unique(-forecast, return_inverse=True)[1]
    customer_shares, value_shares = (
        np.bincount(rank, each) / each.sum() for each in (weights, weights * actual)
    )
    return float(2 * customer_shares @ (np.cumsum(value_shares) - value_shares / 2) - 1)
