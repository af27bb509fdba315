"""The SaaS paper's method as published: LightGBM on the untransformed T′ value, from one snapshot month."""

from functools import partial
from typing import TYPE_CHECKING, Any

import lightgbm
import numpy as np
import pandas as pd

from clv_dagster.modeling.tuning import create_study, run_study

if TYPE_CHECKING:
    from optuna import Trial

TEST_FRACTION = 0.3
LAG_MONTHS = (1, 2, 3, 6, 9, 12, 18, 24)


def add_lag_features(features: pd.DataFrame, histories: pd.Series) -> pd.DataFrame:
    """`features` with lagged monthly values. `histories` holds a list per customer, oldest first."""
    lags = [[values[-1 - lag] if lag < len(values) else np.nan for lag in LAG_MONTHS] for values in histories]
    return features.join(pd.DataFrame(lags, histories.index, [f"lag_{lag}" for lag in LAG_MONTHS]))


def predict_paper_baseline(
    X_train: pd.DataFrame, y_train: np.ndarray, X_test: pd.DataFrame, *, trial_count: int, seed: int
) -> tuple[np.ndarray, dict[str, Any]]:
    """Forecasts for `X_test` after tuning and refitting on all training rows, and the tuned parameters."""
    parameters = tune_paper_baseline(X_train, y_train, trial_count=trial_count, seed=seed)
    return predict_lightgbm(X_train, y_train, X_test, parameters=parameters | {"seed": seed}), parameters


def tune_paper_baseline(X: pd.DataFrame, y: np.ndarray, *, trial_count: int, seed: int) -> dict[str, Any]:
    """The parameters with the lowest RMSE on a random `TEST_FRACTION` of the rows."""
    is_test = np.random.default_rng(seed).permutation(len(X)) < TEST_FRACTION * len(X)
    compute_error = partial(_compute_rmse, X, y, is_test=is_test, seed=seed)
    study = create_study(seed, random_trial_count=10)
    return run_study(study, _suggest_parameters, compute_error, trial_count=trial_count).best_parameters


def predict_lightgbm(
    X_train: pd.DataFrame, y_train: np.ndarray, X_test: pd.DataFrame, *, parameters: dict[str, Any]
) -> np.ndarray:
    """Fit LightGBM with `parameters`, and return its predictions for `X_test`, floored at 0."""
    # LightGBM rejects some characters that users' column names may contain.
    X_train, X_test = (X.set_axis(range(X.shape[1]), axis=1) for X in (X_train, X_test))
    fixed = {"num_threads": 1, "force_col_wise": True, "verbose": -1}
    booster = lightgbm.train(parameters | fixed, lightgbm.Dataset(X_train, y_train))
    return np.maximum(np.asarray(booster.predict(X_test, num_threads=1)), 0)


def _suggest_parameters(trial: "Trial") -> dict[str, Any]:
    objective = trial.suggest_categorical("objective", ["l2", "l1", "quantile"])
    return {
        "objective": objective,
        **({"alpha": trial.suggest_float("alpha", 0.4, 0.9)} if objective == "quantile" else {}),
        "num_trees": trial.suggest_int("num_trees", 100, 1000),
        "learning_rate": trial.suggest_float("learning_rate", 0.01, 0.3, log=True),
        "num_leaves": trial.suggest_int("num_leaves", 15, 255, log=True),
        "min_data_in_leaf": trial.suggest_int("min_data_in_leaf", 5, 100, log=True),
        "feature_fraction": trial.suggest_float("feature_fraction", 0.5, 1),
    }


def _compute_rmse(
    X: pd.DataFrame, y: np.ndarray, parameters: dict[str, Any], *, is_test: np.ndarray, seed: int
) -> float:
    forecast = predict_lightgbm(X[~is_test], y[~is_test], X[is_test], parameters=parameters | {"seed": seed})
    return float(np.sqrt(np.mean((forecast - y[is_test]) ** 2)))
