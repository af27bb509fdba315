"""The T′ model (SaaS paper, Eq. 5-6): a correction to the part of the baseline path that is not yet decided.

    revenue = committed + undecided * (1 + profile * correction)
    correction = intercept + shrinkage_factor * centered_ratio

A blend of model families predicts each customer's centered ratio, which is shrunk by its out-of-fold
calibration slope. The profile spreads the correction over the months ahead.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from clv_dagster.modeling import priors
from clv_dagster.modeling.cross_validation import cross_fit_estimator
from clv_dagster.modeling.datasets import TrainingSet
from clv_dagster.modeling.forecast.paths import Paths
from clv_dagster.modeling.forecast.targets import RegressionTargets, Residuals
from clv_dagster.modeling.preprocessing import FeatureEncoder
from clv_dagster.modeling.tuning import tune_family


@dataclass
class ShortHorizonModel(BaseEstimator):
    """An equal blend of `families`, of which the first is tuned over `trial_count` trials.

    Fitted attributes:
        profile_: one weight for each of the T′ months.
        parameters_, estimators_: one entry per family.
        family_predictions_: out-of-fold centered ratios, of shape (training rows, families).
    """

    families: Sequence[str]
    trial_count: int = 1
    random_state: int = 0

    def fit(self, residuals: Residuals) -> Self:
        self.profile_ = residuals.estimate_profile()
        targets = residuals.build_targets(self.profile_)
        self.encoder_ = FeatureEncoder().fit(targets.features, targets.centered_ratio, targets.customer_index)
        data = self.build_training_set(targets)

        self.search_ = tune_family(data, self.families[0], self.trial_count)
        self.parameters_: dict[str, dict[str, Any]] = {family: {} for family in self.families}
        self.parameters_[self.families[0]] = self.search_.best_parameters
        fits = [cross_fit_estimator(data, *family) for family in self.parameters_.items()]
        self.estimators_ = [estimator for estimator, _ in fits]
        self.family_predictions_ = np.column_stack([predictions for _, predictions in fits])
        self.shrinkage_factor_, self.intercept_ = targets.calibrate_predictions(
            self.out_of_fold_predictions, len(self.profile_)
        )
        self.period_effect_sd_ = targets.period_effect_sd
        return self

    @property
    def out_of_fold_predictions(self) -> np.ndarray:
        """The blend's centered ratio for each training row."""
        return np.asarray(self.family_predictions_.mean(axis=1))

    def build_training_set(self, targets: RegressionTargets) -> TrainingSet:
        return targets.build_training_set(
            self.encoder_, label_months=len(self.profile_), random_state=self.random_state
        )

    def predict_centered_ratio(self, X: np.ndarray) -> np.ndarray:
        return np.asarray(sum(estimator.predict(X) for estimator in self.estimators_) / len(self.estimators_))

    def compute_correction(self, centered_ratio: np.ndarray) -> np.ndarray:
        """The expected relative error of the baseline's undecided T′ revenue."""
        return np.asarray(self.intercept_ + self.shrinkage_factor_ * centered_ratio)

    def correct_paths(self, paths: Paths, correction: np.ndarray) -> Paths:
        """Months after T′ keep the factor of its last month."""
        profile = self.profile_.take(np.arange(paths.mrr.shape[1]), mode="clip")
        return paths.scale_undecided(
            np.maximum(1 + np.outer(correction, profile), priors.MIN_CORRECTION_FACTOR)
        )
