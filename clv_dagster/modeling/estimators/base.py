"""The interface of a model family."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

if TYPE_CHECKING:
    from optuna import Trial


@dataclass(kw_only=True)
class Estimator(RegressorMixin, BaseEstimator):
    """A regressor on a float32 matrix that may hold NaN.

    `design_effect` is the number of rows per independent observation. It scales the regularization, so
    `min_samples_leaf` and `n_neighbors` count observations, not rows. A family with several `LOSSES` takes
    one as its `objective`, and the quantile loss takes a `quantile`.
    """

    LOSSES: ClassVar[dict[str, str]] = {"squared": ""}  # loss name -> the library's objective

    design_effect: float = 1
    random_state: int = 0

    @staticmethod
    def suggest_parameters(trial: "Trial") -> dict[str, Any]:
        raise NotImplementedError

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray) -> Self:
        raise NotImplementedError

    def predict(self, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError
