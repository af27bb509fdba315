"""The stages of the forecast, each fitted on all history up to the as-of month."""

from collections.abc import Hashable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from clv_dagster.modeling.datasets import Snapshots
from clv_dagster.modeling.evaluation.metrics import compute_decile_calibration
from clv_dagster.modeling.forecast.baseline import BaselineModel
from clv_dagster.modeling.forecast.churn import ChurnModel
from clv_dagster.modeling.forecast.forecaster import Forecaster, predict_training_paths
from clv_dagster.modeling.forecast.inputs import Preprocessor, TrainingData
from clv_dagster.modeling.forecast.intervals import QuantileModel
from clv_dagster.modeling.forecast.long_horizon import HorizonMapper
from clv_dagster.modeling.forecast.paths import Paths
from clv_dagster.modeling.forecast.segmentation import SegmentEnsemble
from clv_dagster.modeling.forecast.short_horizon import ShortHorizonModel
from clv_dagster.modeling.forecast.splits import rank_residual_drivers
from clv_dagster.modeling.forecast.targets import Residuals
from clv_dagster.modeling.forecast.valuation import summarize_values
from clv_dagster.pipeline.step import Metadata, step
from clv_dagster.pipeline.steps.samples import SAMPLE_TABLES, clear_sample_cache, load_horizons, load_sample
from clv_dagster.warehouse.connection import Warehouse
from clv_dagster.warehouse.model_store import load_model, store_model

# In the order of the fields of `Forecaster`.
STAGES = (
    *("preprocessor", "churn_model", "baseline_model"),
    *("short_horizon_model", "segment_ensemble", "horizon_mapper", "quantile_model"),
)
DATA_INPUTS = (*SAMPLE_TABLES, "preprocessor")
BASELINE_INPUTS = (*SAMPLE_TABLES, *STAGES[:3])


def load_stage(warehouse: Warehouse, name: str) -> Any:
    """`load_model`, cached until the table is replaced. Many steps read each stage, and none changes it."""
    return _load_cached_model(warehouse, name, warehouse.get_version(name))


@lru_cache(maxsize=len(STAGES) + 1)
def _load_cached_model(warehouse: Warehouse, name: str, table_version: int) -> Any:
    return load_model(warehouse, name)


def load_forecaster(warehouse: Warehouse) -> Forecaster:
    return Forecaster(*(load_stage(warehouse, stage) for stage in STAGES))


@step("model", *SAMPLE_TABLES, trains=True, ephemeral=True)
def preprocessor(warehouse: Warehouse) -> Metadata:
    """One-off events, the run rate and the covariates that every stage shares."""
    model = Preprocessor.fit(load_sample(warehouse, "train"), load_horizons(warehouse))
    store_model(warehouse, "preprocessor", model)
    return {"one_off_events": len(model.events.months_ago)}


@step("model", *DATA_INPUTS, trains=True)
def churn_model(warehouse: Warehouse) -> Metadata:
    """The monthly churn hazard at each customer's decision dates, and the probability of a pause."""
    data = _load_training_data(warehouse)
    model = ChurnModel.fit(data)
    store_model(warehouse, "churn_model", model)
    months = min(12, data.snapshots.fitted_months)
    sample = data.snapshots.select_rows(
        _sample_rows(data.snapshots, np.isfinite(data.snapshots.monthly_mrr[:, months - 1]), 5000)
    )
    inputs = load_stage(warehouse, "preprocessor").transform(sample)
    probability = 1 - model.predict_active(inputs, sample.contract_paths.scheduled[:, :months])[:, -1]
    deciles = compute_decile_calibration(
        sample.monthly_mrr[:, months - 1] == 0, probability, np.ones(len(sample))
    )
    return {
        "months": months,
        "mean_probability": probability.mean(),
        "has_broken_terms": model.hazard.has_broken_terms,
        "deciles": deciles.reset_index(),
    }


