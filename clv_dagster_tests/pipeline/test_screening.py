from functools import cache

import numpy as np
import pandas as pd
import pytest

from clv_dagster.pipeline.direct import build_missing_tables, stage_inputs
from clv_dagster.pipeline.steps.screening import SURVIVORSHIP_BIAS, feature_screen
from clv_dagster.sample import Company
from clv_dagster.settings import Settings
from clv_dagster.warehouse.connection import Warehouse

SIDE_TABLES = ("firmographics", "licenses", "usage")


@cache
def simulate_tables(customers=600, months=40):
    return Company(customers, months, seed=3).tables()


def sum_monthly_mrr(tables):
    return tables["revenue"].groupby(["customer_id", "month"], as_index=False)["mrr"].sum()


def get_active_ids(tables):
    revenue = tables["revenue"]
    return revenue.loc[revenue["month"] == revenue["month"].max(), "customer_id"]


def run_screen(directory, tables, **settings):
    for name, table in tables.items():
        table.to_parquet(directory / f"{name}.parquet")
    with Warehouse(Settings(**settings)) as warehouse:
        stage_inputs(warehouse, directory)
        build_missing_tables(warehouse, feature_screen.inputs)
        feature_screen.run(warehouse)
        assert warehouse.get_columns("feature_screen") == {"feature": "VARCHAR", "reason": "VARCHAR"}
        return dict(warehouse.fetch_rows("from feature_screen"))


@pytest.mark.parametrize("as_of", [None, "2024-12"])
def test_only_leaking_columns_are_excluded(tmp_path, as_of):
    tables, rng = simulate_tables(), np.random.default_rng(0)
    firmographics, licenses = tables["firmographics"], tables["licenses"]
    is_active = firmographics["customer_id"].isin(get_active_ids(tables))
    last_mrr = firmographics["customer_id"].map(sum_monthly_mrr(tables).groupby("customer_id")["mrr"].last())
    leaking_columns = {
        "status": np.where(is_active, "x", "y"),
        "stage": np.where(is_active, rng.choice(["a", "b", "c"], len(is_active)), "d"),
        "arr": 12 * last_mrr * is_active,
        "noisy_arr": (12 * last_mrr * rng.lognormal(0, 0.2, len(is_active))).round(-2),
        "band": pd.qcut(last_mrr, 8).astype(str),
        "health": rng.normal(40 + 30 * is_active, 12),
        "why": pd.Series(rng.choice(["price", "rival"], len(is_active))).mask(
            is_active | (rng.random(len(is_active)) < 0.3)
        ),
        "owner": pd.Series(rng.choice(["p", "q"], len(is_active))).where(
            is_active & (rng.random(len(is_active)) < 0.4)
        ),
    }
    changed = {
        "firmographics": firmographics.assign(**leaking_columns, noise=rng.random(len(is_active))),
        "licenses": licenses.assign(state=np.where(licenses["end_date"].isna(), "on", "off")),
    }
    assert run_screen(tmp_path, tables | changed, as_of=as_of).keys() == {
        "license:state",
        *(f"firmographics:{name}" for name in leaking_columns),
    }


@pytest.mark.parametrize("size", [(600, 40), (100, 12)])
def test_tables_of_only_active_customers_are_excluded(tmp_path, size):
    tables = simulate_tables(*size)
    current = {
        name: tables[name][tables[name]["customer_id"].isin(get_active_ids(tables))] for name in SIDE_TABLES
    }
    reasons = run_screen(tmp_path, tables | current)
    assert {"firmographics:region", "license_term_months", "license:edition", "usage:sessions:level"} < {
        *reasons
    }
    assert set(reasons.values()) == {SURVIVORSHIP_BIAS}


def test_lifetime_totals_and_current_seats_are_excluded_but_initial_values_are_kept(tmp_path):
    tables = simulate_tables()
    paid = sum_monthly_mrr(tables).groupby("customer_id")
    aggregates = paid.agg(
        spent=("mrr", "sum"), age=("mrr", "size"), landed=("mrr", "first"), joined=("month", "min")
    )
    aggregates["joined"] = aggregates["joined"].dt.year
    seats = (tables["revenue"].groupby(["customer_id", "product"])["mrr"].last() / 20).round().rename("seats")
    changed = {
        "firmographics": tables["firmographics"].join(aggregates, on="customer_id"),
        "licenses": tables["licenses"].join(seats, on=["customer_id", "product"]),
    }
    assert {*run_screen(tmp_path, tables | changed)} == {
        "firmographics:spent",
        "firmographics:age",
        "license:seats",
    }


def test_licenses_overwritten_at_renewal_are_excluded(tmp_path):
    tables = simulate_tables()
    licenses = tables["licenses"].drop_duplicates(["customer_id", "product"], keep="last")
    renewed = licenses["end_date"].fillna(tables["revenue"]["month"].max()) - pd.Timedelta(days=360)
    latest = licenses.assign(start_date=licenses["start_date"].clip(lower=renewed))
    assert run_screen(tmp_path, tables | {"licenses": latest})["license_count"] == SURVIVORSHIP_BIAS


def test_dated_status_and_arr_are_kept(tmp_path):
    grid = sum_monthly_mrr(simulate_tables()).pivot(index="customer_id", columns="month", values="mrr")
    dated = grid.fillna(0).melt(var_name="valid_from", value_name="arr", ignore_index=False).reset_index()
    dated["status"] = np.where(dated["arr"] > 0, "active", "churned")
    assert run_screen(tmp_path, {"revenue": simulate_tables()["revenue"], "firmographics": dated}) == {}


def test_churn_after_as_of_does_not_exclude_a_leak_free_column(tmp_path):
    tables = simulate_tables()
    revenue, firmographics = tables["revenue"], tables["firmographics"]
    region = revenue["customer_id"].map(firmographics.set_index("customer_id")["region"])
    truncated_revenue = revenue[(revenue["month"] <= "2024-12-01") | (region != region.mode()[0])]
    assert run_screen(tmp_path, tables | {"revenue": truncated_revenue}, as_of="2024-12") == {}


def test_tiny_company_has_no_exclusions(tmp_path):
    assert run_screen(tmp_path, simulate_tables(30, 2)) == {}
