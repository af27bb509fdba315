"""Each blocking check after the staging layer passes on a real run, and fails once its table is corrupted."""

import shutil

import pytest

from clv_dagster.pipeline.graph import load_graph
from clv_dagster.settings import Settings
from clv_dagster.warehouse.connection import Warehouse

FIRST_CUSTOMER = "where customer_id = (select min(customer_id) from customer_clv)"


@pytest.fixture(scope="module")
def warehouse(first_run, tmp_path_factory):
    path = tmp_path_factory.mktemp("data_tests") / "work.duckdb"
    shutil.copy(next(first_run.rglob("work.duckdb")), path)
    with Warehouse(Settings(), path) as warehouse:
        yield warehouse


@pytest.mark.parametrize(
    ("check_name", "corruption_sql"),
    [
        ("licenses_add_up", f"update license_clv set clv = clv + 0.01 {FIRST_CUSTOMER}"),
        ("licenses_add_up", f"delete from license_clv {FIRST_CUSTOMER}"),
        ("parents_add_up", "update parent_clv set clv_short = clv_short + 0.01"),
        ("segments_add_up", "update segment_summary set customers = customers + 1"),
        ("values_are_sound", f"update customer_clv set clv = null {FIRST_CUSTOMER}"),
        ("values_are_sound", f"update customer_clv set churn_probability = 1.01 {FIRST_CUSTOMER}"),
        (
            "quantiles_are_in_order",
            f"update customer_clv set clv_short_p05 = clv_short_p50 + 1 {FIRST_CUSTOMER}",
        ),
        ("values_are_sound", f"update customer_clv set clv = clv_short - 1 {FIRST_CUSTOMER}"),
        ("values_are_sound", f"update customer_clv set clv_p95 = 'inf' {FIRST_CUSTOMER}"),
        ("paths_match_values", f"update customer_clv set clv = clv + 1 {FIRST_CUSTOMER}"),
        ("paths_match_values", "update customer_clv set committed_value = committed_value / 2"),
        (
            "revenue_forecast_adds_up",
            "delete from revenue_forecast where segment_by = 'product' and month(month) = 1",
        ),
        ("forecast_keeps_revenue", f"delete from customer_clv {FIRST_CUSTOMER}"),
        ("grid_keeps_revenue", f"update customer_months set mrr = mrr + 0.01 {FIRST_CUSTOMER}"),
        (
            "someone_pays_today",
            "update customer_months set mrr = 0 where month = (select as_of_month from calendar)",
        ),
        ("history_covers_short_horizon", "update origins set short_horizon_months = history_months"),
    ],
)
def test_blocking_check_fails_on_corrupted_table(warehouse, check_name, corruption_sql):
    (check,) = [check for node in load_graph().values() for check in node.checks if check.name == check_name]
    assert check.is_blocking
    assert check.evaluate(warehouse) is None
    warehouse.execute_sql("begin")
    try:
        warehouse.execute_sql(corruption_sql)
        assert check.evaluate(warehouse)
    finally:
        warehouse.execute_sql("rollback")