@step("model", *DATA_INPUTS, trains=True)
def baseline_model(warehouse: Warehouse) -> Metadata:
    """Revenue given survival. With the contracts and the churn hazard, it gives a path to any horizon."""
    model = BaselineModel.fit(_load_training_data(warehouse))
    store_model(warehouse, "baseline_model", model)
    return {"annual_shortfall_within_terms": -np.expm1(-12 * model.shortfall_rate)}


@step("model", *BASELINE_INPUTS, trains=True)
def short_horizon_model(warehouse: Warehouse) -> Metadata:
    """The correction to undecided T′ revenue, by default from LASSO and from LightGBM tuned by Optuna."""
    settings, residuals = warehouse.settings, _load_residuals(warehouse)
    warehouse.report_progress(f"{settings.trials} trials on {len(residuals.errors):,} snapshots")
    model = ShortHorizonModel(settings.families, settings.trials, settings.seed).fit(residuals)
    store_model(warehouse, "short_horizon_model", model)
    targets = residuals.build_targets(model.profile_)
    residual_squares = targets.fit_weight @ (targets.centered_ratio - model.out_of_fold_predictions) ** 2
    total_squares = targets.fit_weight @ targets.centered_ratio**2
    return {
        "snapshots": len(residuals.errors),
        "inputs": len(model.encoder_.columns_),
        "held_out_r_squared": 1 - residual_squares / total_squares if total_squares else 0.0,
        "portfolio_correction": model.intercept_,
        "shrinkage_factor": model.shrinkage_factor_,
        "families": pd.DataFrame(
            {
                "family": list(model.parameters_),
                "tuned": map(str, model.parameters_.values()),
            }
        ),
        "trials": model.search_.to_frame(),
    }


@step("model", *BASELINE_INPUTS, "short_horizon_model", trains=True)
def residual_drivers(warehouse: Warehouse) -> Metadata:
    """The T′ model's out-of-fold residuals by segment. One row per candidate segment."""
    model = load_stage(warehouse, "short_horizon_model")
    drivers = rank_residual_drivers(model, _load_residuals(warehouse).build_targets(model.profile_))
    warehouse.store_frame("residual_drivers", drivers)
    return {"variables": drivers["variable"].nunique(), "largest_t": drivers["t_residual"].abs().max()}


@step("model", *BASELINE_INPUTS, "short_horizon_model", "residual_drivers", trains=True)
def segment_ensemble(warehouse: Warehouse) -> Metadata:
    """The split of customers, if any, for which separate models lower the out-of-fold error."""
    model = load_stage(warehouse, "short_horizon_model")
    targets = _load_residuals(warehouse).build_targets(model.profile_)
    ensemble = SegmentEnsemble(warehouse.settings.split).fit(
        model, targets, warehouse.frame("from residual_drivers")
    )
    store_model(warehouse, "segment_ensemble", ensemble)
    if ensemble.split_ is None:
        return {"split": "none", "error_removed": 0.0}
    segments = pd.DataFrame(
        {
            "segment": ensemble.split_.format_label(segment.is_match),
            "family": segment.family,
            "error_removed": segment.gain,
            "t": segment.t_statistic,
        }
        for segment in ensemble.segment_models_
    )
    return {
        "split": ensemble.split_.format_label(),
        "error_removed": segments["error_removed"].sum(),
        "sides": segments,
    }


@step("model", *SAMPLE_TABLES, *STAGES[:5], trains=True)
def horizon_mapper(warehouse: Warehouse) -> Metadata:
    """The linear map from the T′ forecast to T months, whose prior is each customer's baseline path."""
    data, (preprocessing, churn, baseline, model, ensemble) = (
        _load_thinned_data(warehouse),
        (load_stage(warehouse, stage) for stage in STAGES[:5]),
    )
    correction = ensemble.out_of_fold_corrections_
    residuals = Residuals.from_paths(data, model.correct_paths(_load_baseline_paths(warehouse), correction))
    mapper = HorizonMapper(data.horizons).fit(residuals, correction)
    store_model(warehouse, "horizon_mapper", mapper)

    rows, months = _sample_recent_rows(data.snapshots), data.horizons.long_months
    inputs = preprocessing.transform(data.snapshots.select_rows(rows))
    paths = model.correct_paths(baseline.predict(inputs, churn.hazard, months), correction[rows])
    revenue = mapper.correct_paths(paths, inputs.features, correction[rows]).expected_revenue.sum(axis=0)
    path = revenue / max(revenue[: data.horizons.short_months].sum(), 1e-9)
    return {
        "mean_slope": path.sum(),
        "fitted_months": mapper.fitted_months_,
        "path": pd.DataFrame({"months_ahead": np.arange(1, months + 1), "path": path}),
    }


