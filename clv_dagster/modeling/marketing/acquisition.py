"""Acquisition CLV: a new customer's value over its first T months, from what is known at first purchase."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from clv_dagster.modeling import priors
from clv_dagster.modeling.datasets import Horizons, Snapshots, compute_discount_factors
from clv_dagster.modeling.forecast.forecaster import Forecaster
from clv_dagster.modeling.forecast.intervals import compute_systematic_error_sd
from clv_dagster.modeling.forecast.run_rate import MRR_FEATURES, USAGE_FEATURES
from clv_dagster.modeling.forecast.timeline import TIMELINE_FEATURES
from clv_dagster.modeling.marketing.acquisition_groups import Groups, group_customers
from clv_dagster.modeling.preprocessing import ATTRIBUTE_PREFIXES
from clv_dagster.modeling.statistics import (
    Estimate,
    compute_weighted_quantile,
    estimate_mean,
    shrink_estimate,
)
from clv_dagster.settings import Settings

FIRST_PURCHASE_FEATURES = (
    *MRR_FEATURES,
    *USAGE_FEATURES,
    *TIMELINE_FEATURES,
    "margin",
    "product_count",
    "first_product",
    "license_term_months",
)
OUTCOME_QUANTILES = [(index + 0.5) / 10 for index in range(10)]


@dataclass(frozen=True)
class CohortCalibration:
    """Each customer's actual and forecast value over its observed months after the first.

    Months of tenure are weighted by inverse probability of observation, so young cohorts do not dominate.
    """

    actual: np.ndarray
    forecast: np.ndarray
    exposure: np.ndarray  # in complete customer lifetimes

    def estimate_ratio(self, rows: np.ndarray) -> Estimate:
        """The ratio estimator of actual / forecast value over `rows`."""
        actual, forecast = self.actual[rows], self.forecast[rows]
        min_error = priors.MIN_OUTCOME_SD / np.sqrt(1 + self.exposure[rows].sum())
        if not forecast.any():
            return Estimate(1.0, min_error)
        ratio = actual.sum() / forecast.sum()
        return Estimate(ratio, max(min_error, np.linalg.norm(actual - ratio * forecast) / forecast.sum()))

    def compute_correction_factors(self, groups: Groups) -> np.ndarray:
        """A factor per customer, from one pass of raking to each group's actual total, with shrinkage.

        The forecast winsorizes extreme outcomes, which make up much of a group's mean.
        """
        factors = np.ones(len(self.actual))
        overall = [(np.arange(len(factors)), priors.OVERALL_CORRECTION_PRIOR_SD)]
        by_group = [
            (rows, priors.GROUP_CORRECTION_PRIOR_SD) for each in groups.values() for rows in each.values()
        ]
        for rows, prior_sd in overall + by_group + overall:
            ratio = self.scale_forecast(factors).estimate_ratio(rows)
            factors[rows] *= shrink_estimate(ratio, prior_mean=1, prior_sd=prior_sd)
        return factors

    def scale_forecast(self, factors: np.ndarray) -> Self:
        return replace(self, forecast=self.forecast * factors)


@dataclass(frozen=True, kw_only=True)
class NewCustomers:
    """Customers whose first month is in the data, each with its value as forecast in that month."""

    groups: Groups
    recent_weight: np.ndarray  # the sampling weight of a recent customer; 0 for older ones
    first_mrr: np.ndarray
    clv: np.ndarray
    outcomes: np.ndarray  # (customers, len(OUTCOME_QUANTILES)): equally likely values
    calibration: CohortCalibration
    monthly_shares: np.ndarray  # (T,): the share of value in each month
    extrapolation_error: float
    fitted_months: int

    @property
    def all_rows(self) -> np.ndarray:
        return np.arange(len(self.clv))

    def has_enough_customers(self, rows: np.ndarray) -> bool:
        return bool(np.count_nonzero(self.recent_weight[rows]) >= priors.MIN_ACQUISITION_CUSTOMERS)

    def estimate_clv(self, rows: np.ndarray) -> tuple[float, float]:
        """The mean value of recent customers in `rows`, and its relative error, systematic error aside."""
        clv, weights = self.clv[rows], self.recent_weight[rows]
        mean, standard_error = estimate_mean(clv, weights=weights, clusters=np.arange(len(rows)))
        sampling_error = max(standard_error / mean, _compute_lognormal_error(clv, weights))
        errors = [
            sampling_error,
            self.calibration.estimate_ratio(rows).standard_error,
            self.extrapolation_error,
        ]
        return mean, float(np.linalg.norm(errors))

    def summarize_groups(self) -> pd.DataFrame:
        """A row for all customers, and for each group with enough recent ones."""
        return pd.DataFrame(
            {"segment_by": attribute, "segment": category, **self._summarize_rows(rows)}
            for attribute, categories in [("all", {"all": self.all_rows}), *self.groups.items()]
            for category, rows in categories.items()
            if self.has_enough_customers(rows)
        ).round(2)

    def _summarize_rows(self, rows: np.ndarray) -> dict[str, float]:
        weights, (mean, error) = self.recent_weight[rows], self.estimate_clv(rows)
        log_sd = np.hypot(error, compute_systematic_error_sd(len(self.monthly_shares)))
        outcomes, outcome_weights = (
            self.outcomes[rows].ravel().astype(float),
            weights.repeat(len(OUTCOME_QUANTILES)),
        )
        lower, median, upper = compute_weighted_quantile(outcomes, outcome_weights, [0.049, 0.5, 0.951])
        return {
            "customers": round(weights.sum()),
            "first_mrr": np.average(self.first_mrr[rows], weights=weights),
            "acquisition_clv": mean,
            "mean_p05": mean * np.exp(log_sd * ndtri(0.05)),
            "mean_p95": mean * np.exp(log_sd * ndtri(0.95)),
            "customer_p05": lower,
            "customer_p50": median,
            "customer_p95": upper,
            "fitted_months": self.fitted_months,
        }


@dataclass(frozen=True, kw_only=True)
class AcquisitionModel:
    """New customers' undiscounted forecasts. Arrays have one row per customer."""

    groups: Groups
    recent_weight: np.ndarray
    first_mrr: np.ndarray
    monthly_values: np.ndarray  # (customers, T), from the first month
    outcome_multiples: np.ndarray  # (customers, len(OUTCOME_QUANTILES)): of the value after the first month
    calibration: CohortCalibration
    fitted_months: int

    def value_customers(self, discount_rate: float) -> NewCustomers:
        """The first month's payment is certain, and the total is discounted to one month before it."""
        months = self.monthly_values.shape[1]
        values = self.monthly_values * compute_discount_factors(months, discount_rate)
        monthly_totals = self.recent_weight @ values
        # After the fitted months, the trend is uncertain and may itself change.
        extrapolated = np.maximum(np.arange(1, months + 1) - self.fitted_months, 0)
        trend_error = priors.EXTRAPOLATION_SD * np.average(
            extrapolated, weights=self.recent_weight @ self.monthly_values
        )
        return NewCustomers(
            groups=self.groups,
            recent_weight=self.recent_weight,
            first_mrr=self.first_mrr,
            clv=values.sum(axis=1),
            outcomes=values[:, :1] + self.outcome_multiples * values[:, 1:].sum(axis=1, keepdims=True),
            calibration=self.calibration,
            monthly_shares=monthly_totals / monthly_totals.sum(),
            extrapolation_error=float(np.hypot(trend_error, compute_systematic_error_sd(extrapolated[-1]))),
            fitted_months=self.fitted_months,
        )


