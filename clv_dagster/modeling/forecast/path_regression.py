"""A generalized linear model on (snapshot, month ahead) cells, with effects that vary by month ahead."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from clv_dagster.modeling import priors
from clv_dagster.modeling.datasets import Snapshots
from clv_dagster.modeling.forecast.glm import Link, Observations, fit_glm, invert_link
from clv_dagster.modeling.forecast.timeline import Terms, Timeline
from clv_dagster.modeling.statistics import compute_group_means

MAX_COVARIATE_TERMS = 96
MAIN_GROUP, CONTRACT_GROUP, CALENDAR_GROUP = range(3)  # terms that share a prior; each profile's follow


@dataclass(frozen=True)
class Specification:
    """The linear predictor's parts, each a function of the timeline.

    Args:
        offset: the prior mean.
        main_terms: each with its fixed prior standard deviation in `main_prior_sd`.
        contract_terms: read contract and tenure; `calendar_terms` read the calendar month and `change_phase`.
        size_profile: a curve over lags that multiplies `excess_size`.
        profiles: pairs of curves that multiply covariates, for static and for time-varying ones.
    """

    link: Link
    offset: Callable[[Timeline], np.ndarray]
    main_terms: Callable[[Timeline], Terms]
    main_prior_sd: tuple[float, ...]
    contract_terms: Callable[[Timeline], Terms]
    calendar_terms: Callable[[Timeline], Terms]
    profiles: Callable[[Timeline], list[tuple[np.ndarray, np.ndarray]]]
    effect_sd: float
    size_profile: Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Regressors:
    """Standardized covariates of shape (n, p), which of them are static, and each row's timeline."""

    covariates: np.ndarray
    is_static: np.ndarray
    timeline: Timeline
    excess_size: np.ndarray  # the log of run rate over that of a large account; 0 for smaller ones


@dataclass(frozen=True)
class Cells:
    """Sampled cells: their snapshot row, month ahead, response and weight, and two columns of that row."""

    row: np.ndarray
    lag: np.ndarray
    response: np.ndarray
    weight: np.ndarray
    cluster: np.ndarray
    observed_month_count: np.ndarray

    @classmethod
    def sample_cells(
        cls,
        response: np.ndarray,
        weight: np.ndarray,
        snapshots: Snapshots,
        *,
        limit: int,
        importance: np.ndarray | float = 1.0,
    ) -> Self:
        """About `limit` of the cells, drawn in proportion to their weight times `importance`.

        `response`, `weight` and `importance` have shape (rows, months ahead).
        """
        row, column = np.nonzero(weight)
        cluster, share = snapshots.cluster_index, snapshots.overlap_weight[row, column]
        cell_weight = share * weight[row, column]
        priority = cell_weight * np.broadcast_to(importance, weight.shape)[row, column]
        limit = min(limit, round(priors.CELLS_PER_CUSTOMER_MONTH * share.sum()) + 2000)
        probability = np.ones(len(row))
        if len(row) > limit:
            for _ in range(3):  # raise the other probabilities to make up for those capped at 1
                is_certain = (probability == 1) & (probability.min() < 1)
                scale = (limit - is_certain.sum()) / priority[~is_certain].sum()
                probability = np.minimum(priority * scale, 1)
        # Systematic sampling, so that every customer is represented in proportion.
        kept = np.flatnonzero(np.diff(np.floor(np.cumsum(probability) + 0.5), prepend=0))
        row, column = row[kept], column[kept]
        return cls(
            row,
            column + 1,
            response[row, column],
            cell_weight[kept] / probability[kept],
            cluster[row],
            snapshots.observed_month_count[row],
        )


