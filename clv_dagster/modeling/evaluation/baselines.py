"""The spreadsheet forecasts that the model is tested against."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from clv_dagster.modeling.datasets import CustomerStates, Snapshots
from clv_dagster.modeling.forecast.timeline import Timeline

BASELINES = (
    "flat_mrr",
    "trailing_year",
    "retention_curve",
    "arpu_over_churn",
    "contract_sheet",
    "cohort_curves",
)
TERM_BOUNDS, TENURE_BOUNDS = [2, 18], [4, 13, 25]  # months at which the next band starts
COHORT_COUNT = (len(TERM_BOUNDS) + 1) * (len(TENURE_BOUNDS) + 1)
MIN_CURVE_CUSTOMERS = 20  # a thinner cohort or term takes the pooled rate


@dataclass(frozen=True)
class Baselines:
    retention_curve: np.ndarray  # net revenue retention by month ahead
    cohort_curves: np.ndarray  # the same by band of term and tenure
    renewal_rates: np.ndarray  # net MRR retention at a decision date, by band of term
    monthly_survival: float

    @classmethod
    def fit(cls, snapshots: Snapshots, months: int) -> Self:
        weights, cohort = snapshots.sample_weight, _assign_cohorts(snapshots)
        values = np.column_stack([_compute_run_rate(snapshots), snapshots.monthly_values[:, :months]])
        is_observed = np.isfinite(values[:, 1:])
        current, previous = np.nan_to_num(values[:, 1:]), np.where(is_observed, values[:, :-1], 0)
        pooled = _divide_safely(weights @ current, weights @ previous, 1)
        curves = []
        for rows in (np.flatnonzero(cohort == each) for each in range(COHORT_COUNT)):
            links = _divide_safely(weights[rows] @ current[rows], weights[rows] @ previous[rows], pooled)
            reach = np.zeros(snapshots.customer_index.max() + 1, int)
            np.maximum.at(reach, snapshots.customer_index[rows], (previous[rows] > 0).sum(axis=1))
            customer_counts = (reach[:, None] > np.arange(len(links))).sum(axis=0)
            curves.append(
                _extend_curve(np.where(customer_counts >= MIN_CURVE_CUSTOMERS, links, pooled), months)
            )
        return cls(
            _extend_curve(pooled, months),
            np.array(curves),
            _estimate_renewal_rates(snapshots),
            float(np.average(snapshots.monthly_mrr[:, 0] > 0, weights=weights * is_observed[:, 0])),
        )

    def predict(self, method: str, customers: CustomerStates) -> np.ndarray:
        """Undiscounted value, of shape (customers, months ahead)."""
        features, months = customers.features, len(self.retention_curve)
        run_rate = _compute_run_rate(customers)[:, None]
        match method:
            case "flat_mrr":
                return run_rate * np.ones(months)
            case "trailing_year":
                mean = (features["mrr_mean_last_12m"] + features["usage_revenue_last_12m"]) * features[
                    "margin"
                ]
                return np.outer(mean, np.ones(months))
            case "retention_curve":
                return np.asarray(run_rate * self.retention_curve)
            case "cohort_curves":
                return np.asarray(run_rate * self.cohort_curves[_assign_cohorts(customers)])
            case "arpu_over_churn":
                weights = customers.sample_weight if isinstance(customers, Snapshots) else None
                mean = np.average(run_rate[:, 0], weights=weights)
                return np.outer(
                    np.full(len(customers), mean), self.monthly_survival ** np.arange(1, months + 1)
                )
        contracts, mrr = customers.contracts, features["mrr"].to_numpy()
        groups, group_index = Timeline.from_features(features, contracts).list_contract_groups(months)
        decisions = np.where(groups.has_term, groups.renewal_count, groups.lag)
        retained = (self.renewal_rates[np.digitize(groups.term_months, TERM_BOUNDS)] ** decisions)[
            group_index
        ]
        signed, scheduled = contracts.compute_paths(mrr, months)
        return np.asarray(run_rate / mrr[:, None] * (signed + (scheduled - signed) * retained))


def _compute_run_rate(customers: CustomerStates) -> np.ndarray:
    features = customers.features
    return ((features["mrr"] + features["usage_revenue_last_3m"]) * features["margin"]).to_numpy()


def _assign_cohorts(customers: CustomerStates) -> np.ndarray:
    features = customers.features
    tenure = np.where(features["tenure_is_lower_bound"] > 0, np.inf, features["tenure_months"])
    term_band = np.digitize(customers.contracts.term_months, TERM_BOUNDS)
    return np.asarray(term_band * (len(TENURE_BOUNDS) + 1) + np.digitize(tenure, TENURE_BOUNDS))


def _divide_safely(numerator: np.ndarray, denominator: np.ndarray, default: np.ndarray | float) -> np.ndarray:
    return np.where(denominator > 0, numerator / denominator.clip(1e-12), default)


def _extend_curve(links: np.ndarray, months: int) -> np.ndarray:
    """The chain ladder of monthly `links`, continued at its last year's rate where that is a decline."""
    rate = min(np.prod(links[-12:]) ** (1 / len(links[-12:])), 1)
    return np.cumprod(np.append(links, np.full(months - len(links), rate)))


def _estimate_renewal_rates(snapshots: Snapshots) -> np.ndarray:
    """MRR after a decision date over MRR before it, from snapshots taken when up to half a year remained."""
    contracts, width = snapshots.contracts, snapshots.monthly_mrr.shape[1]
    rows = np.flatnonzero(contracts.months_to_renewal <= np.minimum(snapshots.observed_month_count, width))
    # One snapshot distance per term, so that each decision counts once and precedes most notices.
    rows = rows[contracts.months_to_renewal[rows] == np.minimum(contracts.term_months[rows], min(6, width))]
    band, weights = np.digitize(contracts.term_months[rows], TERM_BOUNDS), snapshots.sample_weight[rows]
    lag = contracts.months_to_renewal[rows]
    history = np.column_stack([snapshots.features["mrr"].to_numpy()[rows], snapshots.monthly_mrr[rows]])
    after, before = (
        np.bincount(
            band, weights * np.nan_to_num(history[np.arange(len(rows)), lag - back]), len(TERM_BOUNDS) + 1
        )
        for back in (0, 1)
    )
    pooled = _divide_safely(after[1:].sum(keepdims=True), before[1:].sum(keepdims=True), 1)
    is_thin = (np.bincount(band, minlength=len(after)) < MIN_CURVE_CUSTOMERS) & (np.arange(len(after)) > 0)
    return np.where(is_thin, pooled, _divide_safely(after, before, 1))
