"""The discrete-time churn hazard, whose exposure is each customer's decision dates."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit

from clv_dagster.modeling import priors
from clv_dagster.modeling.datasets import Snapshots
from clv_dagster.modeling.forecast.path_regression import (
    Cells,
    PathRegression,
    Regressors,
    Specification,
    stack_profiles,
)
from clv_dagster.modeling.forecast.timeline import Terms, Timeline

MAX_CELLS = 40_000


def _compute_offset(timeline: Timeline) -> np.ndarray:
    renewal = logit(priors.RENEWAL_HAZARD * np.sqrt(np.minimum(timeline.term_months, 36) / 12))
    other = np.where(timeline.has_term, logit(priors.IN_TERM_HAZARD), logit(priors.MONTHLY_HAZARD))
    return np.where(timeline.is_renewal, renewal, other)


def _list_main_terms(timeline: Timeline) -> Terms:
    return [~timeline.has_term, timeline.is_renewal, timeline.is_in_term]


def _list_contract_terms(timeline: Timeline) -> Terms:
    is_monthly, is_renewal, is_in_term = _list_main_terms(timeline)
    log_tenure = np.log(np.minimum(timeline.elapsed_months / priors.MATURE_TENURE_MONTHS, 1.5))
    is_undecided = ~is_in_term
    return [
        *(kind * log_tenure for kind in (is_monthly, is_renewal, is_in_term)),
        *(is_monthly * np.log(np.minimum(timeline.elapsed_months / knot, 1)) for knot in (2, 4, 12)),
        *(is_monthly * timeline.is_anniversary(12, shift) for shift in (0, 1, 11)),
        *(is_monthly * timeline.is_anniversary(period) for period in (3, 6)),
        *(is_undecided * timeline.is_anniversary(period) for period in (24, 36)),
        is_monthly * (timeline.elapsed_months == 12),
        is_in_term * timeline.is_anniversary(),
        is_in_term * (timeline.renewal_count > 0),
        is_renewal * (timeline.elapsed_months <= timeline.term_months),
        is_renewal * np.log(timeline.term_months / 12),
        # Close to a renewal, those who will leave have often given notice already.
        *(is_renewal * (timeline.lag <= months) for months in (1, 2, 3, 6)),
        is_monthly * timeline.compute_decay(priors.FAST_DECAY_MONTHS),
        is_undecided * timeline.compute_decay(priors.SLOW_DECAY_MONTHS),
    ]


def _list_calendar_terms(timeline: Timeline) -> Terms:
    month = (timeline.snapshot_month + timeline.lag) % 12
    is_change_anniversary = (timeline.change_phase >= 0) & ((timeline.change_phase + timeline.lag) % 12 == 0)
    return [
        ~timeline.has_term * term
        for term in (*((month == each) - 1 / 12 for each in range(12)), is_change_anniversary)
    ]


def _list_profiles(timeline: Timeline) -> list[tuple[np.ndarray, np.ndarray]]:
    slow, fast = (
        timeline.compute_decay(priors.SLOW_DECAY_MONTHS),
        timeline.compute_decay(priors.FAST_DECAY_MONTHS),
    )
    is_anniversary = ~timeline.has_term & timeline.is_anniversary()
    return [
        (np.ones(slow.shape), slow),
        (fast, fast),
        (timeline.is_renewal, timeline.is_renewal * slow),
        (is_anniversary, is_anniversary * slow),
    ]


HAZARD = Specification(
    link="logit",
    offset=_compute_offset,
    main_terms=_list_main_terms,
    main_prior_sd=(1.0, 0.7, 2.0),
    contract_terms=_list_contract_terms,
    calendar_terms=_list_calendar_terms,
    profiles=_list_profiles,
    effect_sd=priors.HAZARD_EFFECT_SD,
    size_profile=np.ones_like,
)


@dataclass(frozen=True)
class HazardModel:
    """The probability of churning for good in each month ahead, given survival until then."""

    regression: PathRegression | None  # None where the export holds no churned customers
    assumed_churn: float
    has_broken_terms: bool
    level_sd: float  # standard error of the overall log hazard

    @classmethod
    def fit(cls, snapshots: Snapshots, regressors: Regressors) -> Self:
        survival, is_scheduled = snapshots.survival, snapshots.contract_paths.scheduled > 0
        at_risk = np.column_stack([np.ones(len(snapshots), np.float32), survival[:, :-1]]) * is_scheduled
        at_risk = np.where(np.isfinite(survival), at_risk, 0)
        churned = np.nan_to_num(1 - survival / at_risk.clip(1e-9)).clip(0, 1) * (at_risk > 0)
        if snapshots.assumed_churn or not churned.any():
            return cls(None, snapshots.assumed_churn, False, priors.ASSUMED_HAZARD_SD)
        groups, group_index = regressors.timeline.list_contract_groups(survival.shape[1])
        is_in_term, is_renewal = groups.is_in_term[group_index], groups.is_renewal[group_index]
        has_broken_terms = bool(churned[is_in_term].any())
        # Case-control sampling: events and renewals carry most of the information.
        rate = churned.sum() / at_risk.sum()
        cells = Cells.sample_cells(
            churned,
            at_risk * (has_broken_terms | ~is_in_term),
            snapshots,
            limit=MAX_CELLS,
            importance=np.where(
                churned > 0, max(0.5 / rate, 1), np.where(is_renewal, 4, np.where(is_in_term, 0.3, 1))
            ),
        )
        events = np.bincount(cells.cluster, cells.weight * cells.response)
        level_sd = np.linalg.norm(events) / events.sum() if events.any() else 1
        return cls(
            PathRegression.fit(HAZARD, regressors, cells, size_prior=priors.HAZARD_SIZE_EFFECT),
            0.0,
            has_broken_terms,
            float(level_sd),
        )

    def predict(self, regressors: Regressors, months: int) -> np.ndarray:
        """Hazards of shape (n, months), before notices are applied."""
        timeline = regressors.timeline
        groups, group_index = timeline.list_contract_groups(months)
        can_leave = ~groups.is_in_term[group_index]
        if self.regression is None:
            return np.asarray(
                can_leave * (1 - (1 - self.assumed_churn) ** (timeline.term_months[:, None] / 12))
            )
        return np.asarray(
            expit(self.regression.predict(HAZARD, regressors, months)) * (can_leave | self.has_broken_terms)
        )

    def compute_effects(self, regressors: Regressors, months: int) -> np.ndarray:
        """Each covariate's effect on the log-odds over `months`, weighted by hazard. Shape (n, p)."""
        if self.regression is None:
            return np.zeros(regressors.covariates.shape)
        hazard = self.predict(regressors, months) + 1e-12
        groups, group_index = regressors.timeline.list_contract_groups(months)
        profiles = stack_profiles(HAZARD, groups)[group_index]
        exposure = np.einsum("nkt,nt->nk", profiles, hazard / hazard.sum(axis=1, keepdims=True))
        return np.asarray(
            exposure @ self.regression.split_coefficients(regressors.is_static) * regressors.covariates
        )