@dataclass(frozen=True)
class PathRegression:
    contract_coefficients: np.ndarray  # of the main terms, then the contract terms
    calendar_coefficients: np.ndarray
    size_coefficient: float
    covariate_coefficients: np.ndarray  # shape (profiles, covariates)

    @classmethod
    def fit(
        cls,
        specification: Specification,
        regressors: Regressors,
        cells: Cells,
        *,
        size_prior: tuple[float, float],
    ) -> Self:
        """Fit the time terms alone, screen covariates by their score statistics, then fit all together.

        `size_prior` is the mean and standard deviation of the effect of `excess_size`.
        """
        timeline = regressors.timeline.select_cells(cells.row, cells.lag)
        size = regressors.excess_size[cells.row] * specification.size_profile(cells.lag)
        offset = specification.offset(timeline) + size_prior[0] * size
        observations = Observations(cells.response, cells.weight, offset, cells.cluster, specification.link)
        design, group = _build_time_design(specification, timeline, size)
        prior_sd = np.full(len(group), specification.effect_sd)
        prior_sd[group == MAIN_GROUP] = [size_prior[1], *specification.main_prior_sd]
        used = np.flatnonzero(design.any(axis=0))
        design = design[:, used]
        initial = fit_glm(design, observations, prior_sd=prior_sd[used], group=group[used])

        if specification.link == "log":
            observations = _remove_period_effects(observations, design @ initial, cells)
        profiles = np.array(specification.profiles(timeline), np.float32)  # (profiles, 2, cells)
        covariates, kind = regressors.covariates[cells.row], 1 - regressors.is_static.astype(int)
        moments = observations.compute_moments(design @ initial.astype(np.float32))
        profile, column = _screen_covariates(covariates, profiles, kind=kind, moments=moments)
        covariate_sd = np.full(len(column), specification.effect_sd * priors.COVARIATE_SD_SHARE)
        coefficients = fit_glm(
            np.hstack([design, covariates[:, column] * profiles[profile, kind[column]].T]),
            observations,
            prior_sd=np.append(prior_sd[used], covariate_sd),
            group=np.append(group[used], CALENDAR_GROUP + 1 + profile),
            initial=initial,
        )
        by_time, by_covariate = np.zeros(len(group)), np.zeros((len(profiles), len(kind)))
        by_time[used], by_covariate[profile, column] = np.split(coefficients, [len(used)])
        by_contract, by_calendar = by_time[group != CALENDAR_GROUP], by_time[group == CALENDAR_GROUP]
        return cls(by_contract[1:], by_calendar, size_prior[0] + by_contract[0], by_covariate)

    def predict(self, specification: Specification, regressors: Regressors, months: int) -> np.ndarray:
        """The linear predictor, of shape (n, months)."""
        contract, contract_index = regressors.timeline.list_contract_groups(months)
        calendar, calendar_index = regressors.timeline.list_calendar_groups(months)
        terms = specification.main_terms(contract) + specification.contract_terms(contract)
        by_contract = specification.offset(contract) + _combine_terms(terms, self.contract_coefficients)
        by_calendar = _combine_terms(specification.calendar_terms(calendar), self.calendar_coefficients)
        by_size = self.size_coefficient * specification.size_profile(contract.lag)
        profiles = stack_profiles(specification, contract)
        # Neither einsum nor a sparse product uses BLAS, whose rounding would vary with the batch.
        effects = np.einsum("np,kp->nk", regressors.covariates, self.split_coefficients(regressors.is_static))
        count = profiles.shape[1]
        loadings = sparse.csr_array(
            (
                effects.ravel(),
                (contract_index[:, None] * count + np.arange(count)).ravel(),
                np.arange(len(effects) + 1) * count,
            ),
            shape=(len(effects), len(profiles) * count),
        )
        predictor = loadings @ profiles.reshape(-1, months) + np.outer(regressors.excess_size, by_size)
        return np.asarray(predictor + by_contract[contract_index] + by_calendar[calendar_index])

    def split_coefficients(self, is_static: np.ndarray) -> np.ndarray:
        """A row of covariate coefficients for each curve of `stack_profiles`."""
        split = self.covariate_coefficients[:, None] * np.array([is_static, ~is_static])
        return np.asarray(split.reshape(2 * len(split), len(is_static)), np.float32)


def stack_profiles(specification: Specification, groups: Timeline) -> np.ndarray:
    """Shape (groups, curves, months): each profile for static covariates, then for time-varying ones."""
    shape = (len(groups.term_months), len(groups.lag))
    return np.stack(
        [np.broadcast_to(curve, shape) for pair in specification.profiles(groups) for curve in pair],
        axis=1,
        dtype=np.float32,
    )


def _build_time_design(
    specification: Specification, timeline: Timeline, size: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The columns `size`, main, contract and calendar terms, and the group of each."""
    groups = {
        MAIN_GROUP: [size, *specification.main_terms(timeline)],
        CONTRACT_GROUP: specification.contract_terms(timeline),
        CALENDAR_GROUP: specification.calendar_terms(timeline),
    }
    design = np.array([term for terms in groups.values() for term in terms], np.float32).T
    return design, np.repeat(list(groups), list(map(len, groups.values())))


def _remove_period_effects(observations: Observations, predictor: np.ndarray, cells: Cells) -> Observations:
    """Rescale responses to the total that `predictor` expects, by snapshot month and band of lag.

    Otherwise covariates that move with the economy would identify a past boom and project it forward.
    """
    period = cells.observed_month_count * 16 + np.log2(cells.lag).astype(int)
    expected = invert_link(observations.offset + predictor, "log")
    actual, expected = (
        compute_group_means(period, each, cells.weight) for each in (cells.response, expected)
    )
    return replace(observations, response=cells.response * expected / actual.clip(1e-9))


def _combine_terms(terms: Terms, coefficients: np.ndarray) -> np.ndarray:
    return np.asarray(sum(term * coefficient for term, coefficient in zip(terms, coefficients, strict=True)))


def _screen_covariates(
    covariates: np.ndarray, profiles: np.ndarray, *, kind: np.ndarray, moments: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The (profile, column) indexes with the largest score statistics."""
    residual, information = (values.astype(np.float32) for values in moments)
    columns = np.arange(len(kind))
    score = ((profiles * residual) @ covariates)[:, kind, columns]
    variance = ((profiles**2 * information) @ covariates**2)[:, kind, columns]
    statistic = (score**2 / variance.clip(1e-12)).ravel()
    order = np.argsort(-statistic, kind="stable")[:MAX_COVARIATE_TERMS]
    profile, column = np.divmod(np.sort(order[statistic[order] > 0]), max(len(kind), 1))
    return profile, column
