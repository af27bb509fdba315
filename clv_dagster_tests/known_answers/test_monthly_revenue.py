"""Businesses that export bare monthly MRR."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

from clv_dagster.errors import UserError
from clv_dagster_tests.known_answers.businesses import (
    DISCOUNT_FACTORS,
    MONTHS_AHEAD,
    compute_multiple,
    get_multiple,
    get_total_path,
    run_forecast,
    simulate_mrr,
    to_revenue_table,
)


@pytest.mark.parametrize("month_count", [12, 6])
def test_high_churn_is_extrapolated_from_short_history(month_count):
    mrr = simulate_mrr(300, [0.08] * (month_count - 1))
    customers, portfolio = run_forecast(to_revenue_table(mrr), "portfolio")
    expected = compute_multiple(0.08)  # 10.4
    assert get_multiple(customers) == pytest.approx(expected, rel=0.15)
    assert portfolio["clv_p05"].item() < expected * mrr[:, -1].sum() < portfolio["clv_p95"].item()


def test_one_price_step_is_not_a_trend():
    mrr = simulate_mrr(300, [0.02] * 47)
    mrr[:, -20:] *= 2
    (customers,) = run_forecast(to_revenue_table(mrr))
    assert get_multiple(customers) == pytest.approx(compute_multiple(0.02), rel=0.1)  # 28.6


def test_annual_price_increase_is_a_trend():
    mrr = simulate_mrr(300, [0.02] * 59) * 1.1 ** (np.arange(60) // 12)
    (customers,) = run_forecast(to_revenue_table(mrr.round(2)))
    expected = compute_multiple(0.02, price_index=1.1 ** np.ceil(MONTHS_AHEAD / 12))  # 36.4
    assert get_multiple(customers) == pytest.approx(expected, rel=0.1)


def test_january_renewals_lose_revenue_in_january_only():
    mrr = simulate_mrr(300, 0.16 * (np.arange(1, 48) % 12 == 0))
    customers, revenue_forecast = run_forecast(to_revenue_table(mrr), "revenue_forecast")
    retention = get_total_path(revenue_forecast)["expected_mrr"].to_numpy() / mrr[:, -1].sum()
    expected = 0.84 ** np.ceil(MONTHS_AHEAD / 12)
    assert retention[:24] == pytest.approx(expected[:24], abs=0.04)
    assert retention[11] == pytest.approx(retention[0], abs=0.02)
    assert get_multiple(customers) == pytest.approx(expected @ DISCOUNT_FACTORS, rel=0.1)


def test_id_migration_is_not_churn_or_is_rejected():
    mrr = simulate_mrr(300, [0.01] * 47)
    is_migrated = np.arange(48) >= 28
    with suppress(UserError):
        (customers,) = run_forecast(to_revenue_table(np.vstack([mrr * ~is_migrated, mrr * is_migrated])))
        assert get_multiple(customers) == pytest.approx(compute_multiple(0.01), rel=0.1)  # 36.4
        assert customers["churn_probability"].mean() == pytest.approx(1 - 0.99**12, abs=0.04)


def test_export_with_only_recent_churn_is_corrected_or_rejected():
    mrr = simulate_mrr(400, [0.03] * 35)
    with suppress(UserError):
        (customers,) = run_forecast(to_revenue_table(mrr[mrr[:, -4:].any(axis=1)]))
        # The hazard rests on 36 events.
        assert get_multiple(customers) == pytest.approx(compute_multiple(0.03), rel=0.2)  # 23.0


def test_single_flat_customer_is_valued_at_assumed_churn():
    (customers,) = run_forecast(to_revenue_table(np.full((1, 24), 100.0)), assumed_churn=0.15)
    assert get_multiple(customers) == pytest.approx(compute_multiple(1 - 0.85 ** (1 / 12)), rel=0.05)


def test_parent_intervals_cover_families_that_churn_together():
    mrr = simulate_mrr(60, [0.02] * 35).repeat(10, axis=0)
    mrr *= np.random.default_rng(1).uniform(0.5, 1.5, (len(mrr), 1))
    firmographics = pd.DataFrame(
        {
            "customer_id": [f"c{row}" for row in range(len(mrr))],
            "parent_id": [f"c{row - row % 10}" if row % 10 else None for row in range(len(mrr))],
        }
    )
    _, parents = run_forecast(to_revenue_table(mrr.round(2)), "parent_clv", firmographics=firmographics)
    # A family pays for 0 to 60 more months, with a geometric distribution that is censored at 60.
    probabilities = -np.diff(0.98 ** np.arange(61), append=0)
    values = np.outer(parents["mrr"], np.r_[0, DISCOUNT_FACTORS.cumsum()])
    lower, upper = parents[["clv_p05"]].to_numpy(), parents[["clv_p95"]].to_numpy()
    is_covered = (values >= 0.999 * lower) & (values <= 1.001 * upper)
    assert len(parents) == 60
    # The point mass at 60 months lets exact quantiles cover 96%.
    assert 0.85 < (is_covered @ probabilities).mean() < 0.99
