"""The spend curve of one segment, value = a * ln(spend) + c, with a margin of error on `a`."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from clv_dagster.modeling import priors


@dataclass(frozen=True)
class SpendCurve:
    """`margin_of_error` is the half-width of the 95% interval of `a`. Without a fit, see `failure_reason`."""

    a: float = np.nan
    c: float = np.nan
    margin_of_error: float = np.nan
    failure_reason: str | None = None


def fit_spend_curve(day: np.ndarray, spend: np.ndarray, value: np.ndarray) -> SpendCurve:
    """Least squares on days with positive `spend`. `day` is an increasing day number.

    Trend, season and weekday confound spend and demand, so they are partialled out of ln(spend).
    """
    if len(day) < priors.MIN_CURVE_DAYS:
        return SpendCurve(
            failure_reason=f"Only {len(day)} days have spend. A curve needs {priors.MIN_CURVE_DAYS}."
        )
    if not (value > 0).any():
        return SpendCurve(failure_reason="No signups, purchases or new customers are on record to value.")
    log_spend, calendar = np.log(spend), _build_calendar_terms(day)
    residual_spend = log_spend - calendar @ np.linalg.lstsq(calendar, log_spend)[0]
    if residual_spend.std() < priors.MIN_LOG_SPEND_SD:
        return SpendCurve(failure_reason="Spend hardly varies, apart from its trend and weekday pattern.")

    # A block jackknife allows for autocorrelated errors. The number of blocks
    # grows at the rate of Lazarus, Lewis, Stock and Watson (2018).
    block_count = round(0.4 * len(day) ** (2 / 3))
    blocks = np.array_split(np.column_stack([residual_spend, calendar, value]), block_count)
    moments = np.array([block.T @ block for block in blocks])
    effective_block_count = moments[:, 0, 0].sum() ** 2 / (moments[:, 0, 0] ** 2).sum()
    if effective_block_count < 2:
        return SpendCurve(failure_reason="Spend varied in only one short period.")
    leave_one_out = moments.sum(axis=0) - moments
    # Weekdays and trend both span the constant, so the system is singular without the ridge.
    ridge = 1e-8 * np.eye(1 + calendar.shape[1])
    replicates = np.linalg.solve(leave_one_out[:, :-1, :-1] + ridge, leave_one_out[:, :-1, -1:])[:, 0, 0]
    margin_of_error = stdtrit(effective_block_count - 1, 0.975) * np.sqrt(
        (block_count - 1) * replicates.var()
    )
    a = residual_spend @ value / (residual_spend @ residual_spend)
    return SpendCurve(a, np.mean(value - a * log_spend), margin_of_error)


def _build_calendar_terms(day: np.ndarray) -> np.ndarray:
    """Weekday indicators and a linear spline basis with evenly spaced knots."""
    knots, knot_spacing = np.linspace(
        day[0], day[-1], round((day[-1] - day[0]) / priors.TREND_KNOT_DAYS) + 1, retstep=True
    )
    trend = (1 - np.abs(day[:, None] - knots) / knot_spacing).clip(0)
    return np.column_stack([day[:, None] % 7 == np.arange(7), trend])
