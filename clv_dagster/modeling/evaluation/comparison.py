"""Every candidate for the T′ model, scored on the same customers (SaaS paper, Fig. 2)."""

import json
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from clv_dagster.modeling.cross_validation import fit_estimator
from clv_dagster.modeling.datasets import Horizons, Snapshots
from clv_dagster.modeling.estimators import FAMILIES
from clv_dagster.modeling.evaluation.arima import forecast_arima
from clv_dagster.modeling.evaluation.baselines import BASELINES, Baselines
from clv_dagster.modeling.evaluation.metrics import compute_point_metrics
from clv_dagster.modeling.evaluation.paper_baseline import (
    TEST_FRACTION,
    add_lag_features,
    predict_paper_baseline,
)
from clv_dagster.modeling.forecast.forecaster import Forecaster, predict_training_paths
from clv_dagster.modeling.forecast.short_horizon import ShortHorizonModel
from clv_dagster.modeling.forecast.targets import Residuals
from clv_dagster.modeling.parallel import run_parallel
from clv_dagster.settings import Settings

MAX_ARIMA_CUSTOMERS = 100  # each takes about half a second
# In an index, an error is at least its floor, so that one near zero by chance does not inflate the others.
ERROR_FLOORS = {"rmse": 0.005, "mae": 0.005, "smape": 1e-6, "total_error": 0.01}


@dataclass(frozen=True)
class Cohort:
    """The customers who paid in one month, with complete T′ labels."""

    snapshots: Snapshots
    histories: pd.Series  # monthly values up to that month, by customer id
    discount_factors: np.ndarray  # one for each of the T′ months

    @property
    def actual_value(self) -> np.ndarray:
        return self.discount_paths(self.snapshots.monthly_values)

    def discount_paths(self, monthly_values: np.ndarray) -> np.ndarray:
        return np.asarray(monthly_values[:, : len(self.discount_factors)] @ self.discount_factors)

    @property
    def lagged_features(self) -> pd.DataFrame:
        return add_lag_features(self.snapshots.features, self.histories)

    def select_rows(self, rows: np.ndarray) -> Self:
        return replace(self, snapshots=self.snapshots.select_rows(rows), histories=self.histories.iloc[rows])


@dataclass(frozen=True)
class Candidate:
    method: str
    kind: str
    forecast: np.ndarray
    parameters: dict[str, Any] = field(default_factory=dict)


def compare_models(
    training: Snapshots,
    training_cohort: Cohort,
    test_cohort: Cohort,
    *,
    backtest_forecast: np.ndarray,
    settings: Settings,
    report_progress: Callable[[str], None],
) -> pd.DataFrame:
    """The metrics of every candidate, out of time and on a random split of `test_cohort`.

    Out of time, the paper's baseline is fitted to `training_cohort` and the others to `training`.
    `backtest_forecast` is the default model's forecast for `test_cohort`.
    """
    # One permutation selects both the random split and the ARIMA sample, so the same fits serve both.
    order = np.random.default_rng(settings.seed).permutation(len(test_cohort.snapshots))
    test_cohort, months = test_cohort.select_rows(order), len(test_cohort.discount_factors)
    test_split, training_split = map(
        test_cohort.select_rows, np.split(np.arange(len(order)), [round(TEST_FRACTION * len(order))])
    )
    report_progress("auto_arima")
    arima = Candidate("auto_arima", "paper", _predict_arima(test_cohort))

    tables = []
    for evaluation, snapshots, cohort, test in (
        ("out_of_time", training, training_cohort, test_cohort),
        ("random_split", training_split.snapshots, training_split, test_split),
    ):
        forecaster = Forecaster.fit(snapshots, Horizons(months, months), settings)
        forecast = test.discount_paths(forecaster.predict(test.snapshots).monthly_values)
        candidates = [
            Candidate("model", "default", backtest_forecast[order] if test is test_cohort else forecast)
        ]
        for family in FAMILIES:
            report_progress(f"{evaluation}: {settings.compare_trials} trials of {family}")
            model = ShortHorizonModel(
                [family], trial_count=settings.compare_trials, random_state=settings.seed
            )
            candidates += _predict_with_each_loss(model, forecaster, snapshots, test=test)
        report_progress(f"{evaluation}: {settings.compare_trials} trials of paper_recipe")
        candidates.append(_predict_paper_candidate(cohort, test, settings))
        baselines = Baselines.fit(snapshots, months)
        candidates += [
            Candidate(name, "baseline", test.discount_paths(baselines.predict(name, test.snapshots)))
            for name in BASELINES
        ]
        tables += [
            table.assign(evaluation=evaluation) for table in _score_samples([*candidates, arima], test)
        ]
    return pd.concat(tables, ignore_index=True).assign(horizon_months=months)


