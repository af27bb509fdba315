"""LASSO regression with a penalty scaled to the noise."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.linear_model import ElasticNet

from clv_dagster.modeling.estimators.base import Estimator
from clv_dagster.modeling.preprocessing import WinsorizingScaler

if TYPE_CHECKING:
    from optuna import Trial

RIDGE_PENALTY = 1e-3  # makes the solution unique when columns are collinear


@dataclass(kw_only=True)
class Lasso(Estimator):
    """A column enters the model when its t statistic exceeds about `penalty`."""

    penalty: float = 1.0

    @staticmethod
    def suggest_parameters(trial: "Trial") -> dict[str, Any]:
        return {"penalty": trial.suggest_float("penalty", 0.1, 5, log=True)}

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray) -> Self:
        weights = sample_weight / sample_weight.sum()
        self.scaler_ = WinsorizingScaler().fit(X, weights)
        standard_error = np.sqrt(self.design_effect * weights**2 @ (y - weights @ y) ** 2)
        l1_penalty = max(self.penalty * standard_error, 1e-12)
        alpha = l1_penalty + RIDGE_PENALTY
        self.regression_ = ElasticNet(
            alpha, l1_ratio=l1_penalty / alpha, precompute=True, copy_X=False, max_iter=20_000, tol=1e-3
        )
        self.regression_.fit(self.scaler_.transform(X), y, weights)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        # Unlike the BLAS product in `ElasticNet.predict`, einsum does not depend on the batch size.
        return np.einsum("ij,j->i", self.scaler_.transform(X), self.regression_.coef_) + float(
            self.regression_.intercept_
        )
