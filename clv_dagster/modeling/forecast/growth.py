"""Revenue given survival, as a multiple of a run rate, and the probability of a pause in payments."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import logit

from clv_dagster.modeling import priors
from clv_dagster.modeling.datasets import Snapshots
from clv_dagster.modeling.forecast.glm import invert_link
from clv_dagster.modeling.forecast.path_regression import (
    Cells,
    PathRegression,
    Regressors,
    Specification,
)
from clv_dagster.modeling.forecast.timeline import Terms, Timeline
from clv_dagster.modeling.statistics import compute_group_means, compute_weighted_quantile

MAX_GROWTH_CELLS, MAX_PAUSE_CELLS = 30_000, 6_000
MIN_REPEATED_MONTHS = 6


def _list_main_terms(timeline: Timeline) -> Terms:
    years = timeline.lag / 12
    return [
        years,
        (timeline.has_term - 0.5) * years / 2,
        timeline.renewal_count * np.minimum(timeline.term_months / 12, 1),
    ]


def _list_contract_terms(timeline: Timeline) -> Terms:
    has_term, tenure, lag = timeline.has_term, timeline.snapshot_tenure, timeline.lag
    is_monthly, is_dated = ~has_term, tenure > 0
    early_shares = [
        is_dated * (np.minimum(tenure + lag, knot) - np.minimum(tenure, knot)) / knot
        for knot in (3, 6, 12, 24)
    ]
    return [
        is_monthly * np.ones(lag.shape),
        has_term * np.ones(lag.shape),
        is_monthly * (1 - timeline.compute_decay(priors.FAST_DECAY_MONTHS)),
        is_monthly * (1 - timeline.compute_decay(priors.SLOW_DECAY_MONTHS)),
        *(is_monthly * share for share in early_shares),
        *(has_term * share for share in early_shares[2:]),
        is_monthly * is_dated * ((tenure + lag - 1) // 12 - (tenure - 1) // 12 - lag / 12),
        has_term * np.maximum(lag - timeline.months_to_renewal, 0) / 12,
        timeline.renewal_count * np.maximum(timeline.term_months / 12 - 1, 0),
        timeline.renewal_count > 0,
        # Growth that slows with tenure.
        2 * np.log1p(lag / (12 + np.where(is_dated, tenure, priors.MATURE_TENURE_MONTHS))),
    ]


def _list_calendar_terms(timeline: Timeline) -> Terms:
    start, end, phase = timeline.snapshot_month, timeline.snapshot_month + timeline.lag, timeline.change_phase
    return [
        # Steps that recur in a calendar month, then seasonal levels.
        *((end - month) // 12 - (start - month) // 12 - timeline.lag / 12 for month in range(12)),
        *((end % 12 == month) - 1 / 12 for month in range(12)),
        ~timeline.has_term * (phase >= 0) * ((phase + timeline.lag) // 12 - timeline.lag / 12),
    ]


def _list_profiles(timeline: Timeline) -> list[tuple[np.ndarray, np.ndarray]]:
    has_term = timeline.has_term
    linear, slow = timeline.lag / 24, 1.5 * (1 - timeline.compute_decay(priors.SLOW_DECAY_MONTHS))
    level, fast = (
        ~has_term * np.ones(slow.shape),
        ~has_term * (1 - timeline.compute_decay(priors.FAST_DECAY_MONTHS)),
    )
    is_renewed = timeline.renewal_count > 0
    return [
        (level, level),
        (fast, fast),
        (~has_term * linear, ~has_term * slow),
        (has_term * linear, has_term * slow),
        (is_renewed, is_renewed),
    ]


GROWTH = Specification(
    link="log",
    offset=lambda timeline: np.zeros(timeline.lag.shape),
    main_terms=_list_main_terms,
    main_prior_sd=(priors.YEARLY_GROWTH_SD,) * 3,
    contract_terms=_list_contract_terms,
    calendar_terms=_list_calendar_terms,
    profiles=_list_profiles,
    effect_sd=priors.GROWTH_EFFECT_SD,
    size_profile=lambda lag: lag / 12,
)
PAUSE = replace(
    GROWTH,
    link="logit",
    offset=lambda timeline: np.full(timeline.lag.shape, logit(0.02)),
    main_terms=lambda timeline: [~timeline.has_term, timeline.has_term, timeline.renewal_count > 0],
    main_prior_sd=(3.0,) * 3,
    effect_sd=priors.HAZARD_EFFECT_SD,
    size_profile=np.ones_like,
)


@dataclass(frozen=True)
class GrowthModel:
    """Poisson regression of revenue over its run rate among surviving customers."""

    regression: PathRegression
    fitted_months: int
    prior_trend: float  # log growth per year that `regression` is relative to

    @classmethod
    def fit(
        cls, snapshots: Snapshots, regressors: Regressors, *, revenue: np.ndarray, run_rate: np.ndarray
    ) -> Self:
        """`revenue` and `run_rate` have shape (n, months ahead)."""
        size = run_rate.max(axis=1)
        weight = (
            np.nan_to_num(snapshots.survival) * (run_rate > 0) * snapshots.compute_size_weight(size)[:, None]
        )
        cells = Cells.sample_cells(revenue / run_rate.clip(1e-9), weight, snapshots, limit=MAX_GROWTH_CELLS)
        response = _winsorize_growth(cells, size[cells.row])
        trend = _estimate_trend(response, cells)
        prior_trend = float(np.clip(trend, 0, priors.MAX_PRIOR_GROWTH))
        # In a Poisson regression, this equals an offset of log(prior_growth).
        prior_growth = np.exp(prior_trend * cells.lag / 12)
        cells = replace(
            cells, response=response / prior_growth, weight=cells.weight / cells.weight.mean() * prior_growth
        )
        share, size_sd = priors.GROWTH_SIZE_EFFECT  # the largest accounts keep less of the trend
        regression = PathRegression.fit(
            GROWTH, regressors, cells, size_prior=(share * np.clip(trend, -0.3, 0.3), size_sd)
        )
        calendar = regression.calendar_coefficients.copy()
        # The last calendar term follows each customer's own anniversary.
        calendar[:-1] *= _estimate_recurrence(
            revenue[:, 0] / run_rate[:, 0].clip(1e-9), weight[:, 0], snapshots
        )
        return cls(replace(regression, calendar_coefficients=calendar), snapshots.fitted_months, prior_trend)

    def predict(self, regressors: Regressors, months: int) -> np.ndarray:
        """Growth beyond `fitted_months` levels off at `MAX_EXTRAPOLATED_GROWTH`. Decline does not."""
        predictor, limit = self.regression.predict(GROWTH, regressors, months), priors.MAX_EXTRAPOLATED_GROWTH
        predictor += self.prior_trend * np.arange(1, months + 1) / 12
        extrapolated = predictor[:, min(months, self.fitted_months) - 1 :]
        growth = np.maximum(extrapolated - extrapolated[:, :1], 0)
        extrapolated += limit * np.tanh(growth / limit) - growth
        return invert_link(predictor, "log")


def _winsorize_growth(cells: Cells, size: np.ndarray) -> np.ndarray:
    """The response with its tails clipped, and the clipped revenue spread over all cells to keep the total.

    Outliers then move the trend by their amount, and no covariate's effect. `size` is each cell's run rate.
    """
    scale = np.sqrt(cells.lag)
    change = (cells.response - 1) / scale
    tails = [priors.WINSORIZED_FRACTION, 1 - priors.WINSORIZED_FRACTION]
    clipped = change.clip(*compute_weighted_quantile(change, cells.weight, tails))
    revenue_weight = cells.weight * size ** (1 - priors.SIZE_WEIGHT_EXPONENT)
    excess = np.average(change - clipped, weights=revenue_weight * scale)
    return np.asarray(np.maximum(1 + scale * (clipped + excess), 0))


def _estimate_trend(response: np.ndarray, cells: Cells) -> float:
    """The pooled log growth per year."""
    weights = cells.weight * cells.lag
    growth = max(np.average(response, weights=weights), 0.1)
    return float(12 * np.log(growth) / np.average(cells.lag, weights=weights))


def _estimate_recurrence(growth: np.ndarray, weight: np.ndarray, snapshots: Snapshots) -> float:
    """The share of the variance between calendar months' mean `growth` that repeats from year to year.

    It is the reliability of a one-way analysis of variance. Many customers in one month are a single
    observation of that month, which the regression's clustering by customer cannot account for.
    """
    rows = np.flatnonzero(weight)
    months_ago, index = np.unique(snapshots.observed_month_count[rows], return_inverse=True)
    means = np.bincount(index, weight[rows] * growth[rows].clip(0, 2)) / np.bincount(index, weight[rows])
    repeat_count = len(means) - len(np.unique(months_ago % 12))
    if repeat_count < MIN_REPEATED_MONTHS:
        return 0.0
    seasonal = compute_group_means(months_ago % 12, means, np.ones(len(means)))
    within, between = np.sum((means - seasonal) ** 2) / repeat_count, len(means) * seasonal.var() / 11
    return float(max(1 - within / max(between, 1e-18), 0))


@dataclass(frozen=True)
class PauseModel:
    """The probability that a customer who will pay again pays nothing in a month."""

    regression: PathRegression | None
    fitted_months: int

    @classmethod
    def fit(cls, snapshots: Snapshots, regressors: Regressors) -> Self:
        weight = np.nan_to_num(snapshots.survival) * (snapshots.contract_paths.scheduled > 0)
        is_paused = (snapshots.monthly_mrr == 0) & (weight > 0)
        if not is_paused.any():
            return cls(None, 0)
        cells = Cells.sample_cells(
            is_paused.astype(np.float32),
            weight,
            snapshots,
            limit=MAX_PAUSE_CELLS,
            importance=np.where(is_paused, max(0.5 * weight.sum() / weight[is_paused].sum(), 1), 1),
        )
        return cls(
            PathRegression.fit(PAUSE, regressors, cells, size_prior=(0, priors.HAZARD_EFFECT_SD)),
            snapshots.fitted_months,
        )

    def predict(self, regressors: Regressors, months: int) -> np.ndarray:
        if self.regression is None:
            return np.zeros((len(regressors.covariates), months))
        predictor = self.regression.predict(PAUSE, regressors, min(months, self.fitted_months))
        return invert_link(predictor, "logit").take(np.arange(months), axis=1, mode="clip")
