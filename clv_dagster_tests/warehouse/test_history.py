"""The history queries and their checks: a few rows in, exact rows out."""

import json
from datetime import date

import numpy as np
import pandas as pd
import pytest

from clv_dagster.schemas import SCHEMAS
from clv_dagster.settings import Settings
from clv_dagster.warehouse.connection import Warehouse
from clv_dagster.warehouse.data_tests import find_duplicate_keys, run_data_test
from clv_dagster.warehouse.publisher import Publisher
from clv_dagster.warehouse.results_database import copy_tables
from clv_dagster.warehouse.sql_models import load_sql_models


@pytest.fixture
def warehouse(tmp_path):
    with Warehouse(Settings()) as warehouse:
        (tmp_path / ".clv").mkdir()
        publisher = Publisher(tmp_path, tmp_path / "staging.duckdb")
        publisher.prepare_staging()
        publisher.attach_staging(warehouse)
        yield warehouse


def get_month(number):
    return date(2024 + (number - 1) // 12, (number - 1) % 12 + 1, 1)


def store_rows(warehouse, table, columns, rows):
    frame = pd.DataFrame(rows, columns=columns.split())
    warehouse.store_frame(
        table, frame.assign(**{name: None for name in SCHEMAS.get(table, ()) if name not in frame})
    )


def store_calendar(warehouse, first, as_of, currency="EUR"):
    columns = "first_month as_of_month last_month currency"
    store_rows(
        warehouse, "calendar", columns, [(get_month(first), get_month(as_of), get_month(as_of), currency)]
    )


def build_bridge(warehouse, rows, paths=(), revenue=(), extra_columns=""):
    store_rows(warehouse, "clv_history", "as_of_month customer_id mrr clv" + extra_columns, rows)
    store_rows(
        warehouse,
        "forecast_path_history",
        "as_of_month discount_rate margins assumed_churn months_ahead value",
        paths,
    )
    warehouse.execute_sql(
        "create table stg_revenue (customer_id text, product text, month date, mrr decimal(18, 2))"
    )
    for row in revenue:
        warehouse.execute_sql("insert into stg_revenue values (?, ?, ?, ?)", *row)
    for name in ("forecast_steps", "forecast_changes", "clv_bridge"):
        warehouse.build_sql_model(name)


@pytest.mark.parametrize(
    "change",
    [
        {"rate": 0.2},
        {"horizon": 36},
        {"horizon": 96},
        {"margin": 0.7},
        {"churn": 0.3},
        {"rate": 0, "horizon": 12},
    ],
)
def test_changed_settings_are_their_own_term(warehouse, change):
    def compute_path(origin, rate=0.1, horizon=60, margin=1.0, churn=0.15):
        values = {
            ahead: 100 * margin * ((1 - churn) / (1 + rate)) ** (ahead / 12)
            for ahead in range(1, horizon + 1)
        }
        return [
            (get_month(origin), rate, json.dumps({"Projects": margin}), churn, *each)
            for each in values.items()
        ]

    earlier, later = compute_path(1), compute_path(2, **change)
    opening, closing = (round(sum(row[-1] for row in path), 2) for path in (earlier, later))
    rows = [(get_month(1), "a", 100, opening), (get_month(2), "a", 100, closing)]
    build_bridge(warehouse, rows, earlier + later, [("a", "Projects", get_month(2), 100)])

    [bridge] = warehouse.frame("from clv_bridge").itertuples()
    assert (bridge.settings, bridge.outlook) == pytest.approx((closing - opening, 0), abs=0.02)


def test_bridge_assigns_each_change_to_its_term(warehouse):
    rows = [
        *[(get_month(1), "stays", 10, 400), (get_month(2), "stays", 10, 390)],
        *[(get_month(1), "grows", 10, 300), (get_month(2), "grows", 15, 475)],
        *[(get_month(1), "leaves", 5, 100), (get_month(2), "joins", 8, 250)],
    ]
    build_bridge(warehouse, rows)

    assert warehouse.fetch_rows("from clv_bridge") == [
        (get_month(2), get_month(1), 800, 250, -100, 150, 15, 0, 1115)
    ]


def test_bridges_chain_over_gaps_and_outlook_is_zero_when_only_mrr_moves(warehouse):
    random = np.random.default_rng(0)
    rows = [
        (get_month(number), str(customer), mrr, mrr * (20 + customer / 7))
        for number in (1, 2, 5, 6)
        for customer, mrr in enumerate(random.integers(1, 10**7, 200) / 100)
        if random.random() < 0.8
    ]
    build_bridge(warehouse, rows)

    bridge = warehouse.frame("from clv_bridge")
    assert bridge["previous_month"].dt.month.tolist() == [1, 2, 5]
    assert bridge["opening"][1:].tolist() == bridge["closing"][:-1].tolist()
    assert bridge["outlook"].abs().max() <= 0.5


def test_the_track_record_evaluates_a_forecast_on_its_own_customers_and_rate(warehouse):
    store_calendar(warehouse, 1, 3)
    store_rows(
        warehouse,
        "clv_history",
        "as_of_month customer_id mrr",
        [(get_month(1), "a", 60), (get_month(1), "b", 50)],
    )
    paths = [
        (get_month(origin), "EUR", 0.21, "{}", ahead, 100.0) for origin in (1, 3) for ahead in range(1, 13)
    ]
    store_rows(
        warehouse,
        "forecast_path_history",
        "as_of_month currency discount_rate margins months_ahead value",
        paths,
    )
    # The first month has been restated from 60 to 90 since the forecast, which flat MRR must not know either.
    paid = [("a", 1, 90), ("b", 1, 50), ("a", 2, 70), ("b", 2, 50), ("a", 3, 80), ("newcomer", 3, 999)]
    store_rows(
        warehouse,
        "stg_revenue",
        "customer_id month mrr",
        [(customer, get_month(m), mrr) for customer, m, mrr in paid],
    )
    warehouse.build_sql_model("forecast_track_record")

    one, two = 1.21 ** (-1 / 12), 1.21 ** (-2 / 12)
    actual, flat = 120 * one + 80 * two, 110 * (one + two)
    [(origin, *figures)] = warehouse.fetch_rows("from forecast_track_record")
    assert origin == get_month(1)
    assert figures == pytest.approx([2, 200, flat, actual, 200 / actual - 1, flat / actual - 1])

    # An export that no longer reaches back to the forecast does not erase its entry.
    copy_tables(warehouse, "main", ["forecast_track_record"])
    store_calendar(warehouse, 2, 3)
    warehouse.build_sql_model("forecast_track_record")
    assert warehouse.fetch_rows("from forecast_track_record") == [(origin, *figures)]


@pytest.mark.parametrize(
    ("first", "customers", "settings", "stops"),
    [
        (1, [100] * 13, {}, False),
        (1, [100] * 12 + [40], {}, False),  # a new month is for staging to judge
        (1, [95] * 12, {}, False),
        (4, [100] * 12, {}, False),  # a rolling window
        (10, [100] * 4, {}, True),
        (1, [100] * 11, {}, True),
        (1, [100] * 11 + [80], {}, True),
        (1, [100] * 5 + [0] + [100] * 7, {}, True),
        (1, [100] * 6, {"as_of": "2024-06"}, False),
        (1, [50] * 6, {"as_of": "2024-06"}, True),
        (1, [50] * 6, {"allow_shrinking": True}, False),
    ],
)
def test_truncated_revenue_is_distinguished_from_ordinary_change(
    warehouse, first, customers, settings, stops
):
    warehouse.settings = Settings(**settings)
    store_rows(
        warehouse, "revenue_totals", "month customers", [(get_month(number), 100) for number in range(1, 13)]
    )
    copy_tables(warehouse, "state", ["revenue_totals"])
    rows = [(get_month(first + index), count) for index, count in enumerate(customers)]
    store_rows(warehouse, "revenue_totals", "month customers", rows)
    store_calendar(warehouse, first, first + len(customers) - 1)

    assert bool(run_data_test(warehouse, load_sql_models()["revenue_is_not_cut_short"])) == stops


@pytest.mark.parametrize(("rows", "stops"), [(900, False), (300, True), (0, True), (None, False)])
def test_a_side_table_may_be_removed_but_not_cut(warehouse, rows, stops):
    store_calendar(warehouse, 1, 3)
    warehouse.execute_sql(
        "insert into last_published.state.publication (as_of_month) values (?)", get_month(2)
    )
    warehouse.execute_sql("insert into last_published.state.input_sizes values ('usage', 1000)")
    store_rows(warehouse, "input_sizes", "input row_count", [("usage", rows or 0)])
    store_rows(warehouse, "input_summary", "input", ["revenue" if rows is None else "usage"])

    assert bool(run_data_test(warehouse, load_sql_models()["inputs_are_not_cut_short"])) == stops


@pytest.mark.parametrize(("currency", "stops"), [("EUR", False), ("JPY", True)])
def test_history_keeps_to_one_currency(warehouse, currency, stops):
    store_calendar(warehouse, 1, 3, currency)
    warehouse.execute_sql(
        "insert into last_published.forecast_path_history (as_of_month, currency) values (?, 'EUR')",
        get_month(2),
    )

    assert bool(run_data_test(warehouse, load_sql_models()["history_has_one_currency"])) == stops


@pytest.mark.parametrize(("error", "warns"), [(0.7, False), (0.85, False), (0.95, True)])
def test_a_worse_retrained_model_is_noticed(warehouse, error, warns):
    warehouse.execute_sql("insert into last_published.model.model_card values (?, 0.8)", get_month(1))
    store_rows(warehouse, "model_card", "trained_as_of error_against_flat_mrr", [(get_month(4), error)])

    assert bool(run_data_test(warehouse, load_sql_models()["retrained_model_is_no_worse"])) == warns


def test_duplicate_key_fails_the_key_check(warehouse):
    store_rows(warehouse, "clv_bridge", "as_of_month", [get_month(1), get_month(2), get_month(2)])
    assert "as_of_month 2024-02-01" in find_duplicate_keys(warehouse, load_sql_models()["clv_bridge"])


@pytest.mark.parametrize(("total", "stops"), [(1000, False), (1001, True)])
def test_bridge_must_end_at_the_forecast(warehouse, total, stops):
    store_calendar(warehouse, 1, 2)
    store_rows(warehouse, "clv_bridge", "as_of_month closing", [(get_month(2), 1000)])
    store_rows(warehouse, "customer_clv", "clv", [total])

    assert bool(run_data_test(warehouse, load_sql_models()["bridge_ends_at_forecast"])) == stops


def test_customer_changes_name_the_reason_and_add_up_to_the_bridge(warehouse):
    monthly, in_term = ("month_to_month", None), ("in_term", get_month(6))
    before_and_after = {
        "notice": [(10, 400, *in_term), (10, 40, "notice_given", get_month(6))],
        "contract": [(10, 400, *in_term), (11, 500, "renewed", get_month(18))],
        "outlook": [(10, 400, *in_term), (10, 380, *in_term)],
        "expansion": [(10, 300, "month_to_month", get_month(1)), (15, 460, "month_to_month", get_month(2))],
        "churned": [(5, 100, *monthly), None],
        "new": [None, (8, 250, *monthly)],
    }
    rows = [
        (get_month(number), name, *state)
        for name, states in before_and_after.items()
        for number, state in enumerate(states, 1)
        if state
    ]
    build_bridge(warehouse, rows, extra_columns=" contract_status contract_end_month")
    store_rows(warehouse, "customer_names", "customer_id name", [("new", "New")])
    warehouse.build_sql_model("customer_changes")

    columns = "customer_id, reason, clv_change, mrr_change, contract_change, outlook_change"
    assert warehouse.fetch_rows(f"select {columns} from customer_changes") == [
        ("notice", "notice", -360, 0, -360, 0),
        ("new", "new", 250, 0, 0, 0),
        ("expansion", "expansion", 160, 150, 0, 10),
        ("churned", "churned", -100, 0, 0, 0),
        ("contract", "contract", 100, 40, 60, 0),
        ("outlook", "outlook", -20, 0, 0, -20),
    ]
    assert warehouse.fetch_rows("select closing - opening, mrr_change, outlook from clv_bridge") == [
        (30, 190, -310)
    ]
