"""Scoring the current customers, in batches so that memory does not grow with their number."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from clv_dagster.modeling.datasets import CustomerStates
from clv_dagster.modeling.forecast.families import FamilyDraws, compute_family_quantiles
from clv_dagster.modeling.forecast.forecaster import Forecaster
from clv_dagster.modeling.forecast.totals import sum_segment_paths
from clv_dagster.modeling.forecast.valuation import describe_churn, summarize_values
from clv_dagster.pipeline.step import Metadata, step
from clv_dagster.pipeline.steps.batches import map_batches, store_batches
from clv_dagster.pipeline.steps.samples import (
    CURRENT_STATES,
    IS_CURRENT,
    STATE_COLUMNS,
    STATE_JOIN,
    to_customer_states,
    to_padded_matrix,
)
from clv_dagster.pipeline.steps.training import STAGES, clear_training_caches, load_forecaster, load_stage
from clv_dagster.warehouse.connection import Warehouse

SCORING_INPUTS = (*STAGES, "forecast_fallback", "customer_features", "contract_schedules", "calendar")


def load_published_forecaster(warehouse: Warehouse) -> Forecaster:
    clear_training_caches()  # every stage is fitted, and scoring needs the memory
    return replace(load_forecaster(warehouse), fallback=load_stage(warehouse, "forecast_fallback"))


@step("forecast", *SCORING_INPUTS, settings=("discount_rate", "quantiles"))
def customer_forecasts(warehouse: Warehouse) -> Metadata:
    """Monthly paths, and the values and probabilities read from them. One row per paying customer."""
    score_batch = partial(
        _score_batch,
        load_published_forecaster(warehouse),
        discount_rate=warehouse.settings.discount_rate,
        levels=warehouse.settings.levels,
    )
    sql = f"{CURRENT_STATES} order by customer_id"
    row_count = store_batches(
        warehouse, "customer_forecasts", sql, lambda rows: partial(score_batch, to_customer_states(rows))
    )
    return {"customers": row_count}


@step("forecast", *SCORING_INPUTS, "ultimate_parents", settings=("discount_rate",), ephemeral=True)
def family_quantiles(warehouse: Warehouse) -> Metadata:
    """The 90% ranges of the summed paths of each parent that has several paying customers."""
    sql = f"""
        with members as (
            select customer_id, coalesce(parent_id, customer_id) as _parent_id
            from customer_features left join ultimate_parents using (customer_id)
            where {IS_CURRENT}
            qualify count(*) over (partition by _parent_id) > 1
        )
        select {STATE_COLUMNS}, _parent_id from {STATE_JOIN} join members using (customer_id)
        where {IS_CURRENT} order by _parent_id, customer_id
    """
    forecaster = load_published_forecaster(warehouse)
    draw_batch = partial(
        FamilyDraws.simulate_draws, forecaster, discount_rate=warehouse.settings.discount_rate
    )
    batches = map_batches(
        warehouse,
        sql,
        lambda rows: partial(draw_batch, to_customer_states(rows), rows["_parent_id"].to_numpy()),
    )
    quantiles = compute_family_quantiles(forecaster, (draws for results in batches for draws in results))
    warehouse.store_frame("family_quantiles", quantiles)
    return {"families": len(quantiles)}


@step(
    "forecast",
    "churn_model",
    "quantile_model",
    "baseline_model",
    "customer_forecasts",
    "forecast_segments",
    ephemeral=True,
)
def segment_paths(warehouse: Warehouse) -> Metadata:
    """Customers' paths and error terms summed by segment. One row per segment and month ahead."""
    churn, quantiles, baseline = (
        load_stage(warehouse, name) for name in ("churn_model", "quantile_model", "baseline_model")
    )
    sum_batch = partial(
        sum_segment_paths, churn.hazard, quantiles, guaranteed_share=baseline.guaranteed_share
    )
    sql = """
        select
            segments, family_variance_factor, revenue_variation,
            committed_mrr, expected_mrr, expected_usage_revenue, active_probability, survival_probability
        from customer_forecasts join forecast_segments using (customer_id)
    """
    totals = None
    for results in map_batches(warehouse, sql, lambda rows: partial(sum_batch, *_to_segment_arrays(rows))):
        totals = pd.concat([totals, *results]).groupby(["segment_key", "months_ahead"], as_index=False).sum()
    warehouse.store_frame("segment_paths", totals)
    return {}


