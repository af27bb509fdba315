"""The model families: scikit-learn regressors with Optuna search spaces."""

from clv_dagster.modeling.estimators.base import Estimator
from clv_dagster.modeling.estimators.boosting import LightGBM, XGBoost
from clv_dagster.modeling.estimators.lasso import Lasso
from clv_dagster.modeling.estimators.neighbors import NearestNeighbors
from clv_dagster.modeling.estimators.random_forest import RandomForest

FAMILIES: dict[str, type[Estimator]] = {
    "lightgbm": LightGBM,
    "lasso": Lasso,
    "xgboost": XGBoost,
    "random_forest": RandomForest,
    "nearest_neighbours": NearestNeighbors,
}

__all__ = ["FAMILIES", "Estimator"]
