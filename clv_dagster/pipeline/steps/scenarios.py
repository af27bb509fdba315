"""Applying each scenario to every customer's paths, in batches."""

from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from clv_dagster.modeling.planning.scenarios import RevenuePaths, compute_revenue_change, compute_value_change
from clv_dagster.pipeline.step import Metadata, step
from clv_dagster.pipeline.steps.batches import store_batches
from clv_dagster.settings import Settings
from clv_dagster.warehouse.connection import Warehouse

PATHS = """
    select
        customer_id, margin, coalesce(months_to_renewal, 1) as months_to_renewal,
        expected_mrr, committed_mrr, scheduled_mrr, survival_probability,
        coalesce(expected_usage_revenue, list_resize([0.0::double], len(expected_mrr), 0))
            as expected_usage_revenue
    from customer_forecasts
"""


@step("planning", "customer_forecasts", settings=("scenarios", "discount_rate"), ephemeral=True)
def scenario_changes(warehouse: Warehouse) -> Metadata:
    """Each scenario's changes, before its `where` is applied. One row per scenario and customer."""
    settings = warehouse.settings
    warehouse.store_frame("scenario_changes", pd.DataFrame())
    if settings.scenarios:
        store_batches(
            warehouse, "scenario_changes", PATHS, lambda rows: partial(_apply_scenarios, rows, settings)
        )
    return {"scenarios": len(settings.scenarios)}


def _apply_scenarios(batch: pa.Table, settings: Settings) -> pd.DataFrame:
    matrices: dict[str, np.ndarray] = {
        field.name: batch[field.name].combine_chunks().flatten().to_numpy().reshape(len(batch), -1)
        for field in batch.schema
        if pa.types.is_list(field.type)
    }
    paths = RevenuePaths(**matrices, months_to_renewal=batch["months_to_renewal"].to_numpy())
    frames = []
    for name, scenario in settings.scenarios.items():
        revenue_change = compute_revenue_change(paths, scenario)
        rate = settings.discount_rate if scenario.discount_rate is None else scenario.discount_rate
        value_change = compute_value_change(
            paths, revenue_change, base_rate=settings.discount_rate, scenario_rate=rate
        )
        columns = {
            "scenario": name,
            "customer_id": batch["customer_id"].to_pandas(),
            "clv_change": batch["margin"].to_numpy() * value_change,
            "revenue_change": revenue_change[:, :12].sum(axis=1),
        }
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames)
