"""Months in which the whole customer base moved once, such as a price reset or a change of customer ids."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from clv_dagster.modeling import priors
from clv_dagster.modeling.datasets import Snapshots

MIN_CUSTOMERS = 10
MAX_LOG_STEP = 1.5
MAD_TO_SD = 1.4826


@dataclass(frozen=True)
class OneOffEvents:
    """Arrays indexed by the number of months before the origin."""

    price_step: np.ndarray  # the log change that will not recur; 0 in ordinary months
    is_mass_exit: np.ndarray

    @classmethod
    def detect_events(cls, snapshots: Snapshots) -> Self:
        """Outlying monthly growth and churn rates that did not recur in that calendar month."""
        month = snapshots.observed_month_count - 1
        scheduled, paid = snapshots.contract_paths.scheduled[:, 0], snapshots.monthly_mrr[:, 0]
        is_due, has_paid = scheduled > 0, (scheduled > 0) & (paid > 0)
        log_growth = np.log(np.where(has_paid, paid / scheduled.clip(1e-9), 1)).clip(
            -MAX_LOG_STEP, MAX_LOG_STEP
        )
        growth, growth_sd = _estimate_monthly_means(log_growth, month, has_paid)
        churn, churn_sd = _estimate_monthly_means(~has_paid, month, is_due)

        step, is_confirmed = _find_outliers(growth, growth_sd, priors.MIN_PRICE_STEP)
        # With no other year to compare, a loss may be an annual renewal date, so it is assumed to recur.
        step *= is_confirmed | (step > 0)
        # A spike that reverses is no step.
        step *= np.abs(np.convolve(np.nan_to_num(growth), np.ones(5))[2:-2]) > np.abs(step) / 2
        exits, is_confirmed = _find_outliers(churn, churn_sd, priors.MIN_MASS_EXIT)
        return cls(step, exits > np.where(is_confirmed, 0, 0.5))

    @property
    def months_ago(self) -> np.ndarray:
        return np.flatnonzero((self.price_step != 0) | self.is_mass_exit)

    def remove_effects(self, snapshots: Snapshots) -> Snapshots:
        """Outcomes without the price steps, and censored at each mass exit."""
        if not len(self.months_ago):
            return snapshots
        months_ago = (
            snapshots.observed_month_count[:, None] - np.arange(1, snapshots.monthly_mrr.shape[1] + 1)
        ).clip(0)
        factor = np.exp(-np.cumsum(self.price_step[months_ago], axis=1, dtype=np.float32))
        # Signed amounts were not repriced, or the step would have been scheduled.
        is_signed = (snapshots.monthly_mrr <= snapshots.contract_paths.signed + 0.01) & (factor < 1)
        mrr = np.where(
            is_signed,
            snapshots.monthly_mrr,
            np.maximum(snapshots.monthly_mrr * factor, snapshots.contract_paths.signed * (factor < 1)),
        )
        values = (
            snapshots.monthly_values
            + (mrr - snapshots.monthly_mrr) * snapshots.features[["margin"]].to_numpy()
        )
        adjusted = replace(snapshots, monthly_mrr=mrr, monthly_values=values)
        return adjusted.censor_cells(np.cumsum(self.is_mass_exit[months_ago], axis=1) > 0)


def _estimate_monthly_means(
    values: np.ndarray, month: np.ndarray, is_included: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """By month, the mean of the included `values` and its standard error; NaN with too few of them."""
    count = np.bincount(month, is_included)
    count[count < MIN_CUSTOMERS] = np.nan
    mean, mean_square = (np.bincount(month, is_included * values**power) / count for power in (1.0, 2.0))
    return mean, np.sqrt((mean_square - mean**2).clip(0) / count)


def _find_outliers(
    rate: np.ndarray, standard_error: np.ndarray, minimum: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each outlier's excess over its calendar month in other years, and whether there was another year."""
    excess, is_confirmed = np.zeros(len(rate)), np.zeros(len(rate), bool)
    observed = np.flatnonzero(np.isfinite(rate))
    if len(observed) < 4:
        return excess, is_confirmed
    typical = np.median(rate[observed])
    robust_sd = MAD_TO_SD * np.median(np.abs(rate[observed] - typical))
    for month in observed:
        others = rate[observed[((observed - month) % 12 == 0) & (observed != month)]]
        expected = others[np.abs(others - rate[month]).argmin()] if len(others) else typical
        threshold = max(minimum, priors.ONE_OFF_Z_SCORE * max(robust_sd, standard_error[month]))
        surprise, deviation = abs(rate[month] - expected), abs(rate[month] - typical)
        if min(surprise, deviation) > threshold and surprise > deviation / 2:
            excess[month], is_confirmed[month] = (
                rate[month] - (np.median(others) if len(others) else typical),
                len(others) > 0,
            )
    return excess, is_confirmed
