"""CAC and payback from spend alone, by day or by month, with new customers counted from billing."""

import numpy as np
import pandas as pd
import pytest

from clv_dagster.pipeline.direct import build_missing_tables, stage_inputs

MONTHS = pd.date_range("2024-01-01", "2025-12-01", freq="MS")
NEW_PER_MONTH = {"Paid search": 4, "Events": 1}
ANNUAL_SPEND = {"paid_search": 36_500, "Events": 73_000}
TABLES = ["unit_economics", "marketing_roi", "projected_value"]


@pytest.fixture(scope="module")
def build_marketing(build_tables):
    """Builds the marketing tables for customers who pay 100 for ever. One model serves every call."""
    rows = [
        (month, channel) for month in MONTHS for channel, count in NEW_PER_MONTH.items() for _ in range(count)
    ]
    customers = pd.DataFrame(rows, columns=["start", "Lead source"]).reset_index(names="customer_id")
    revenue = customers.merge(pd.DataFrame({"month": MONTHS}), how="cross").query("month >= start")
    inputs = {
        "revenue": revenue[["customer_id", "month"]].assign(mrr=100),
        "firmographics": customers.drop(columns="start"),
    }
    warehouse = build_tables(
        inputs, ["acquisition_model"], assumed_churn=0, discount_rate=0, marketing_budget=900
    )

    def build_from_marketing(marketing):
        for table in ("raw_marketing", "stg_marketing", *TABLES):
            warehouse.execute_sql(f"drop table if exists {table}")
        stage_inputs(warehouse, inputs | {"marketing": marketing})
        build_missing_tables(warehouse, TABLES)
        return [warehouse.frame(f"from {table}") for table in TABLES]

    return build_from_marketing


def make_spend(frequency, date_column="date", start="2025-01-01", end="2025-12-31"):
    dates = pd.date_range(start, end, freq=frequency)
    periods_per_year = len(pd.date_range("2025-01-01", "2025-12-31", freq=frequency))
    return pd.concat(
        pd.DataFrame({date_column: dates, "channel": channel, "spend": spend / periods_per_year})
        for channel, spend in ANNUAL_SPEND.items()
    )


@pytest.mark.parametrize(
    "marketing",
    [
        make_spend("D", start="2024-03-20"),
        make_spend("MS", "month", start="2023-01-01"),
        make_spend("ME"),
        make_spend("QS"),
        make_spend("QE"),
    ],
    ids=["daily", "monthly", "month_end", "quarterly", "quarter_end"],
)
def test_spend_alone_gives_cac_and_payback(build_marketing, marketing):
    totals, roi, _ = build_marketing(marketing)
    (total,) = totals.itertuples()
    assert (total.first_month, total.last_month, total.new_customers) == (MONTHS[12], MONTHS[-1], 60)
    assert [total.cac, total.clv_to_cac] == pytest.approx([109_500 / 60, 6000 * 60 / 109_500], rel=0.01)
    assert total.payback_months == 19
    roi = roi.set_index("channel")
    assert roi["cac"].to_dict() == pytest.approx(
        {"paid_search": 36_500 / 48, "Events": 73_000 / 12}, abs=0.01
    )
    assert roi["average_spend"].to_dict() == pytest.approx({"paid_search": 100, "Events": 200}, rel=0.02)
    assert set(roi["advice"]) == {"unclear"}
    assert roi["reason"].str.contains("by day").all()


def test_partial_months_and_the_first_month_of_billing_are_left_out(build_marketing):
    totals, *_ = build_marketing(make_spend("D", start="2023-06-01", end="2024-05-10"))
    assert totals.iloc[0, :4].tolist() == [MONTHS[1], MONTHS[3], 90 * 300, 15]


def test_segments_that_match_no_customer_attribute_are_summed(build_marketing):
    marketing = make_spend("MS").assign(campaign=lambda rows: rows["channel"], channel="Radio")
    _, roi, _ = build_marketing(marketing)
    assert roi[["segment", "cac"]].to_numpy().tolist() == [["All marketing", 1825]]


def test_monthly_rows_with_purchases_are_not_read_as_days(build_marketing):
    _, roi, projected = build_marketing(make_spend("MS").assign(purchases=2))
    events = roi.set_index("channel").loc["Events"]
    assert [events.spend, events.cac] == pytest.approx([73_000 / 12 / 31, 73_000 / 24], abs=0.01)
    assert projected["projected_value"].to_numpy() == pytest.approx(2 * 6000, rel=0.01)


@pytest.mark.parametrize(("end", "is_stale"), [("2025-11-15", False), ("2025-06-30", True)])
def test_stale_data_gives_no_advice(build_marketing, end, is_stale):
    dates = pd.date_range(end=end, periods=300)
    spend = 100 * np.resize([0.4, 1.0, 1.6, 1.0], len(dates))
    _, roi, _ = build_marketing(pd.DataFrame({"date": dates, "spend": spend, "purchases": np.log(spend)}))
    (row,) = roi.itertuples()
    assert (row.advice, row.is_stale) == ("unclear" if is_stale else "increase", is_stale)
    assert np.isnan([row.marginal_roi, row.spend, row.budget_spend]).tolist() == [is_stale] * 3
    assert row.cac > 0
