"""The T-period mapper (SaaS paper, Eq. 7-8): a linear model of the revenue after T′, called the tail.

Its prior is each customer's baseline tail, carrying the correction that the T′ model gives its last month.
A LASSO on that correction and on slow features moves the tail's slope from there.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from clv_dagster.modeling import priors
from clv_dagster.modeling.cross_validation import cross_fit_estimator
from clv_dagster.modeling.datasets import Horizons
from clv_dagster.modeling.estimators import Estimator
from clv_dagster.modeling.forecast.paths import Paths
from clv_dagster.modeling.forecast.targets import Residuals
from clv_dagster.modeling.preprocessing import ATTRIBUTE_PREFIXES, FeatureEncoder

SLOW_FEATURES = (
    "baseline_mrr",
    "product_count",
    "first_product",
    "license_term_months",
    "contract_term_months",
)


@dataclass
class HorizonMapper(BaseEstimator):
    """Fitted attributes:
    fitted_months_: later months are extrapolated.
    estimator_: the tail's relative effect; None if no month after T′ was observed.
    shrinkage_factor_: the estimator's out-of-fold calibration slope, shrunk toward 0.
    """

    horizons: Horizons

    def fit(self, residuals: Residuals, correction: np.ndarray) -> Self:
        """`residuals` are those of the prior, and `correction` is each row's out-of-fold T′ correction."""
        short = self.horizons.short_months
        self.fitted_months_ = min(residuals.data.snapshots.fitted_months, self.horizons.long_months)
        self.estimator_: Estimator | None = None
        self.intercept_ = self.shrinkage_factor_ = 0.0
        if self.fitted_months_ <= short:
            return self
        targets = residuals.build_targets(
            self._compute_profile(self.fitted_months_)[short:], first_month=short
        )
        rows = np.flatnonzero(targets.observed_month_count > (short + self.fitted_months_) // 2)
        rows = rows[:: 1 + len(rows) // priors.MAX_RESIDUAL_ROWS]
        targets = targets.select_rows(rows)
        targets = replace(targets, features=_select_slow_features(targets.features, correction[rows]))
        self.encoder_ = FeatureEncoder().fit(targets.features, targets.centered_ratio, targets.customer_index)
        data = targets.build_training_set(self.encoder_, label_months=self.fitted_months_, random_state=0)
        self.estimator_, predictions = cross_fit_estimator(data, "lasso", {})
        self.shrinkage_factor_, _ = targets.calibrate_predictions(predictions, self.fitted_months_)
        self.intercept_ = -self.shrinkage_factor_ * float(
            np.average(predictions, weights=targets.revenue_weight)
        )
        return self

    def correct_paths(self, paths: Paths, relative_features: pd.DataFrame, correction: np.ndarray) -> Paths:
        """Scale the undecided revenue after T′ of the prior `paths`."""
        if self.estimator_ is None or not self.shrinkage_factor_:
            return paths
        effect = self.estimator_.predict(
            self.encoder_.transform(_select_slow_features(relative_features, correction))
        )
        factor = 1 + np.outer(
            self.intercept_ + self.shrinkage_factor_ * effect, self._compute_profile(paths.mrr.shape[1])
        )
        return paths.scale_undecided(np.maximum(factor, priors.MIN_CORRECTION_FACTOR))

    def _compute_profile(self, months: int) -> np.ndarray:
        """Rises linearly from 0 at T′ to 1 at the last fitted month."""
        short = self.horizons.short_months
        return np.interp(np.arange(1, months + 1), [short, self.fitted_months_], [0, 1])


def _select_slow_features(features: pd.DataFrame, correction: np.ndarray) -> pd.DataFrame:
    names = [
        name for name in map(str, features) if name in SLOW_FEATURES or name.startswith(ATTRIBUTE_PREFIXES)
    ]
    return features[names].assign(short_horizon_correction=correction.round(6))
