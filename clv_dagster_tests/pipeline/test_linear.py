import math

import pandas as pd
import pytest

from clv_dagster.errors import UserError
from clv_dagster.pipeline.direct import build_missing_tables, stage_inputs
from clv_dagster.pipeline.steps import linear
from clv_dagster.pipeline.steps.screening import feature_screen
from clv_dagster.sample import Company
from clv_dagster.settings import Settings
from clv_dagster.warehouse.connection import Warehouse

STEPS = (linear.value_drivers, linear.linear_backtest, linear.linear_rankers, linear.hit_rates)


def run_linear_steps(directory, company, **settings):
    """The model is replaced by one that ranks customers in reverse, so that another method must win."""
    tables = company.tables()
    last_month = tables["revenue"].query("month == month.max()")
    tables["firmographics"]["live"] = (
        tables["firmographics"]["customer_id"].isin(last_month["customer_id"]) * 1
    )
    for name, table in tables.items():
        table.to_parquet(directory / f"{name}.parquet")
    warehouse = Warehouse(Settings(**settings))
    stage_inputs(warehouse, directory)
    build_missing_tables(warehouse, ["customer_features", "linear_samples", "screen_snapshots"])
    warehouse.execute_sql(
        """
        create table backtest_forecasts as
        select customer_id, weight, value_short as actual, 1 / mrr as model, 1 / mrr as flat_mrr
        from customer_labels join customer_features using (customer_id, month) where sample = 'backtest_test';
        create table customer_forecasts as
        select customer_id, 1 / mrr as clv_short
        from snapshots join customer_features using (customer_id, month) where sample = 'score'
        """
    )
    for step in (feature_screen, *STEPS, linear.top_customers):
        step.run(warehouse)
    return warehouse


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    with run_linear_steps(tmp_path_factory.mktemp("data"), Company(400, 30)) as warehouse:
        yield warehouse


def test_drivers_use_all_customers_one_horizon_ago_and_no_leaking_feature(warehouse):
    payers = warehouse.fetch_scalar(
        """select count(distinct customer_id) from stg_revenue, calendar
        where month = as_of_month - interval 12 month"""
    )
    drivers = warehouse.frame("from value_drivers")
    assert set(drivers["customers"]) == {payers}
    assert drivers.query("feature == 'mrr' and quantile >= 0.25")["is_finding"].all()
    assert "firmographics:live" not in set(drivers["feature"])


def test_the_backtest_fits_only_labels_complete_at_its_origin(warehouse):
    assert warehouse.fetch_scalar(
        """select max(month) + interval 24 month = max(as_of_month) from linear_samples, calendar
        where sample = 'backtest_train'"""
    )
    inside = warehouse.fetch_scalar(
        """select avg((actual between linear_p05 and linear_p95)::integer)
        from linear_backtest join backtest_forecasts using (customer_id)"""
    )
    assert 0.8 < inside < 0.97


def test_top_customers_use_the_best_backtested_ranking(warehouse):
    top = warehouse.frame("from top_customers where top_percent = 10")
    by_size = warehouse.frame("from customer_forecasts order by clv_short")["customer_id"]
    assert set(top["method"]) <= {"quantile_regression", "ols"}
    assert list(top["place"]) == list(range(1, math.ceil(len(by_size) / 10) + 1))
    assert top["customer_id"].isin(by_size[: 2 * len(top)]).all()


def test_subsampling_is_proportional_to_sampling_weights():
    with Warehouse(Settings()) as warehouse:
        warehouse.execute_sql(
            """
            create table origins as
            select 'forecast' as purpose, date '2024-01-01' as origin_month, 1 as short_horizon_months;
            create table customer_labels as
            select 'train' as sample, range::varchar as customer_id, date '2023-01-01' as month,
                if(range % 2 = 0, 1.0, 4.0) as weight, weight as value_short
            from range(30000)
            """
        )
        warehouse.build_sql_model("linear_samples")
        [(rows, high_weight_share)] = warehouse.fetch_rows(
            "select count(*), avg((value_short = 4)::integer) from linear_samples"
        )
    assert (rows, high_weight_share) == (8000, pytest.approx(0.8, abs=0.02))


def test_a_tiny_company_gets_tables_of_the_same_types(tmp_path, warehouse):
    with run_linear_steps(tmp_path, Company(30, 2)) as tiny:
        for table in ("value_drivers", "hit_rates", "linear_backtest", "top_customers"):
            assert tiny.get_columns(table) == warehouse.get_columns(table)
        assert tiny.fetch_rows("from hit_rates") == []
        assert tiny.fetch_rows("select distinct method from top_customers") == [("model",)]


def test_the_drivers_setting_overrides_the_list(warehouse, monkeypatch):
    before = warehouse.frame("from value_drivers")
    monkeypatch.setattr(warehouse, "settings", Settings(drivers=["employees", "live"]))
    linear.value_drivers.run(warehouse)
    estimated = warehouse.fetch_rows("select feature, count(coefficient) > 0 from value_drivers group by all")
    assert dict(estimated) == {None: True, "firmographics:employees": True, "firmographics:live": False}

    monkeypatch.setattr(warehouse, "settings", Settings(drivers=["shoe_size"]))
    with pytest.raises(UserError, match="'shoe_size', which is not a feature"):
        linear.value_drivers.run(warehouse)

    monkeypatch.undo()
    linear.value_drivers.run(warehouse)
    pd.testing.assert_frame_equal(warehouse.frame("from value_drivers"), before)