def fit_acquisition_model(
    first_months: Snapshots, horizons: Horizons, settings: Settings, *, segment_columns: Iterable[str] = ()
) -> AcquisitionModel | None:
    """None if too few customers are observed after their first month. `segment_columns` adds groups."""
    observed, features = first_months.observed_month_count, first_months.features
    if np.count_nonzero(observed) < priors.MIN_ACQUISITION_CUSTOMERS:
        return None
    names = [
        name
        for name in map(str, features)
        if name in FIRST_PURCHASE_FEATURES or name.startswith(ATTRIBUTE_PREFIXES)
    ]
    customers = replace(first_months, features=features[names])
    first_value = ((features["mrr"] + features[USAGE_FEATURES[0]]) * features["margin"]).to_numpy()
    paths, multiples, calibration, fitted_months = _forecast_paths(customers, horizons, settings)
    groups = group_customers(customers.features, segment_columns)
    factors = calibration.compute_correction_factors(groups)
    recent_months = max(priors.RECENT_MONTHS - 1, np.sort(observed)[: priors.MIN_RECENT_CUSTOMERS].max())
    return AcquisitionModel(
        groups=groups,
        recent_weight=customers.sample_weight * (observed <= recent_months),
        first_mrr=features["mrr"].to_numpy(),
        monthly_values=np.column_stack([first_value, paths * factors[:, None]])[
            :, : horizons.long_months
        ].astype(np.float32),
        outcome_multiples=multiples.astype(np.float32),
        calibration=calibration.scale_forecast(factors),
        fitted_months=min(1 + fitted_months, horizons.long_months),
    )


