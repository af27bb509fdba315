"""k nearest neighbors regression."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.spatial import KDTree

from clv_dagster.modeling.estimators.base import Estimator
from clv_dagster.modeling.preprocessing import WinsorizingScaler

if TYPE_CHECKING:
    from optuna import Trial


MAX_ROWS = 10_000
QUERY_BATCH_ROWS = 1000


@dataclass(kw_only=True)
class NearestNeighbors(Estimator):
    """Distance uses the `n_features` columns most correlated with `y`, each scaled by its covariance.

    scikit-learn's `KNeighborsRegressor` does not take `sample_weight`.
    """

    n_neighbors: int = 40
    n_features: int = 8

    @staticmethod
    def suggest_parameters(trial: "Trial") -> dict[str, Any]:
        return {
            "n_neighbors": trial.suggest_int("n_neighbors", 5, 100, log=True),
            "n_features": trial.suggest_int("n_features", 2, 20, log=True),
        }

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray) -> Self:
        stride = 1 + len(y) // MAX_ROWS
        X, self.y_, self.weights_ = X[::stride], y[::stride].copy(), sample_weight[::stride].copy()
        self.neighbor_count_ = min(round(self.n_neighbors * max(self.design_effect / stride, 1)), len(X))
        self.scaler_ = WinsorizingScaler().fit(X, self.weights_)
        residuals = self.weights_ * (self.y_ - np.average(self.y_, weights=self.weights_))
        covariances = np.abs(residuals @ self.scaler_.transform(X))
        self.selected_columns_ = np.argsort(-covariances, kind="stable")[: self.n_features]
        self.column_scales_ = covariances[self.selected_columns_]
        self.points_ = self._project_rows(X)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        tree, count = KDTree(self.points_), self.neighbor_count_
        batches = np.array_split(self._project_rows(X), 1 + len(X) // QUERY_BATCH_ROWS)
        neighbors = (tree.query(batch, count)[1].reshape(-1, count) for batch in batches)
        return np.concatenate(
            [np.average(self.y_[rows], axis=1, weights=self.weights_[rows]) for rows in neighbors]
        )

    def _project_rows(self, X: np.ndarray) -> np.ndarray:
        return np.asarray(self.scaler_.transform(X)[:, self.selected_columns_] * self.column_scales_)
