"""Businesses that export open-ended subscriptions or monthly invoices."""

import numpy as np
import pandas as pd
import pytest

from clv_dagster_tests.known_answers.businesses import (
    compute_multiple,
    get_date,
    get_multiple,
    get_total_path,
    run_forecast,
    simulate_mrr,
    to_revenue_table,
)

PERIOD_COLUMNS = ["customer_id", "start_date", "end_date", "mrr"]


def test_expanding_business_without_churn_does_not_shrink_next_month():
    rng = np.random.default_rng(0)
    lines = [
        (f"c{index}", get_date(month), pd.NaT, 100.0)
        for index, first_month in enumerate(rng.integers(-35, 1, 200))
        for month in range(first_month, 1)
        if month == first_month or rng.random() < 0.5
    ]
    customers, revenue_forecast = run_forecast(
        pd.DataFrame(lines, columns=PERIOD_COLUMNS), "revenue_forecast"
    )
    current_mrr, expected_increase = customers["mrr"].sum(), 200 * 0.5 * 100
    next_mrr = get_total_path(revenue_forecast)["expected_mrr"][0]
    assert current_mrr <= next_mrr <= current_mrr + 2 * expected_increase


def test_scheduled_end_among_open_ended_subscriptions_is_churn():
    periods = to_revenue_table(simulate_mrr(200, [0.02] * 35)).groupby("customer_id", as_index=False)
    periods = periods.agg(start_date=("month", "min"), end_date=("month", "max"), mrr=("mrr", "max"))
    periods["end_date"] = periods["end_date"].where(periods["end_date"] < get_date(0)) + pd.offsets.MonthEnd()
    pair = [("ending", get_date(-20), get_date(1, day=15), 1000.0), ("open", get_date(-20), pd.NaT, 1000.0)]
    (customers,) = run_forecast(pd.concat([periods, pd.DataFrame(pair, columns=PERIOD_COLUMNS)]))
    assert customers.loc["ending", "clv"] < 500
    assert customers.loc["ending", "churn_probability"] > 0.95
    assert customers.loc["open", "clv"] == pytest.approx(1000 * compute_multiple(0.02), rel=0.25)


def test_usage_charges_count_in_value_and_not_in_mrr():
    mrr = simulate_mrr(200, [0.02] * 35)
    fees = to_revenue_table(mrr).rename(columns={"month": "period_start", "mrr": "amount"})
    fees = fees.assign(period_end=fees["period_start"] + pd.offsets.MonthEnd(), line_type="subscription")
    usage_ratio = np.random.default_rng(1).gamma(9, 0.5 / 9, len(fees))  # mean 0.5
    charges = fees.assign(amount=(fees["amount"] * usage_ratio).round(2), line_type="usage")
    customers, revenue_forecast = run_forecast(pd.concat([fees, charges]), "revenue_forecast")
    current_mrr, next_month = mrr[:, -1].sum(), get_total_path(revenue_forecast).iloc[0]
    assert customers["mrr"].sum() == pytest.approx(current_mrr)
    assert get_multiple(customers) == pytest.approx(1.5 * compute_multiple(0.02), rel=0.1)
    assert next_month["expected_mrr"] == pytest.approx(0.98 * current_mrr, rel=0.03)
    assert next_month["expected_usage_revenue"] == pytest.approx(0.49 * current_mrr, rel=0.1)
