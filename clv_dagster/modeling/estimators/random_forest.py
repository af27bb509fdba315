"""Random forest regression."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from clv_dagster.modeling.estimators.base import Estimator
from clv_dagster.modeling.preprocessing import WinsorizingScaler

if TYPE_CHECKING:
    from optuna import Trial


TREE_COUNT = 60
MAX_ROWS_PER_TREE = 3000


@dataclass(kw_only=True)
class RandomForest(Estimator):
    LOSSES: ClassVar = {"squared": "squared_error", "absolute": "absolute_error"}

    min_samples_leaf: float = 15
    max_features: float = 0.3
    objective: str = "squared_error"

    @staticmethod
    def suggest_parameters(trial: "Trial") -> dict[str, Any]:
        return {
            "min_samples_leaf": trial.suggest_float("min_samples_leaf", 5, 60, log=True),
            "max_features": trial.suggest_float("max_features", 0.1, 0.6),
        }

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray) -> Self:
        from sklearn.ensemble import RandomForestRegressor

        row_count = min(len(y), MAX_ROWS_PER_TREE)
        self.scaler_ = WinsorizingScaler().fit(X, sample_weight)
        self.forest_ = RandomForestRegressor(
            TREE_COUNT,
            criterion=self.objective,
            min_samples_leaf=round(self.min_samples_leaf * max(self.design_effect * row_count / len(y), 1)),
            max_features=self.max_features,
            max_samples=row_count,
            random_state=self.random_state,
        ).fit(self.scaler_.transform(X), y, sample_weight)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        if not len(X):  # scikit-learn rejects an empty matrix, which the other families accept
            return np.empty(0)
        return np.asarray(self.forest_.predict(self.scaler_.transform(X)))
