"""Acquisition CLV, the projected value of signups, and the marginal ROI of marketing spend."""

import numpy as np
import pandas as pd

from clv_dagster.modeling.marketing.acquisition import NewCustomers, fit_acquisition_model
from clv_dagster.modeling.marketing.acquisition_groups import match_attribute
from clv_dagster.modeling.marketing.periods import count_purchases, list_segment_columns, normalize_periods
from clv_dagster.modeling.marketing.roi import estimate_roi
from clv_dagster.modeling.marketing.unit_economics import summarize_all_spend
from clv_dagster.modeling.marketing.value import project_value
from clv_dagster.pipeline.step import Metadata, step
from clv_dagster.pipeline.steps.samples import SAMPLE_TABLES, load_horizons, load_sample
from clv_dagster.schemas import PUBLISHED
from clv_dagster.warehouse.connection import Warehouse
from clv_dagster.warehouse.model_store import load_model, store_model
from clv_dagster.warehouse.sql_models import quote_identifier

VALUE_SETTINGS = ("discount_rate", "margins")
MONEY_COLUMNS = (
    "projected_value",
    "spend",
    "break_even_spend",
    "cac",
    "spend_low",
    "spend_high",
    "average_spend",
    "budget_spend",
    "budget_gain",
)


@step("marketing", *SAMPLE_TABLES, "stg_marketing", trains=True, ephemeral=True)
def acquisition_model(warehouse: Warehouse) -> Metadata:
    """The forecast's stages fitted to customers' first months, and corrected to each group's actual value."""
    segments = [
        name
        for name, column_type in warehouse.get_columns("stg_marketing").items()
        if column_type == "VARCHAR"
    ]
    first_months = load_sample(warehouse, "acquisition")
    customers = fit_acquisition_model(
        first_months, load_horizons(warehouse), warehouse.settings, segment_columns=segments
    )
    store_model(warehouse, "acquisition_model", customers)
    return {"customers": len(first_months), "grouped_by": ", ".join(customers.groups if customers else [])}


@step("marketing", "acquisition_model", settings=VALUE_SETTINGS)
def acquisition_clv(warehouse: Warehouse) -> Metadata:
    """A new customer's expected value over their first T months. One row for all, and one per group."""
    customers = _load_new_customers(warehouse)
    _store_result(warehouse, "acquisition_clv", customers.summarize_groups() if customers else pd.DataFrame())
    return {"acquisition_clv": customers.estimate_clv(customers.all_rows)[0]} if customers else {}


@step("marketing", "acquisition_model", "stg_marketing", "calendar", "new_customers", settings=VALUE_SETTINGS)
def projected_value(warehouse: Warehouse) -> Metadata:
    """Signups times purchase rate times acquisition CLV. One row per marketing segment and day or month."""
    marketing = _load_marketing(warehouse)
    if len(marketing) and marketing["purchases"].isna().all():
        marketing = _count_from_billing(warehouse, marketing, list_segment_columns(marketing))
    projected = project_value(marketing, _load_new_customers(warehouse))
    _store_result(warehouse, "projected_value", projected)
    return {"segments": projected["segment"].nunique()}


@step(
    "marketing",
    "acquisition_model",
    "projected_value",
    "calendar",
    settings=(*VALUE_SETTINGS, "roi_target", "roi_targets", "marketing_budget"),
)
def marketing_roi(warehouse: Warehouse) -> Metadata:
    """The spend curve, marginal ROI, advice and unit economics. One row per marketing segment."""
    settings, customers = warehouse.settings, _load_new_customers(warehouse)
    roi = estimate_roi(
        warehouse.frame("from projected_value"),
        customers.monthly_shares if customers else np.empty(0),
        target=settings.roi_target,
        targets=settings.roi_targets,
        budget=settings.marketing_budget,
        as_of_day=_get_as_of_day(warehouse),
    )
    _store_result(warehouse, "marketing_roi", roi)
    return {advice: int((roi["advice"] == advice).sum()) for advice in ("increase", "decrease", "unclear")}


@step("marketing", "acquisition_model", "stg_marketing", "calendar", "new_customers", settings=VALUE_SETTINGS)
def unit_economics(warehouse: Warehouse) -> Metadata:
    """CAC, lifetime value to CAC and payback, from all spend and the new customers in billing. One row."""
    customers = _load_new_customers(warehouse)
    summary = summarize_all_spend(
        _count_from_billing(warehouse, _load_marketing(warehouse), segment_columns=[]),
        round(customers.estimate_clv(customers.all_rows)[0], 2) if customers else np.nan,
        customers.monthly_shares if customers else np.empty(0),
    )
    if len(summary):
        summary = summary.reindex(columns=list(PUBLISHED["unit_economics"]))
    _store_result(warehouse, "unit_economics", summary)
    return {}


def _load_new_customers(warehouse: Warehouse) -> NewCustomers | None:
    model = load_model(warehouse, "acquisition_model")
    return model.value_customers(warehouse.settings.discount_rate) if model else None


def _get_as_of_day(warehouse: Warehouse) -> pd.Timestamp:
    return pd.Timestamp(warehouse.fetch_scalar("select last_day(as_of_month) from calendar"))


def _load_marketing(warehouse: Warehouse) -> pd.DataFrame:
    marketing = normalize_periods(warehouse.frame("from stg_marketing"))
    return marketing[marketing["date"] <= _get_as_of_day(warehouse)]


def _count_from_billing(
    warehouse: Warehouse, marketing: pd.DataFrame, segment_columns: list[str]
) -> pd.DataFrame:
    """`marketing` by month, with the new customers of each segment that matches a customer attribute."""
    attributes = {
        name.partition(":")[2]: name for name in warehouse.get_columns("new_customers") if ":" in name
    }
    matches = [
        f", {quote_identifier(attributes[attribute])} as {quote_identifier(column)}"
        for column in segment_columns
        if (attribute := match_attribute(column, attributes))
    ]
    counts = warehouse.frame(
        f"from new_customers select first_month as date, count(*) as purchases{''.join(matches)} group by all"
    )
    first_month = warehouse.fetch_scalar("select is_censored_until + interval 1 month from calendar")
    return count_purchases(marketing, counts, first_month=pd.Timestamp(first_month))


def _store_result(warehouse: Warehouse, name: str, table: pd.DataFrame) -> None:
    """Round money to cents, add `value_basis` and store."""
    if not table.columns.empty:
        basis = "profit" if warehouse.settings.margins else "revenue"
        table = table.round(dict.fromkeys(MONEY_COLUMNS, 2)).assign(value_basis=basis)
    warehouse.store_frame(name, table)
