"""Scenarios and value by segment, for month-to-month customers with a constant churn hazard."""

import re

import numpy as np
import pandas as pd
import pytest

from clv_dagster.modeling.planning.scenarios import RevenuePaths, compute_revenue_change
from clv_dagster.schemas import PUBLISHED
from clv_dagster.settings.planning import Scenario
from clv_dagster.warehouse.data_tests import get_data_tests, run_data_test
from clv_dagster.warehouse.sql_models import load_sql_models

MONTHS_AHEAD = np.arange(1, 61)
SCENARIOS = {
    "half_churn": {"churn": -0.5},
    "price": {"price": 0.05},
    "dear_money": {"discount_rate": 0.2},
    "north": {"price": 0.05, "where": "region = north"},
    "large": {"price": 0.05, "where": "mrr > 100"},
    "it's Extra": {"price": 0.05, "where": "product = Extra"},
}
COLLIDING_COLUMNS = ["clv", "CLV_p05", "all", "Product"]


@pytest.fixture(scope="module")
def revenue():
    rng, count = np.random.default_rng(0), 1200
    months = pd.date_range(end="2025-12-01", periods=36, freq="MS")
    tenure = np.arange(len(months)) - rng.integers(-len(months), len(months), (count, 1)).clip(0)
    rows, columns = np.nonzero((tenure >= 0) & (tenure < rng.geometric(0.02, (count, 1))))
    core = pd.DataFrame({"customer_id": rows, "month": months[columns], "product": "Core", "mrr": 100})
    return pd.concat([core, core.query("customer_id % 3 == 0").assign(product="Extra", mrr=50)])


@pytest.fixture(scope="module")
def warehouse(build_tables, revenue):
    reserved = {*PUBLISHED["customer_clv"], *PUBLISHED["renewals"]} - {"customer_id", "name"}
    customers = revenue[["customer_id"]].drop_duplicates()
    firmographics = customers.assign(
        Region=np.where(customers["customer_id"] % 2, "North", "South"),
        account_owner=(customers["customer_id"] % 5).map("Rep {}".format),
        **dict.fromkeys([*COLLIDING_COLUMNS, *sorted(reserved - {"clv", "clv_p05"})], "mine"),
    )
    inputs = {"revenue": revenue, "firmographics": firmographics}
    return build_tables(inputs, ["planning_notes", "portfolio", "revenue_forecast"], scenarios=SCENARIOS)


@pytest.fixture(scope="module")
def scenarios(warehouse):
    return warehouse.frame("from scenarios").set_index(["segment_by", "segment", "scenario"]).sort_index()


def compute_multiple(hazard, discount_rate=0.1):
    return (1 - hazard) ** MONTHS_AHEAD @ (1 + discount_rate) ** (-MONTHS_AHEAD / 12)


def test_scenarios_match_their_closed_forms(scenarios, revenue):
    last_months = revenue.groupby("customer_id")["month"].max()
    exposure = len(revenue.query("product == 'Core' and month < '2025-12-01'"))
    hazard = (last_months < "2025-12-01").sum() / exposure
    clv = scenarios.loc["all", "all"]["clv"]
    expected = {
        "half_churn": compute_multiple(hazard / 2) / compute_multiple(hazard),
        "price": 1.05,
        "dear_money": compute_multiple(hazard, 0.2) / compute_multiple(hazard),
    }
    assert (clv[list(expected)] / clv["base"]).to_dict() == pytest.approx(expected, rel=0.03)
    totals = scenarios.loc["all", "all"]["revenue_next_12m"]
    assert [totals["price"], totals["dear_money"]] == pytest.approx(
        [1.05 * totals["base"], totals["base"]], rel=1e-5
    )


def test_base_is_the_published_forecast(warehouse, scenarios):
    base = scenarios.loc["all", "all", "base"]
    next_year = (
        "select sum(expected_mrr) from revenue_forecast where segment_by = 'all' and year(month) = 2026"
    )
    published = warehouse.fetch_rows("select clv, revenue_next_12m from portfolio")
    assert [(base["clv"], base["revenue_next_12m"])] == published
    assert base["revenue_next_12m"] == pytest.approx(warehouse.fetch_scalar(next_year), rel=1e-5)
    totals = "select customers, mrr, clv, clv_p05, clv_p95, revenue_next_12m, revenue_next_12m_p05 from "
    assert warehouse.fetch_rows(totals + "segment_clv limit 1") == warehouse.fetch_rows(totals + "portfolio")


def test_where_changes_only_its_segment(warehouse, scenarios):
    change = scenarios["clv_change"] / (scenarios["clv"] - scenarios["clv_change"])
    assert change["Region"][:, "north"].to_dict() == pytest.approx({"North": 0.05, "South": 0}, abs=1e-5)
    assert change["product"][:, "it's Extra"].to_dict() == pytest.approx({"Core": 0, "Extra": 0.05}, abs=1e-5)
    large_clv = warehouse.fetch_scalar("select sum(clv) from customer_clv where mrr > 100")
    assert scenarios.loc["all", "all", "large"]["clv_change"] == pytest.approx(0.05 * large_clv, rel=1e-4)