@step("model", *SAMPLE_TABLES, *STAGES[:6], trains=True)
def quantile_model(warehouse: Warehouse) -> Metadata:
    """The distribution of paths around their mean, and how far families and the portfolio move together."""
    data, stages = _load_thinned_data(warehouse), [load_stage(warehouse, stage) for stage in STAGES[:6]]
    model, ensemble, mapper = stages[3:]
    correction = ensemble.out_of_fold_corrections_
    paths = mapper.correct_paths(
        model.correct_paths(_load_baseline_paths(warehouse), correction), data.inputs.features, correction
    )
    quantiles = QuantileModel.fit(data, paths, model.period_effect_sd_)
    store_model(warehouse, "quantile_model", quantiles)

    stages.append(quantiles)
    forecast = Forecaster(*stages).predict(data.snapshots.select_rows(_sample_recent_rows(data.snapshots)))
    values = summarize_values(forecast, discount_rate=0, levels=[0.05, 0.95]).reset_index(drop=True)
    relative_bounds = {
        value + suffix: values[value + suffix] / values[value]
        for value in ("clv_short", "clv")
        for suffix in ("_p05", "_p95")
    }
    decile = 1 + pd.qcut(values["clv"].rank(method="first"), 10, labels=False).rename("decile")
    return {
        "family_correlation": quantiles.family_correlation,
        "ranges": pd.DataFrame(relative_bounds).groupby(decile).median().reset_index(),
    }


def clear_training_caches() -> None:
    """Free the training sample and the matrices derived from it, which take several hundred MB."""
    clear_sample_cache()
    _build_training_data.cache_clear()
    _predict_baseline_paths.cache_clear()


def _load_training_data(warehouse: Warehouse) -> TrainingData:
    return _build_training_data(warehouse, tuple(map(warehouse.get_version, DATA_INPUTS)))


def _load_thinned_data(warehouse: Warehouse) -> TrainingData:
    return _load_training_data(warehouse).thinned


def _load_baseline_paths(warehouse: Warehouse) -> Paths:
    return _predict_baseline_paths(warehouse, tuple(map(warehouse.get_version, BASELINE_INPUTS)))


def _load_residuals(warehouse: Warehouse) -> Residuals:
    return Residuals.from_paths(_load_thinned_data(warehouse), _load_baseline_paths(warehouse))


@lru_cache(maxsize=1)
def _build_training_data(warehouse: Warehouse, table_versions: Hashable) -> TrainingData:
    preprocessing: Preprocessor = load_stage(warehouse, "preprocessor")
    return preprocessing.build_training_data(load_sample(warehouse, "train"))


@lru_cache(maxsize=1)
def _predict_baseline_paths(warehouse: Warehouse, table_versions: Hashable) -> Paths:
    return predict_training_paths(
        _load_thinned_data(warehouse), *(load_stage(warehouse, stage) for stage in STAGES[1:3])
    )


def _sample_recent_rows(snapshots: Snapshots) -> np.ndarray:
    """Rows of the last six snapshot months."""
    return _sample_rows(
        snapshots, snapshots.observed_month_count <= snapshots.observed_month_count.min() + 5, 500
    )


def _sample_rows(snapshots: Snapshots, is_eligible: np.ndarray, count: int) -> np.ndarray:
    """Row indexes, drawn with replacement in proportion to their weights."""
    weights = snapshots.sample_weight * is_eligible
    return np.random.default_rng(0).choice(len(weights), count, p=weights / weights.sum())
