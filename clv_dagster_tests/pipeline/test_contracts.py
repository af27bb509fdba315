"""Contracts as they were known at each snapshot."""

import numpy as np
import pandas as pd
import pytest

from clv_dagster.pipeline.direct import build
from clv_dagster.pipeline.steps.samples import STATE_COLUMNS, STATE_JOIN, STATE_TABLES, to_customer_states
from clv_dagster.settings import Settings


def create_lines(rows, columns):
    """24 annual customers with a complete history, then `rows`. Dates are text."""
    background = [
        (f"other{index}", f"{year}-{index % 12 + 1:02}-01", f"{year + 1}-{index % 12 + 1:02}-01", 10)
        for index in range(24)
        for year in range(2021, 2026)
    ]
    padding = (None,) * (len(columns) - 4)
    return pd.DataFrame([*(row + padding for row in background), *rows], columns=columns)


def read_schedule(warehouse, customer_id, month):
    """Status, term, and signed and scheduled MRR over the next 18 months."""
    columns = f"{STATE_COLUMNS}, contract_status as _status"
    sql = f"select {columns} from {STATE_JOIN} where customer_id = ? and month = ?"
    rows = warehouse.connection.sql(sql, params=[customer_id, f"{month}-01"]).to_arrow_table()
    customers = to_customer_states(rows)
    signed, scheduled = customers.contracts.compute_paths(customers.features["mrr"].to_numpy(), 18)
    status = rows["_status"][0].as_py() or "month_to_month"
    return status, customers.contracts.term_months[0], signed[0].tolist(), scheduled[0].tolist()


def expand_steps(*steps):
    """A path of 18 months from (MRR, months) pairs, which ends with zeros."""
    path = [mrr for mrr, months in steps for _ in range(months)]
    return path + [0] * (18 - len(path))


@pytest.fixture(scope="module")
def periods():
    rows = [
        ("leaves", "2023-01-01", "2023-12-31", 100, 12, "2022-12-20", "2023-10-05"),
        ("renews", "2023-01-01", "2023-12-31", 100, 12, "2022-12-20", None),
        ("renews", "2024-01-01", "2024-12-31", 120, 12, "2023-10-05", None),
        ("ramps", "2023-01-01", "2023-12-31", 100, 24, "2022-12-20", None),
        ("ramps", "2024-01-01", "2024-12-31", 200, 24, "2022-12-20", None),
        ("breaks", "2023-01-01", "2023-10-31", 100, None, None, None),
        ("adds", "2023-01-01", "2023-12-31", 100, None, None, None),
        ("adds", "2023-08-01", "2023-12-31", 30, None, None, None),
        ("open", "2023-01-01", "2099-12-31", 100, None, None, None),
        ("undated", "2025-04-01", "2026-03-31", 100, None, None, None),
        ("undated", "2026-04-01", "2027-03-31", 150, None, None, None),
    ]
    columns = ["customer_id", "start_date", "end_date", "mrr", "term_months", "signed_date", "notice_date"]
    return build({"revenue": create_lines(rows, columns)}, STATE_TABLES, Settings(as_of="2025-12"))


@pytest.mark.parametrize(
    ("customer_id", "month", "status", "term_months", "signed", "scheduled"),
    [
        ("leaves", "2023-09", "in_term", 12, [(100, 3)], [(100, 18)]),
        ("leaves", "2023-10", "notice_given", 12, [(100, 2)], [(100, 2)]),
        ("renews", "2023-09", "in_term", 12, [(100, 3)], [(100, 18)]),
        ("renews", "2023-10", "renewed", 12, [(100, 2), (120, 12)], [(100, 2), (120, 16)]),
        ("ramps", "2023-09", "in_term", 24, [(100, 3), (200, 12)], [(100, 3), (200, 15)]),
        ("breaks", "2023-09", "in_term", 12, [(100, 3)], [(100, 18)]),  # its end was overwritten later
        ("adds", "2023-07", "in_term", 12, [(100, 5)], [(100, 18)]),
        ("adds", "2023-09", "in_term", 12, [(130, 3)], [(130, 18)]),
        ("open", "2025-12", "month_to_month", 1, [], [(100, 18)]),
        ("undated", "2025-11", "in_term", 12, [(100, 4)], [(100, 18)]),
        ("undated", "2025-12", "renewed", 12, [(100, 3), (150, 12)], [(100, 3), (150, 15)]),
    ],
)
def test_period_lines_count_from_when_they_were_known(
    periods, customer_id, month, status, term_months, signed, scheduled
):
    expected = status, term_months, expand_steps(*signed), expand_steps(*scheduled)
    assert read_schedule(periods, customer_id, month) == expected


