"""Whether a customer pays in each month ahead: churn, pauses, and churn that families share."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from clv_dagster.modeling import priors
from clv_dagster.modeling.forecast.growth import PauseModel
from clv_dagster.modeling.forecast.hazard import HazardModel
from clv_dagster.modeling.forecast.inputs import ModelInputs, TrainingData
from clv_dagster.modeling.forecast.paths import Paths
from clv_dagster.modeling.parallel import run_parallel
from clv_dagster.modeling.statistics import estimate_mean, shrink_estimate


@dataclass(frozen=True)
class ChurnModel:
    hazard: HazardModel
    pause: PauseModel

    @classmethod
    def fit(cls, data: TrainingData) -> Self:
        arguments = data.snapshots, data.inputs.regressors
        return cls(*run_parallel([partial(model.fit, *arguments) for model in (HazardModel, PauseModel)]))

    def predict_active(self, inputs: ModelInputs, scheduled: np.ndarray) -> np.ndarray:
        """The probability of paying in each month of the `scheduled` MRR paths."""
        months = scheduled.shape[1]
        survival = np.cumprod(1 - self.hazard.predict(inputs.regressors, months), axis=1)
        return np.asarray(survival * (1 - self.pause.predict(inputs.regressors, months)) * (scheduled > 0))


def estimate_family_correlation(data: TrainingData, paths: Paths) -> float:
    """The correlation of churn within a year between customers of one parent, given their hazards."""
    snapshots, months = data.snapshots, min(12, data.snapshots.fitted_months)
    expected = paths.survival[:, months - 1]
    residual = snapshots.survival[:, months - 1] - expected
    is_observed = np.isfinite(residual)
    key = snapshots.family_index * (snapshots.observed_month_count.max() + 1) + snapshots.observed_month_count
    _, first, group = np.unique(key[is_observed], return_index=True, return_inverse=True)
    covariance, variance = (
        np.bincount(group, values) ** 2 - np.bincount(group, values**2)
        for values in (residual[is_observed], np.sqrt(expected * (1 - expected))[is_observed])
    )
    size = np.bincount(group)
    if snapshots.assumed_churn or not (has_pairs := variance > 1e-9).any():
        return priors.FAMILY_CORRELATION
    correlation = estimate_mean(
        covariance[has_pairs] / variance[has_pairs],
        weights=(variance / size)[has_pairs],
        clusters=snapshots.family_index[is_observed][first][has_pairs],
    )
    prior = priors.FAMILY_CORRELATION
    return float(
        np.clip(shrink_estimate(correlation, prior_mean=prior, prior_sd=priors.FAMILY_CORRELATION_SD), 0, 1)
    )
