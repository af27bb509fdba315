"""The T′ problem as a regression: the relative error of the baseline path's undecided revenue."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from clv_dagster.modeling import priors
from clv_dagster.modeling.datasets import TrainingSet
from clv_dagster.modeling.forecast.inputs import TrainingData
from clv_dagster.modeling.forecast.paths import Paths
from clv_dagster.modeling.preprocessing import FeatureEncoder
from clv_dagster.modeling.statistics import (
    Estimate,
    compute_group_means,
    compute_weighted_quantile,
    estimate_mean,
    estimate_slope,
    shrink_to_zero,
)

MIN_UNDECIDED_SHARE = 0.02  # of the run rate; a row with less has no relative error to speak of


@dataclass(frozen=True, kw_only=True)
class RegressionTargets:
    """One row per snapshot. Arrays have shape (rows,)."""

    features: pd.DataFrame  # relative features
    ratio: np.ndarray  # (actual - baseline) / undecided baseline revenue, over the observed months
    period_effect: np.ndarray  # the mean winsorized ratio of the row's snapshot month
    centered_ratio: np.ndarray  # the regression target: the winsorized ratio less its period effect
    undecided_revenue: np.ndarray  # the denominator of `ratio`
    fit_weight: np.ndarray
    revenue_weight: np.ndarray  # for totals: proportional to undecided revenue
    customer_index: np.ndarray  # shared by a family's customers
    observed_month_count: np.ndarray
    fold_index: np.ndarray

    @property
    def period_effect_sd(self) -> float:
        """The standard deviation of the period effects."""
        return float(np.sqrt(np.cov(self.period_effect, aweights=self.revenue_weight, ddof=0)))

    def calibrate_predictions(self, predictions: np.ndarray, label_months: int) -> tuple[float, float]:
        """The slope and intercept that turn out-of-fold `predictions` of `centered_ratio` into corrections.

        Both are shrunk toward 0, the intercept by the larger of its sampling and period variances.
        """
        slope = estimate_slope(
            predictions, self.centered_ratio, weights=self.fit_weight, clusters=self.customer_index
        )
        factor = np.clip(shrink_to_zero(slope), 0, 1)
        mean = estimate_mean(self.ratio, weights=self.revenue_weight, clusters=self.customer_index)
        period_sd = self.period_effect_sd * np.sqrt(label_months / self.observed_month_count.max())
        total = Estimate(mean.value, max(mean.standard_error, period_sd))
        intercept = shrink_to_zero(total)
        return float(factor), float(intercept - factor * np.average(predictions, weights=self.revenue_weight))

    def build_training_set(
        self, encoder: FeatureEncoder, *, label_months: int, random_state: int
    ) -> TrainingSet:
        return TrainingSet(
            X=encoder.transform(self.features),
            y=self.centered_ratio,
            sample_weight=self.fit_weight,
            customer_index=self.customer_index,
            fold_index=self.fold_index,
            label_months=label_months,
            random_state=random_state,
        )

    def select_rows(self, rows: np.ndarray) -> Self:
        arrays = {name: values[rows] for name, values in vars(self).items() if name != "features"}
        return replace(self, features=self.features.iloc[rows], **arrays)


@dataclass(frozen=True)
class Residuals:
    """Actual less expected revenue, and undecided expected revenue, by training row and month ahead."""

    data: TrainingData
    errors: np.ndarray  # NaN where censored
    undecided: np.ndarray

    @classmethod
    def from_paths(cls, data: TrainingData, paths: Paths) -> Self:
        actual = data.snapshots.monthly_revenue
        width = actual.shape[1]
        if data.snapshots.assumed_churn:
            actual = actual * paths.survival[:, :width]
        errors = actual - paths.expected_revenue[:, :width]
        # A smaller relative error is rounding in the float32 regressions.
        errors = np.where(np.abs(errors) < 1e-6 * actual, 0, errors)
        return cls(data, errors, paths.expected_undecided[:, :width])

    def estimate_profile(self) -> np.ndarray:
        """How an error of the T′ total spreads over its months: like the mean absolute error, with mean 1."""
        months = self.data.horizons.short_months
        fitted = min(months, self.data.snapshots.fitted_months)
        size = self.data.inputs.features[["baseline_mrr"]].to_numpy()
        errors, undecided = self.errors[:, :fitted] / size, self.undecided[:, :fitted] / size
        relative = np.nansum(np.abs(errors).clip(max=2), axis=0) / (undecided * np.isfinite(errors)).sum(
            axis=0
        ).clip(1e-9)
        lag = np.arange(1, months + 1)
        exponent = np.polyfit(np.log(lag[:fitted]), np.log(relative + 1e-6), 1)[0] if fitted > 1 else 0
        profile = lag ** np.clip(exponent, 0, 1)
        return np.asarray(profile / profile.mean())

    def build_targets(self, profile: np.ndarray, *, first_month: int = 0) -> RegressionTargets:
        """Targets over the `len(profile)` months after `first_month`."""
        snapshots, features = self.data.snapshots, self.data.inputs.features
        window = slice(first_month, first_month + len(profile))
        errors, observed = self.errors[:, window], snapshots.observed_month_count
        is_observed = np.isfinite(errors)
        month_weights = is_observed * profile[: errors.shape[1]]
        size, exposure = features["baseline_mrr"].to_numpy(), month_weights.sum(axis=1)
        undecided = (month_weights * self.undecided[:, window]).sum(axis=1)
        share = undecided / (size * exposure.clip(1e-9))
        share *= share > MIN_UNDECIDED_SHARE
        ratio = np.where(is_observed, errors, 0).sum(axis=1) / undecided.clip(1e-9) * (share > 0)

        coverage = exposure / profile.sum()
        weights = snapshots.compute_size_weight(size)
        weights /= np.sqrt(np.bincount(observed, weights)[observed])  # a month's rows are correlated
        weights *= coverage * np.minimum(share, 1) ** 2 + 1e-9
        limit = compute_weighted_quantile(ratio * share, weights, 1 - priors.WINSORIZED_FRACTION)
        winsorized = np.minimum(ratio, max(limit, 0) / share.clip(1e-9))
        period_effect = compute_group_means(observed, winsorized, weights)
        return RegressionTargets(
            features=features,
            ratio=ratio,
            period_effect=period_effect,
            # Period effects are removed, or the model would identify a past boom and project it forward.
            centered_ratio=winsorized - period_effect,
            undecided_revenue=undecided,
            fit_weight=weights / weights.mean(),
            revenue_weight=snapshots.sample_weight * size * (coverage * share + 1e-9),
            customer_index=snapshots.cluster_index,
            observed_month_count=observed,
            fold_index=snapshots.fold_index,
        )
