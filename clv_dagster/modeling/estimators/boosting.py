"""Gradient-boosted trees."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import lightgbm
import numpy as np

from clv_dagster.modeling.estimators.base import Estimator

if TYPE_CHECKING:
    from optuna import Trial


@dataclass(kw_only=True)
class LightGBM(Estimator):
    LOSSES: ClassVar = {"squared": "l2", "absolute": "l1", "quantile": "quantile"}

    n_estimators: int = 60
    num_leaves: int = 12
    min_samples_leaf: float = 15
    colsample_bytree: float = 0.4
    objective: str = "l2"
    quantile: float = 0.5

    @staticmethod
    def suggest_parameters(trial: "Trial") -> dict[str, Any]:
        return {
            "n_estimators": trial.suggest_int("n_estimators", 20, 120, log=True),
            "num_leaves": trial.suggest_int("num_leaves", 4, 24, log=True),
            "min_samples_leaf": trial.suggest_float("min_samples_leaf", 5, 60, log=True),
            "colsample_bytree": trial.suggest_float("colsample_bytree", 0.2, 0.7),
        }

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray) -> Self:
        parameters = {
            "objective": self.objective,
            "alpha": self.quantile,
            "learning_rate": 0.1,
            "num_leaves": self.num_leaves,
            "min_data_in_leaf": round(self.min_samples_leaf * self.design_effect),
            "lambda_l2": 10 * self.design_effect,
            "feature_fraction": self.colsample_bytree,
            "extra_trees": True,
            "max_bin": 63,
            "bin_construct_sample_cnt": 10_000,
            "feature_pre_filter": False,
            "force_col_wise": True,
            "num_threads": 1,
            "seed": self.random_state,
            "verbose": -1,
        }
        dataset = lightgbm.Dataset(X, y, weight=sample_weight / sample_weight.mean())
        self.booster_ = lightgbm.train(parameters, dataset, self.n_estimators)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.asarray(self.booster_.predict(X, num_threads=1))


@dataclass(kw_only=True)
class XGBoost(Estimator):
    """Needs the `compare` extra."""

    LOSSES: ClassVar = {
        "squared": "reg:squarederror",
        "absolute": "reg:absoluteerror",
        "quantile": "reg:quantileerror",
    }

    n_estimators: int = 120
    max_depth: int = 3
    min_samples_leaf: float = 15
    colsample_bytree: float = 0.4
    objective: str = "reg:squarederror"
    quantile: float = 0.5

    @staticmethod
    def suggest_parameters(trial: "Trial") -> dict[str, Any]:
        return {
            "n_estimators": trial.suggest_int("n_estimators", 30, 200, log=True),
            "max_depth": trial.suggest_int("max_depth", 2, 6),
            "min_samples_leaf": trial.suggest_float("min_samples_leaf", 5, 60, log=True),
            "colsample_bytree": trial.suggest_float("colsample_bytree", 0.1, 0.6),
        }

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray) -> Self:
        import xgboost

        parameters = {
            "objective": self.objective,
            **({"quantile_alpha": self.quantile} if self.objective == self.LOSSES["quantile"] else {}),
            "learning_rate": 0.05,
            "max_depth": self.max_depth,
            "min_child_weight": self.min_samples_leaf * self.design_effect,
            "lambda": 10 * self.design_effect,
            "colsample_bytree": self.colsample_bytree,
            "max_bin": 63,
            "nthread": 1,
            "seed": self.random_state,
        }
        dataset = xgboost.DMatrix(X, y, weight=sample_weight / sample_weight.mean(), nthread=1)
        # Serialized in XGBoost's own format, because only pickle can store a Booster.
        self.booster_ = np.frombuffer(
            xgboost.train(parameters, dataset, self.n_estimators).save_raw(), np.uint8
        )
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        import xgboost

        booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(self.booster_))
        return np.asarray(booster.inplace_predict(X), float)