def test_cancellations_on_anniversaries_are_not_read_as_terms():
    """Only the subscriptions that churned have an end, so a term inferred from it would reveal the churn."""
    starts = pd.date_range("2022-01-01", periods=45, freq="MS").repeat(2)
    ends = (starts + pd.DateOffset(years=1)).where((np.arange(90) % 2 == 0) & (starts < "2025-03-01"))
    revenue = pd.DataFrame(
        {"customer_id": [f"c{n}" for n in range(90)], "start_date": starts, "end_date": ends, "mrr": 100}
    )
    warehouse = build({"revenue": revenue}, STATE_TABLES, Settings(as_of="2025-12"))
    assert read_schedule(warehouse, "c0", "2022-10") == ("month_to_month", 1, [0] * 18, [100] * 18)
    # A future end is a notice, but only on the day of the export.
    assert read_schedule(warehouse, "c74", "2025-11")[0] == "month_to_month"
    assert read_schedule(warehouse, "c74", "2025-12") == ("notice_given", 1, *[expand_steps((100, 1))] * 2)


def test_distant_end_among_fixed_terms_is_a_renewal_date():
    rows = [("unusual", "2025-10-01", "2026-11-30", 100), ("cancelled", "2025-10-01", "2026-01-31", 100)]
    rows += [(f"open{index}", "2023-01-01", None, 100) for index in range(3)]
    revenue = create_lines(rows, ["customer_id", "start_date", "end_date", "mrr"])
    warehouse = build({"revenue": revenue}, STATE_TABLES, Settings(as_of="2025-12"))
    assert read_schedule(warehouse, "unusual", "2025-12") == (
        "in_term",
        14,
        expand_steps((100, 11)),
        [100] * 18,
    )
    assert read_schedule(warehouse, "cancelled", "2025-12")[0] == "notice_given"


def test_prepaid_invoice_is_committed_to_the_end_of_its_period():
    rows = [
        ("quarterly", f"2025-{month:02}-01", pd.Timestamp(2025, month, 1) + pd.DateOffset(months=3), 300)
        for month in (2, 5, 8, 11)
    ]
    invoices = create_lines(rows, ["customer_id", "period_start", "period_end", "amount"])
    invoices["period_end"] = pd.to_datetime(invoices["period_end"])
    warehouse = build({"revenue": invoices}, STATE_TABLES, Settings(as_of="2025-12"))
    assert read_schedule(warehouse, "quarterly", "2025-05") == (
        "in_term",
        3,
        expand_steps((100, 2)),
        [100] * 18,
    )


def test_license_commits_the_mrr_of_its_product_until_its_next_renewal():
    months = pd.date_range("2023-03-01", "2025-12-01", freq="MS")
    revenue = pd.DataFrame(
        [("c", month, product, mrr) for month in months for product, mrr in (("Core", 100), ("Extra", 20))],
        columns=["customer_id", "month", "product", "mrr"],
    )
    licenses = pd.DataFrame(
        {"customer_id": "c", "product": ["Core", "Extra"], "start_date": "2023-03-01", "term_months": [12, 1]}
    )
    warehouse = build({"revenue": revenue, "licenses": licenses}, STATE_TABLES)
    assert read_schedule(warehouse, "c", "2025-10") == ("in_term", 12, expand_steps((100, 4)), [120] * 18)