@step(
    "model",
    "horizon_mapper",
    "quantile_model",
    "preprocessor",
    "forecast_fallback",
    "origins",
    trains=True,
    ephemeral=True,
)
def model_facts(warehouse: Warehouse) -> Metadata:
    """The fitted parameters that the marts read. One row."""
    fallback, events = (
        load_stage(warehouse, "forecast_fallback"),
        load_stage(warehouse, "preprocessor").events,
    )
    warehouse.store_table(
        "model_facts",
        """
        select
            ?::integer as fitted_months, ?::double as family_correlation, ?::varchar as fallback_method,
            [(origin_month - to_months(months))::date for months in ?::integer[]] as one_off_months,
            (select coalesce(max(test_months), 0) from origins) as backtested_months, assumed_churn
        from origins where purpose = 'forecast'
        """,
        load_stage(warehouse, "horizon_mapper").fitted_months_,
        load_stage(warehouse, "quantile_model").family_correlation,
        fallback.method if fallback else None,
        events.months_ago.tolist(),
    )
    return {}


def _score_batch(
    forecaster: Forecaster,
    customers: CustomerStates,
    *,
    discount_rate: float,
    levels: list[float],
) -> pd.DataFrame:
    forecast, contracts = forecaster.predict(customers), customers.contracts
    paths, active = forecast.paths, forecast.predict_active()
    monthly = {
        "committed_mrr": paths.survival * paths.floor,
        "expected_mrr": paths.survival * paths.mrr,
        "expected_usage_revenue": paths.survival * paths.usage if paths.usage.any() else None,
        "scheduled_mrr": paths.scheduled,
        "active_probability": active,
        "survival_probability": paths.survival,
    }
    months = forecaster.horizons.long_months
    return (
        summarize_values(forecast, discount_rate=discount_rate, levels=levels)
        .assign(
            **describe_churn(forecast, active),
            margin=forecast.margin,
            term_months=contracts.term_months,
            months_to_renewal=np.where(contracts.has_term, contracts.months_to_renewal, np.nan),
            model_segment=forecaster.segment_ensemble.label_segments(forecast.inputs.features),
            **{name: _to_list_column(values, len(customers), months) for name, values in monthly.items()},
        )
        .reset_index()
    )


def _to_list_column(values: np.ndarray | None, row_count: int, months: int) -> pd.arrays.ArrowExtensionArray:
    """The first `months` of each row as a list. Rounding lets DuckDB compress it."""
    if values is None:
        return pd.arrays.ArrowExtensionArray(pa.nulls(row_count, pa.list_(pa.float64())))
    offsets = pa.array(np.arange(row_count + 1) * months, pa.int32())
    return pd.arrays.ArrowExtensionArray(
        pa.ListArray.from_arrays(offsets, values[:, :months].round(5).ravel())
    )


def _to_segment_arrays(rows: pa.Table) -> tuple[dict[str, np.ndarray], pd.DataFrame]:
    """The customers' columns as arrays, and their memberships with the columns row, segment_key and share."""
    columns = {name: rows[name].combine_chunks() for name in rows.column_names}
    segments = columns.pop("segments")
    memberships = pa.Table.from_struct_array(segments.flatten()).to_pandas()
    arrays = {
        name: to_padded_matrix(values) if pa.types.is_list(values.type) else values.to_numpy()[:, None]
        for name, values in columns.items()
    }
    return arrays, memberships.assign(row=np.repeat(np.arange(len(rows)), segments.value_lengths()))
