"""The backtest: every stage refitted as of an earlier origin, and scored on the months after it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from clv_dagster.modeling import priors
from clv_dagster.modeling.datasets import Horizons, Snapshots
from clv_dagster.modeling.evaluation.backtest import (
    METHODS,
    compare_with_baselines,
    select_fallback,
    tabulate_values,
)
from clv_dagster.modeling.evaluation.baselines import BASELINES, Baselines
from clv_dagster.modeling.evaluation.metrics import (
    compute_decile_calibration,
    compute_interval_metrics,
    compute_point_metrics,
)
from clv_dagster.modeling.forecast.fallback import Fallback
from clv_dagster.modeling.forecast.forecaster import Forecaster
from clv_dagster.modeling.forecast.valuation import summarize_values
from clv_dagster.modeling.parallel import run_parallel
from clv_dagster.pipeline.step import Metadata, step
from clv_dagster.pipeline.steps.samples import (
    SAMPLE_TABLES,
    load_horizons,
    load_sample,
    read_sample,
    store_declared_columns,
)
from clv_dagster.pipeline.steps.training import load_stage
from clv_dagster.settings import Settings
from clv_dagster.warehouse.connection import Warehouse
from clv_dagster.warehouse.model_store import store_model

SEGMENT_COLUMNS = ("all", "size", "tenure", "value_segment", "model_segment")


@step("evidence", *SAMPLE_TABLES, trains=True, ephemeral=True)
def origin_forecasts(warehouse: Warehouse) -> Metadata:
    """Forecasts from each earlier origin, with their outcomes. One row per origin, horizon and customer."""
    snapshots, jobs = load_sample(warehouse, "train"), []
    origins = warehouse.frame("from origins where purpose != 'forecast' order by months_ago")
    for origin in origins.to_dict("records"):
        training = snapshots.censor_last_months(origin["months_ago"])
        test = read_sample(warehouse, f"{origin['purpose']}_test")
        if len(training) and len(test):
            jobs.append(partial(_forecast_origin, origin, training, test, settings=warehouse.settings))
    warehouse.report_progress(f"refitting as of {len(jobs)} earlier months")
    store_declared_columns(warehouse, "origin_forecasts", pd.concat([pd.DataFrame(), *run_parallel(jobs)]))
    return {"origins": len(jobs)}


@step("evidence", "origin_forecasts", trains=True)
def backtest_origins(warehouse: Warehouse) -> Metadata:
    """Out-of-time errors from each origin. One row per origin, horizon and method."""
    table = pd.DataFrame(
        {
            "origin_month": month,
            "horizon_months": months,
            "method": method,
            "customers": round(rows["weight"].sum()),
        }
        | compute_point_metrics(*_get_arrays(rows, "actual", method, "weight"))
        for (month, months), rows in _read_origin_forecasts(warehouse).groupby(
            ["origin_month", "horizon_months"]
        )
        for method in METHODS
    )
    store_declared_columns(warehouse, "backtest_origins", table)
    return {}


@step("evidence", "origin_forecasts", trains=True)
def backtest_comparison(warehouse: Warehouse) -> Metadata:
    """The model's error over each baseline's, with a 95% interval, by horizon and measure."""
    table = compare_with_baselines(_read_origin_forecasts(warehouse))
    store_declared_columns(warehouse, "backtest_comparison", table)
    return {outcome: int((table["outcome"] == outcome).sum()) for outcome in ("beat", "tied", "lost")}


@step("model", "origin_forecasts", "preprocessor", *SAMPLE_TABLES, trains=True, ephemeral=True)
def forecast_fallback(warehouse: Warehouse) -> Metadata:
    """The baseline that the published forecast moves to, if one was clearly better in the backtest.

    An origin is no evidence if its churn was assumed or a one-off event followed it. Undiscounted values are
    compared, so that the choice does not depend on the discount rate.
    """
    events = load_stage(warehouse, "preprocessor").events
    values = warehouse.frame(
        """
        select origin_month, tested.horizon_months, customer_id, weight, columns('undiscounted_(.*)') as "\\1"
        from origin_forecasts as tested
        join origins using (purpose, origin_month)
        where assumed_churn = 0 and not exists (
            from unnest(?::integer[]) as events (months_before)
            where months_ago - months_before between 1 and tested.horizon_months
        )
        order by all
        """,
        events.months_ago.tolist(),
    )
    fallback = None
    if selection := select_fallback(compare_with_baselines(values)):
        method, months = selection
        fallback = Fallback(
            method, Baselines.fit(events.remove_effects(load_sample(warehouse, "train")), months)
        )
    store_model(warehouse, "forecast_fallback", fallback)
    return {"method": fallback.method if fallback else "model"}


@step("evidence", "backtest_customers", "origins", trains=True)
def backtest(warehouse: Warehouse) -> Metadata:
    """Out-of-time errors of the model and of each baseline. One row per method and segment."""
    table = pd.DataFrame(
        {"method": method, **labels, **compute_point_metrics(*_get_arrays(rows, "actual", method, "weight"))}
        for labels, rows in _iterate_segments(warehouse)
        for method in METHODS
    )
    store_declared_columns(warehouse, "backtest", table)
    if table.empty:
        return {}
    overall = table.query("segment_by == 'all'").set_index("method")
    best_baseline = overall.loc[list(BASELINES), ["rmse", "mae"]].min()
    relative_errors = overall.loc["model", ["rmse", "mae"]] / best_baseline.clip(lower=1e-9)
    return {
        **overall.loc["model", ["rmse", "mae", "smape", "total_error", "gini"]].to_dict(),
        **relative_errors.add_suffix("_against_best_baseline").to_dict(),
    }


@step("evidence", "backtest_customers", "linear_backtest", "origins", trains=True)
def backtest_coverage(warehouse: Warehouse) -> Metadata:
    """The share of outcomes below, inside and above the 90% interval. One row per method and segment."""
    records = [
        {"method": method, **labels}
        | compute_interval_metrics(
            *_get_arrays(rows, "actual", f"{prefix}p05", f"{prefix}p95"), weights=rows["weight"].to_numpy()
        )
        for labels, rows in _iterate_segments(warehouse, "left join linear_backtest using (customer_id)")
        for method, prefix in (("model", ""), ("linear", "linear_"))
        if rows[f"{prefix}p05"].notna().all()
    ]
    store_declared_columns(warehouse, "backtest_coverage", pd.DataFrame(records))
    return {name: records[0][name] for name in ("below", "inside", "above", "interval_score") if records}


@step("evidence", "backtest_customers", "origins", trains=True)
def backtest_calibration(warehouse: Warehouse) -> Metadata:
    """Mean forecast against mean outcome, for value and churn. One row per method, segment and decile."""
    column_pairs = {("value", method): ("actual", method) for method in METHODS}
    column_pairs["churn", "model"] = ("churned", "churn_probability")
    segments = list(_iterate_segments(warehouse))
    records = [
        labels | {"measure": measure, "method": method} | decile
        for labels, rows in segments
        for (measure, method), columns in column_pairs.items()
        if method == "model" or labels["segment_by"] == "all"
        for decile in compute_decile_calibration(*_get_arrays(rows, *columns, "weight"))
        .reset_index()
        .to_dict("records")
    ]
    store_declared_columns(warehouse, "backtest_calibration", pd.DataFrame(records))
    if not segments:
        return {}
    churned, probability, weights = _get_arrays(segments[0][1], "churned", "churn_probability", "weight")
    return {
        "churn_brier_score": np.average((probability - churned) ** 2, weights=weights),
        "churn_brier_score_of_a_constant": np.cov(churned, aweights=weights, ddof=0).item(),
    }


def _forecast_origin(
    origin: dict, training: Snapshots, test: Snapshots, *, settings: Settings
) -> pd.DataFrame:
    """`origin` is a row of `origins`. Only the latest uses every row, the tuning and the split search."""
    horizons = Horizons(origin["short_horizon_months"], origin["test_months"])
    training = replace(training, assumed_churn=origin["assumed_churn"])
    is_latest = origin["purpose"] == "backtest"
    stride = 1 if is_latest else 1 + len(training) // priors.MAX_EARLIER_ORIGIN_ROWS
    sample = training.select_rows(training.cluster_index % stride == 0) if stride > 1 else training
    forecaster = Forecaster.fit(sample, horizons, settings, is_tuned=is_latest)
    forecast, churn_month = forecaster.predict(test), min(12, horizons.short_months) - 1
    quantiles = summarize_values(forecast, discount_rate=settings.discount_rate, levels=[0.05, 0.5, 0.95])
    details = test.features[["mrr", "tenure_months"]].assign(
        **{name: quantiles[f"clv_short_{name}"] for name in ("p05", "p50", "p95")},
        model_segment=forecaster.segment_ensemble.label_segments(forecast.inputs.features),
        churn_probability=1 - forecast.predict_active()[:, churn_month],
        churned=test.monthly_mrr[:, churn_month] == 0,
        purpose=origin["purpose"],
        origin_month=origin["origin_month"],
    )
    return (
        tabulate_values(forecast, training, test, discount_rate=settings.discount_rate)
        .join(details)
        .reset_index()
    )


def _read_origin_forecasts(warehouse: Warehouse) -> pd.DataFrame:
    return warehouse.frame("from origin_forecasts order by origin_month, horizon_months, customer_id")


def _iterate_segments(
    warehouse: Warehouse, join_clause: str = ""
) -> Iterator[tuple[dict[str, object], pd.DataFrame]]:
    """The label columns and the rows of each segment of `backtest_customers`, starting with 'all'."""
    customers = warehouse.frame(
        f"select *, 'all' as \"all\" from backtest_customers {join_clause} order by customer_id"
    )
    horizon = {"horizon_months": load_horizons(warehouse, "backtest").short_months} if len(customers) else {}
    for column in SEGMENT_COLUMNS:
        for segment, rows in customers.groupby(column):
            labels = {"segment_by": column, "segment": segment, "customers": round(rows["weight"].sum())}
            yield labels | horizon, rows


def _get_arrays(frame: pd.DataFrame, *columns: str) -> list[np.ndarray]:
    return [frame[column].to_numpy(float) for column in columns]
