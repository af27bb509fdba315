"""Fitting a model family to a `TrainingSet`, and cross-validation grouped by customer."""

from functools import partial
from typing import Any

import numpy as np

from clv_dagster.modeling import priors
from clv_dagster.modeling.datasets import TrainingSet
from clv_dagster.modeling.estimators import FAMILIES, Estimator
from clv_dagster.modeling.parallel import run_parallel


def create_estimator(data: TrainingSet, family: str, parameters: dict[str, Any]) -> Estimator:
    return FAMILIES[family](**parameters, design_effect=data.design_effect, random_state=data.random_state)


def fit_estimator(data: TrainingSet, family: str, parameters: dict[str, Any]) -> Estimator:
    return create_estimator(data, family, parameters).fit(data.X, data.y, data.sample_weight)


def predict_fold(data: TrainingSet, family: str, parameters: dict[str, Any], *, fold: int) -> np.ndarray:
    """Predictions for the rows of `fold` from the other folds; the mean if either set is empty."""
    is_test = data.fold_index == fold
    if is_test.all() or not is_test.any():
        return np.full(is_test.sum(), np.average(data.y, weights=data.sample_weight))
    return fit_estimator(data.select_rows(~is_test), family, parameters).predict(data.X[is_test])


def cross_fit_estimator(
    data: TrainingSet, family: str, parameters: dict[str, Any]
) -> tuple[Estimator, np.ndarray]:
    """The estimator fitted to all rows, and each row's out-of-fold prediction."""
    folds = [partial(predict_fold, data, family, parameters, fold=fold) for fold in range(priors.FOLD_COUNT)]
    estimator, *fold_predictions = run_parallel([partial(fit_estimator, data, family, parameters), *folds])
    predictions = np.empty(len(data.y))
    predictions[np.argsort(data.fold_index, kind="stable")] = np.concatenate(fold_predictions)
    return estimator, predictions
