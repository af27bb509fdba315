"""The value of a new customer and marketing advice, from input files to the published tables."""

import numpy as np
import pandas as pd
import pytest

from clv_dagster.pipeline.direct import build
from clv_dagster.sample import Company
from clv_dagster.warehouse.data_tests import get_data_tests, run_data_test

MONTHS, HORIZON, CROSS_SELL_MONTH = 48, 36, 12
CHURN = {"Direct": 0.01, "Reseller": 0.05}


def simulate_growing_company(customers):
    """Intake grows so fast that four in five customers have been seen for under half the horizon.

    Everyone lands on Core at 100. After a year, half of those still there add Extra at 200.
    """
    rng = np.random.default_rng(0)
    channel = rng.choice(list(CHURN), customers)
    tenure = np.arange(MONTHS) - (MONTHS - rng.geometric(0.085, (customers, 1)))
    pays = (tenure >= 0) & (tenure < rng.geometric(pd.Series(channel).map(CHURN))[:, None])
    adds = pays & (tenure >= CROSS_SELL_MONTH) & (rng.random((customers, 1)) < 0.5)
    months = pd.date_range(end="2025-12-01", periods=MONTHS, freq="MS")
    revenue = pd.concat(
        pd.DataFrame(
            {"customer_id": customer_index, "month": months[month_index], "product": product, "mrr": mrr}
        )
        for product, mrr, (customer_index, month_index) in [
            ("Core", 100, pays.nonzero()),
            ("Extra", 200, adds.nonzero()),
        ]
    )
    return revenue, pd.DataFrame({"customer_id": range(customers), "channel": channel})


def compute_true_value(churn):
    tenure = np.arange(HORIZON)
    return ((100 + 100 * (tenure >= CROSS_SELL_MONTH)) * (1 - churn) ** tenure) @ 1.1 ** (-(tenure + 1) / 12)


def test_known_acquisition_clv_is_recovered_from_censored_cohorts(build_from_mrr):
    revenue, firmographics = simulate_growing_company(3000)
    marketing = pd.DataFrame({"channel": ["reseller", "Radio"], "spend": 1, "signups": 10, "purchases": 2})
    tables = {
        "revenue": revenue,
        "firmographics": firmographics,
        "marketing": marketing.assign(date="2025-12-01"),
    }
    warehouse = build_from_mrr(
        np.ones((1, 1)), ["acquisition_clv", "marketing_roi"], tables=tables, horizon=HORIZON
    )

    actual = warehouse.frame("from acquisition_clv").set_index("segment")
    truth = {channel: compute_true_value(churn) for channel, churn in CHURN.items()}
    truth["all"] = truth["Core"] = np.mean(list(truth.values()))
    assert revenue.groupby("customer_id")["mrr"].sum().mean() < 0.5 * truth["all"]
    for segment, value in truth.items():
        row = actual.loc[segment]
        assert row.acquisition_clv == pytest.approx(value, rel=0.08)
        assert 0.7 * value < row.mean_p05 < value < row.mean_p95 < 1.4 * value
    # One reseller's customer in twenty pays only once, and one direct customer in three adds Extra and stays.
    discounts = 1.1 ** (-np.arange(1, HORIZON + 1) / 12)
    best = 100 * discounts.sum() + 200 * discounts[CROSS_SELL_MONTH:].sum()
    assert actual.loc["Reseller", "customer_p05"] < 300
    assert best <= actual.loc["Direct", "customer_p95"] < 1.5 * best

    assert warehouse.fetch_rows(
        "select segment, clv_basis, acquisition_clv from marketing_roi order by 1"
    ) == [
        ("Radio", "overall (no customer attribute matches)", actual.loc["all", "acquisition_clv"]),
        ("reseller", "channel", actual.loc["Reseller", "acquisition_clv"]),
    ]


def test_sample_company_clv_and_curves_are_recovered(tmp_path):
    company = Company(customers=3000, months=60)
    company.write(tmp_path, "parquet")
    (tmp_path / "usage.parquet").unlink()
    with build(tmp_path, ["acquisition_clv", "marketing_roi"]) as warehouse:
        values = warehouse.frame("from acquisition_clv").set_index("segment")
        roi = warehouse.frame("from marketing_roi").set_index("channel")

    # Each seed draws one macroeconomic path, so the truth is a mean over many.
    new_customers = pd.concat(Company(seed=seed).new_customers(1500) for seed in range(30))
    truth = new_customers.groupby("channel")["clv"].mean()
    slope = company.marketing_response.set_index("channel")["slope"]
    overall = values.loc["all"]
    assert overall.mean_p05 < new_customers["clv"].mean() < overall.mean_p95 < 2 * overall.mean_p05
    assert 0.87 < new_customers["clv"].between(overall.customer_p05, overall.customer_p95).mean() < 0.93
    assert (roi["a"] / roi["acquisition_clv"]).to_dict() == pytest.approx(slope.to_dict(), rel=0.2)
    for channel, row in roi.iterrows():
        assert values.loc[channel, "mean_p05"] < truth[channel] < values.loc[channel, "mean_p95"]
        true_roi = slope[channel] * truth[channel] * np.log1p(1 / row.spend)
        assert row.marginal_roi_low < true_roi < row.marginal_roi_high
    assert list(roi.loc[["Paid search", "Paid social"], "advice"]) == ["increase", "decrease"]


@pytest.mark.parametrize("joins", [True, False])
def test_missing_marketing_or_new_customers_gives_a_note(build_from_mrr, simulate_mrr, joins):
    mrr = simulate_mrr(60, 6, churn=0.05)
    warehouse = build_from_mrr(mrr if joins else mrr[mrr[:, 0] > 0], ["model_notes"])
    notes = " ".join(note for (note,) in warehouse.fetch_rows("select note from model_notes"))
    assert "A marketing table (date, spend) would add CAC" in notes
    assert warehouse.fetch_rows("from marketing_roi") == warehouse.fetch_rows("from projected_value") == []
    assert bool(warehouse.fetch_rows("from acquisition_clv")) == joins
    assert ("acquisition_clv is empty" in notes) != joins


@pytest.mark.parametrize(("purchases", "warns"), [(40, False), (80, True)])
def test_purchases_exceeding_new_customers_give_a_warning(build_from_mrr, purchases, warns):
    joined_in_november = np.vstack([np.tile([0, 1, 1], (40, 1)), np.ones((100, 3))])
    dates = ["2025-10-31", "2025-11-15", "2026-01-01"]
    marketing = pd.DataFrame({"date": dates, "spend": 1, "signups": 900, "purchases": [900, purchases, 900]})
    warehouse = build_from_mrr(joined_in_november, ["customers"], tables={"marketing": marketing})
    (check,) = get_data_tests("projected_value")
    assert ("purchases 80.0, new_customers 40" in str(run_data_test(warehouse, check))) == warns
    assert bool(run_data_test(warehouse, check)) == warns
