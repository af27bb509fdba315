"""Customers' value split by product and summed by parent."""

import numpy as np
import pandas as pd
import pytest

from clv_dagster.warehouse.data_tests import get_data_tests, run_data_test


def build_from_forecast(warehouse, customers, *names):
    """Builds tables from a forecast: 1 of MRR is worth 10 over T′ and 30 over T, with bounds at ±10%."""
    warehouse.store_frame("forecast_path", pd.DataFrame({"months_ahead": range(1, 61), "value": 1.0}))
    forecast = pd.DataFrame({"customer_id": list(customers), "mrr": list(customers.values())})
    for value, multiple in {"clv_short": 10, "clv": 30}.items():
        for suffix, share in {"": 1, "_p05": 0.9, "_p95": 1.1}.items():
            forecast[value + suffix] = forecast["mrr"] * multiple * share
    warehouse.store_frame("customer_clv", forecast)
    if "parent_clv" in names:
        warehouse.store_frame("family_quantiles", pd.DataFrame())
        warehouse.store_table(
            "customer_values",
            "select customer_clv.*, coalesce(parent_id, customer_id) as parent_id "
            "from customer_clv left join ultimate_parents using (customer_id)",
        )
    for name in names:
        warehouse.build_sql_model(name)


def passes_sum_check(warehouse, table):
    return not any(run_data_test(warehouse, check) for check in get_data_tests(table))


def test_value_is_split_over_products_held_and_not_yet_held(build_from_mrr):
    # Half of 40 customers add Extra in their second month, which is then a fifth of all revenue.
    months = pd.date_range(end="2025-12-01", periods=13, freq="MS")
    revenue = pd.DataFrame(
        [(f"c{n}", month, "Core", 100) for n in range(40) for month in months]
        + [(f"c{n}", month, "Extra", 50) for n in range(20) for month in months[1:]],
        columns=["customer_id", "month", "product", "mrr"],
    )
    warehouse = build_from_mrr(np.ones((1, 1)), ["origins"], tables={"revenue": revenue})
    customers = {f"c{n}": 150 if n < 20 else 100 for n in range(40)}
    scores = {"customer_id": ["c38", "c39"], "product": "Extra", "probability": [0.8, 0.2], "base_rate": 0.2}
    warehouse.store_frame("cross_sell_scores", pd.DataFrame(scores))
    build_from_forecast(warehouse, customers, "product_outlook", "license_clv")
    assert warehouse.fetch_rows("from license_clv where customer_id in ('c0', 'c37', 'c38', 'c39')") == [
        ("c0", "Core", True, 100, 1000, 3000),
        ("c0", "Extra", True, 50, 500, 1500),
        ("c37", "Core", True, 100, 800, 2400),
        ("c37", "(other products)", False, 0, 200, 600),
        ("c38", "Core", True, 100, 500, 1500),
        ("c38", "Extra", False, 0, 500, 1500),
        ("c39", "Core", True, 100, 800, 2400),
        ("c39", "Extra", False, 0, 200, 600),
    ]
    assert passes_sum_check(warehouse, "license_clv")
    warehouse.execute_sql("update license_clv set clv = clv + 0.01 where customer_id = 'c39' and is_held")
    assert not passes_sum_check(warehouse, "license_clv")


def test_value_is_summed_to_ultimate_parent_through_chains_and_cycles(build_from_mrr):
    firmographics = pd.DataFrame(
        [
            ("branch", "division", None, None),
            ("division", "group", None, None),
            ("group", None, "The Group", None),
            ("sold", "division", None, "2020-01-01"),
            ("sold", None, "Sold Off", "2025-06-01"),
            ("sold", "group", "Bought Back", "2026-06-01"),
            ("a tail", "y", None, None),
            ("x", "y", None, None),
            ("y", "z", None, None),
            ("z", "x", None, None),
            ("itself", "itself", None, None),
            ("orphan", "unlisted", None, None),
        ],
        columns=["customer_id", "parent_id", "name", "valid_from"],
    )
    customers = {
        "branch": 300,
        "division": 400,
        "a tail": 30,
        "z": 40,
        "sold": 4,
        "itself": 3,
        "orphan": 2,
        "alone": 1,
    }
    warehouse = build_from_mrr(np.ones((1, 3)), ["ultimate_parents"], tables={"firmographics": firmographics})
    build_from_forecast(warehouse, customers, "customer_names", "parent_clv")
    assert warehouse.fetch_rows(
        "select parent_id, name, customers, clv, clv_p05, clv_p95 from parent_clv"
    ) == [
        ("group", "The Group", 2, 21_000, 18_900, 23_100),
        ("x", None, 2, 2100, 1890, 2310),
        ("sold", "Sold Off", 1, 120, 108, 132),
        ("itself", None, 1, 90, 81, 99),
        ("unlisted", None, 1, 60, 54, 66),
        ("alone", None, 1, 30, 27, 33),
    ]
    assert passes_sum_check(warehouse, "parent_clv")
    warehouse.execute_sql("delete from parent_clv where parent_id = 'alone'")
    assert not passes_sum_check(warehouse, "parent_clv")


@pytest.mark.parametrize("table", ["license_clv", "parent_clv"])
def test_published_breakdown_sums_to_customer_total(first_run, published, table):
    totals = "select round(sum(mrr), 2), round(sum(clv_short), 2), round(sum(clv), 2) from {}"
    actual, expected = (published(first_run / "out", totals.format(name)) for name in (table, "customer_clv"))
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)
