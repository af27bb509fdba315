"""Cross-sell probabilities against planted effects."""

import numpy as np
import pandas as pd
import pytest

from clv_dagster.schemas import PUBLISHED

CUSTOMER_COUNT = 1500
MULTIPLE = 40  # clv / mrr in the stubbed forecast
COMPLIANCE_RATES = {"Health": 0.25, "Retail": 0.03, "Media": 0.03}
SUPPORT_RATE = 0.08


def simulate_inputs(month_count, compliance_rates=COMPLIANCE_RATES, has_new_customers=True):
    """Industry drives Compliance, which costs half of Core. Support, at a flat 30, is added at random."""
    rng = np.random.default_rng(0)
    months = pd.date_range(end="2025-12-01", periods=month_count, freq="MS")
    customers = pd.DataFrame(
        {
            "customer_id": [f"c{index:04d}" for index in range(CUSTOMER_COUNT)],
            "industry": rng.choice(list(COMPLIANCE_RATES), CUSTOMER_COUNT),
            "region": rng.choice(list("NESW"), CUSTOMER_COUNT),
        }
    )
    size = rng.lognormal(5, 0.7, CUSTOMER_COUNT).round()
    start = rng.integers(-month_count, month_count, CUSTOMER_COUNT).clip(0) * has_new_customers

    def draw_start(annual_rate):
        return start + rng.geometric(1 - (1 - annual_rate) ** (1 / 12), CUSTOMER_COUNT)

    products = {
        "Core": (start, size),
        "Compliance": (draw_start(customers["industry"].map(compliance_rates)), size / 2),
        "Support": (draw_start(SUPPORT_RATE), np.full(CUSTOMER_COUNT, 30.0)),
    }
    revenue = pd.concat(
        pd.DataFrame(
            {
                "customer_id": customers["customer_id"].array[rows],
                "product": name,
                "month": months[columns],
                "mrr": mrr[rows],
            }
        )
        for name, (first_month, mrr) in products.items()
        for rows, columns in [np.nonzero(np.arange(month_count) >= first_month[:, None])]
    )
    return revenue, customers


@pytest.fixture(scope="module")
def build_cross_sell(build_tables):
    def build_from_revenue(revenue, customers):
        mrr = revenue[revenue["month"] == "2025-12-01"].groupby("customer_id", as_index=False)["mrr"].sum()
        stubs = {
            "customer_clv": mrr.assign(name="", clv=MULTIPLE * mrr["mrr"], horizon_months=60),
            "feature_screen": pd.DataFrame(),
        }
        inputs = {"revenue": revenue, "firmographics": customers}
        warehouse = build_tables(inputs, ["cross_sell", "cross_sell_backtest"], stubs)
        for table in ("cross_sell", "cross_sell_backtest"):
            declared = [(name, column.type.upper()) for name, column in PUBLISHED[table].items()]
            assert list(warehouse.get_columns(table).items()) == declared
        offers = warehouse.frame("from cross_sell").merge(customers)
        return offers, warehouse.frame("from cross_sell_backtest").set_index("product")

    return build_from_revenue


@pytest.mark.parametrize("month_count", [40, 16])
def test_planted_effect_is_recovered_and_random_product_keeps_its_base_rate(build_cross_sell, month_count):
    revenue, customers = simulate_inputs(month_count)
    offers, backtest = build_cross_sell(revenue, customers)
    current = revenue[revenue["month"] == "2025-12-01"]
    assert offers.merge(current, on=["customer_id", "product"]).empty

    compliance = offers.query("product == 'Compliance'")
    assert compliance.groupby("industry")["probability"].mean().to_dict() == pytest.approx(
        COMPLIANCE_RATES, abs=0.05
    )
    assert backtest.loc["Compliance", "skill_p05"] > 0
    assert backtest.loc["Compliance", "auc"] > 0.7

    support = offers.query("product == 'Support'")
    assert backtest.loc["Support", "model_weight"] == 0
    assert support["probability"].unique() == pytest.approx([SUPPORT_RATE], abs=0.02)
    assert support["mrr_if_added"].mean() == pytest.approx(30, rel=0.1)
    expected = offers["probability"] * offers["mrr_if_added"] * MULTIPLE * 54 / 60
    assert offers["expected_value"].to_numpy() == pytest.approx(expected, rel=0.01)


def test_column_that_describes_todays_holdings_is_excluded(build_cross_sell):
    revenue, customers = simulate_inputs(30)
    holders = revenue.query("product == 'Support'")["customer_id"]
    customers["plan"] = np.where(customers["customer_id"].isin(holders), "Supported", "Basic")
    offers, backtest = build_cross_sell(revenue, customers)
    assert backtest.loc["Support", "auc"] < 0.6
    assert offers.query("product == 'Support'")["probability"].mean() == pytest.approx(SUPPORT_RATE, abs=0.02)


def test_strong_effect_that_depletes_its_segment_is_not_taken_for_leakage(build_cross_sell):
    rates = {"Health": 0.6, "Retail": 0.005, "Media": 0.005}
    offers, _ = build_cross_sell(*simulate_inputs(42, rates, has_new_customers=False))
    probabilities = offers.query("product == 'Compliance'").groupby("industry")["probability"].mean()
    assert probabilities.to_dict() == pytest.approx(rates, abs=0.12)


def test_single_product_gives_empty_tables(build_cross_sell):
    revenue, customers = simulate_inputs(4)
    offers, backtest = build_cross_sell(revenue.query("product == 'Core'"), customers)
    assert offers.empty
    assert backtest.empty