def _compute_lognormal_error(values: np.ndarray, weights: np.ndarray) -> float:
    """The relative standard error of the mean if the upper half of `values` is log-normal.

    In a small sample without a large customer, the sample mean and the sample variance are both too low.
    """
    median, upper_decile = compute_weighted_quantile(values, weights, [0.5, 0.9])
    log_sd = np.log(upper_decile / median) / ndtri(0.9)
    return float(np.sqrt(np.log1p(np.expm1(log_sd**2) / weights.sum())))


def _forecast_paths(
    customers: Snapshots, horizons: Horizons, settings: Settings
) -> tuple[np.ndarray, np.ndarray, CohortCalibration, int]:
    """The untuned stages' values (customers, T - 1), outcome multiples, calibration and fitted months."""
    training, months = (
        customers.select_rows(customers.observed_month_count > 0),
        max(horizons.long_months - 1, 1),
    )
    short_months = int(min(horizons.short_months, months, training.observed_month_count.max()))
    forecaster = Forecaster.fit(training, Horizons(short_months, months), settings, is_tuned=False)
    forecast = forecaster.predict(customers)
    paths = forecast.monthly_values[:, :months]
    draws = forecast.sample_paths().compute_totals(np.ones(months))
    quantiles = draws.compute_quantiles(
        OUTCOME_QUANTILES, float(forecaster.quantile_model.compute_systematic_sd(months))
    )
    multiples = quantiles * (forecast.margin / paths.sum(axis=1).clip(1e-9))[:, None]

    fitted_months = forecaster.horizon_mapper.fitted_months_
    actual = forecaster.preprocessor.events.remove_effects(customers).monthly_values[:, :fitted_months]
    if customers.assumed_churn:
        actual = actual * forecast.paths.survival[:, :fitted_months]
    return paths, multiples, _build_calibration(customers, actual, paths[:, :fitted_months]), fitted_months


def _build_calibration(customers: Snapshots, actual: np.ndarray, paths: np.ndarray) -> CohortCalibration:
    revenue, is_observed = customers.sample_weight * customers.features["mrr"].to_numpy(), np.isfinite(actual)
    weights = (
        customers.sample_weight[:, None] * is_observed * revenue.sum() / (revenue @ is_observed).clip(1e-9)
    )
    forecast = (weights * paths).sum(axis=1)
    lifetime_forecast = customers.sample_weight * paths.sum(axis=1)
    return CohortCalibration(
        np.nansum(weights * actual, axis=1), forecast, forecast / lifetime_forecast.clip(1e-12)
    )