def build_leaderboard(candidates: list[Candidate], actual: np.ndarray, weights: np.ndarray) -> pd.DataFrame:
    """Metrics on the first `len(actual)` customers, for each candidate that forecast all of them."""
    table = pd.DataFrame(
        {
            "method": candidate.method,
            "kind": candidate.kind,
            "customers": len(actual),
            "parameters": json.dumps(candidate.parameters),
            **compute_point_metrics(actual, candidate.forecast[: len(actual)], weights),
        }
        for candidate in candidates
        if len(candidate.forecast) >= len(actual)
    )
    errors = table[list(ERROR_FLOORS)].abs().clip(lower=pd.Series(ERROR_FLOORS), axis=1)
    return table.join((errors / errors.min()).add_suffix("_index")).sort_values("rmse", kind="stable")


def _score_samples(candidates: list[Candidate], test: Cohort) -> Iterator[pd.DataFrame]:
    """A leaderboard for all customers, and one for the ARIMA sample if that is smaller."""
    actual, weights = test.actual_value, test.snapshots.sample_weight
    yield build_leaderboard(candidates, actual, weights).assign(sample="all")
    if len(actual) > (count := MAX_ARIMA_CUSTOMERS):
        yield build_leaderboard(candidates, actual[:count], weights[:count]).assign(sample="arima_sample")


def _predict_paper_candidate(training: Cohort, test: Cohort, settings: Settings) -> Candidate:
    forecast, parameters = predict_paper_baseline(
        training.lagged_features,
        training.actual_value,
        test.lagged_features,
        trial_count=settings.compare_trials,
        seed=settings.seed,
    )
    return Candidate("paper_recipe", "paper", forecast, parameters)


def _predict_with_each_loss(
    model: ShortHorizonModel, forecaster: Forecaster, training: Snapshots, *, test: Cohort
) -> Iterator[Candidate]:
    """The baseline as corrected by a one-family `model`, tuned on squared loss and refitted on the others."""
    (family,) = model.families
    prepared = forecaster.preprocessor.build_training_data(training).thinned
    residuals = Residuals.from_paths(
        prepared, predict_training_paths(prepared, forecaster.churn_model, forecaster.baseline_model)
    )
    data = model.fit(residuals).build_training_set(residuals.build_targets(model.profile_))
    # The forecast is a mean, so the quantile loss targets the quantile at which the mean lies.
    quantile = np.average(
        data.y <= np.average(data.y, weights=data.sample_weight), weights=data.sample_weight
    )
    variants = {
        f"{family}_{loss}": model.parameters_[family]
        | {"objective": objective}
        | ({"quantile": float(np.clip(quantile, 0.05, 0.95))} if loss == "quantile" else {})
        for loss, objective in FAMILIES[family].LOSSES.items()
        if loss != "squared"
    }
    refits = run_parallel([partial(fit_estimator, data, family, each) for each in variants.values()])
    inputs = forecaster.preprocessor.transform(test.snapshots)
    X = model.encoder_.transform(inputs.features)
    baseline = forecaster.baseline_model.predict(inputs, forecaster.churn_model.hazard, len(model.profile_))
    margin = test.snapshots.features["margin"].to_numpy()
    methods = model.parameters_ | variants
    for (method, parameters), estimator in zip(methods.items(), model.estimators_ + refits, strict=True):
        paths = model.correct_paths(baseline, model.compute_correction(estimator.predict(X)))
        yield Candidate(method, "family", margin * test.discount_paths(paths.expected_revenue), parameters)


def _predict_arima(cohort: Cohort) -> np.ndarray:
    months, histories = len(cohort.discount_factors), cohort.histories.iloc[:MAX_ARIMA_CUSTOMERS]
    # The order search tries models that do not converge, and its own warning filter is not thread-safe.
    with warnings.catch_warnings(action="ignore"):
        paths = run_parallel([partial(forecast_arima, np.asarray(history), months) for history in histories])
    return cohort.discount_paths(np.array(paths))