def test_every_cut_adds_up_to_the_whole(scenarios):
    totals = scenarios.groupby(["segment_by", "scenario"]).sum()
    assert set(totals.index.levels[0]) == {"all", "product", "value_segment", "Region", "account_owner"}
    assert (totals - totals.loc["all"]).abs().max().max() < 0.5


def test_each_empty_table_has_a_note(warehouse):
    codes = {code for (code,) in warehouse.fetch_rows("select code from planning_notes")}
    assert codes == {"no_renewals", "no_cross_sell", "no_marketing_data"}
    for table in ("renewals", "cross_sell", "unit_economics", "marketing_roi"):
        assert not warehouse.fetch_rows(f"from {table}")


def test_missing_segment_fails_the_check(warehouse):
    warehouse.execute_sql("begin; delete from segment_clv where segment = 'North'")
    (check,) = get_data_tests("segment_clv")
    failure = run_data_test(warehouse, check)
    warehouse.execute_sql("rollback")
    assert "segment_by 'Region'" in failure


@pytest.mark.parametrize("table", ["customer_clv", "renewals"])
def test_users_columns_follow_ours_and_never_replace_them(warehouse, table):
    columns = list(warehouse.get_columns(table))
    ours, users = columns[: len(PUBLISHED[table])], columns[len(PUBLISHED[table]) :]
    assert set(ours) == set(PUBLISHED[table])
    assert {name for name in users if not name.startswith("crm_")} == {"Region", "account_owner"}
    assert {f"crm_{name}" for name in COLLIDING_COLUMNS} <= set(users)


def test_users_columns_change_no_query_that_reads_customer_clv(warehouse):
    """Each identifier in those queries is added to `customer_clv`, as a CRM column of that name would be."""
    tables = warehouse.list_tables()
    models = [model for model in load_sql_models().values() if "customer_clv" in model.inputs]
    queries = [
        f"from (\n{warehouse.render_sql(model.name)}\n) order by all"
        for model in models
        if tables >= {*model.inputs}
    ]
    expected = [warehouse.fetch_rows(query) for query in queries]
    identifiers = set(re.findall(r"\b(?!clv)[a-z_]+\b", " ".join(queries)))
    identifiers -= {
        "arr",
        "product",
        *PUBLISHED["renewals"],
        *map(str.lower, warehouse.get_columns("customer_clv")),
    }
    added = ", ".join(f"'mine' as \"{name}\"" for name in identifiers)
    warehouse.execute_sql(
        f"begin; create or replace table customer_clv as select *, {added} from customer_clv"
    )
    try:
        for query, rows in zip(queries, expected, strict=True):
            assert warehouse.fetch_rows(query) == rows, query
    finally:
        warehouse.execute_sql("rollback")


def make_paths(survival, *, growth=1.0, signed_months=0):
    """One customer with an MRR of 100, of which the first `signed_months` are committed."""
    survival = np.atleast_2d(survival)
    return RevenuePaths(
        expected_mrr=100 * survival * growth,
        committed_mrr=100 * survival * (signed_months >= MONTHS_AHEAD),
        scheduled_mrr=100.0 * (survival > 0),
        expected_usage_revenue=np.zeros(survival.shape),
        survival_probability=survival,
        months_to_renewal=np.array([signed_months + 1]),
    )


def apply_scenario(paths, **changes):
    return (paths.expected_mrr + compute_revenue_change(paths, Scenario(**changes)))[0]


def test_churn_and_price_apply_from_the_renewal():
    renewal_count = (MONTHS_AHEAD + 5) // 12
    paths = make_paths(0.8**renewal_count, signed_months=6)
    expected = 100 * 0.9**renewal_count * np.where(MONTHS_AHEAD > 6, 1.05, 1)
    assert apply_scenario(paths, churn=-0.5, price=0.05) == pytest.approx(expected)
    assert apply_scenario(paths, churn=4) == pytest.approx(100.0 * (MONTHS_AHEAD <= 6))


def test_notice_stands_in_every_scenario():
    paths = make_paths(1.0 * (MONTHS_AHEAD <= 3), signed_months=3)
    assert apply_scenario(paths, churn=-1, price=1, expansion=1) == pytest.approx(paths.expected_mrr[0])


@pytest.mark.parametrize("expansion", [-1, 0.2])
def test_expansion_scales_the_growth_rate(expansion):
    survival = 0.99**MONTHS_AHEAD
    paths = make_paths(survival, growth=np.exp(0.01 * MONTHS_AHEAD))
    expected = 100 * survival * np.exp(0.01 * (1 + expansion) * MONTHS_AHEAD)
    assert apply_scenario(paths, expansion=expansion) == pytest.approx(expected)
