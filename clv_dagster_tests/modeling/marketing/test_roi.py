import numpy as np
import pandas as pd
import pytest

from clv_dagster.errors import UserError
from clv_dagster.modeling.marketing.acquisition import CohortCalibration, NewCustomers
from clv_dagster.modeling.marketing.roi import estimate_roi
from clv_dagster.modeling.marketing.value import project_value
from clv_dagster.sample import Company

UNIFORM_SHARES = np.full(60, 1 / 60)


def make_new_customers(clv, weight=1.0, **attributes):
    """New customers whose forecasts equal their outcomes."""
    table = pd.DataFrame({"clv": clv, "weight": weight} | attributes)
    clv, weight = table[["clv", "weight"]].to_numpy(float).T
    groups = {name: table.groupby(name).indices for name in attributes}
    return NewCustomers(
        groups=groups,
        recent_weight=weight,
        first_mrr=clv / 60,
        clv=clv,
        outcomes=clv[:, None],
        calibration=CohortCalibration(clv, clv, clv),
        monthly_shares=UNIFORM_SHARES,
        extrapolation_error=0.0,
        fitted_months=60,
    )


ACQUIRED = make_new_customers([1000] * 50)


def make_marketing_days(a, c=0.0, spend=1000.0, days=364, **segment):
    """Days worth exactly a * ln(spend) + c, at 100 a signup. Any 28 days spend `spend` on average."""
    daily = spend * np.resize([0.4, 1.0, 1.6, 1.0], days)
    signups = (a * np.log(daily) + c) / 100
    dates = pd.date_range(end="2025-12-31", periods=days)
    return pd.DataFrame(
        {"date": dates, "spend": daily, "signups": signups, "purchases": signups / 10} | segment
    )


def compute_roi(*parts, acquired=ACQUIRED, **settings):
    return estimate_roi(project_value(pd.concat(parts), acquired), UNIFORM_SHARES, **settings).set_index(
        "segment"
    )


def make_single_day(**columns):
    return pd.DataFrame(
        {"date": pd.Timestamp("2025-01-01"), "spend": 1, "signups": 10, "purchases": 1} | columns
    )


def test_the_purchase_rate_is_pooled_over_days_and_repeated_rows_are_summed():
    dates = pd.to_datetime(["2025-01-01", "2025-01-02", "2025-01-02"])
    projected = project_value(
        make_single_day(date=dates, signups=[10, 20, 10], purchases=[0, 4, 0]), ACQUIRED
    )
    assert list(projected["projected_value"]) == pytest.approx([1000, 3000])
    assert set(projected["segment"]) == {"All marketing"}


def test_small_segment_purchase_rate_shrinks_to_overall_rate():
    marketing = make_single_day(
        channel=["a", "b", "thin"], signups=[10_000, 10_000, 2], purchases=[500, 1500, 2]
    )
    acquired = make_new_customers([100] * 999 + [1100], channel=["a"] * 999 + ["thin"])
    a, b, small = project_value(marketing, acquired).itertuples()
    assert [a.purchase_rate, b.purchase_rate] == pytest.approx([0.05, 0.15], rel=0.01)
    assert 0.1 < small.purchase_rate < 0.15
    assert [a.acquisition_clv, small.acquisition_clv] == [100, 101]
    assert small.clv_basis == "overall (too few recent customers match)"
    assert small.relative_error > 4 * a.relative_error


def test_segments_match_customers_by_normalized_name_and_value():
    customers = [("Paid search", "EMEA", 100, 3), ("Paid search", "APAC", 500, 1), ("Events", None, 800, 1)]
    acquired = make_new_customers(
        **pd.DataFrame(customers * 5, columns=["channel", "region", "clv", "weight"])
    )
    segments = [("paid_search", " emea", "x"), ("PAID SEARCH", "Global", "x"), ("Radio", None, "x")]
    marketing = make_single_day(**pd.DataFrame(segments, columns=["Sales Channel", "Region", "campaign"]))
    projected = project_value(marketing, acquired).set_index("segment")
    assert {name: (row.clv_basis, round(row.acquisition_clv, -1)) for name, row in projected.iterrows()} == {
        "paid_search /  emea / x": ("Sales Channel, Region", 100),
        "PAID SEARCH / Global / x": ("Sales Channel", 200),
        "Radio / (blank) / x": ("overall (no customer attribute matches)", 320),
    }


def test_exact_curve_gives_closed_form_results():
    marketing = make_marketing_days(a=5000, c=-20_000)
    row = compute_roi(marketing).iloc[0]
    assert [row.a, row.c, row.spend] == pytest.approx([5000, -20_000, 1000])
    assert row.marginal_roi == pytest.approx(4.9975, abs=5e-5)
    assert row.marginal_roi_low < row.marginal_roi < row.marginal_roi_high
    assert (row.advice, pd.isna(row.reason)) == ("increase", True)
    assert 5000 * np.log((row.break_even_spend + 1) / row.break_even_spend) == pytest.approx(1)
    assert row.flip_margin == pytest.approx(1 / 4.9975, rel=1e-4)
    cac = marketing["spend"].sum() / marketing["purchases"].sum()
    assert [row.cac, row.clv_to_cac, row.payback_months] == pytest.approx(
        [cac, 1000 / cac, np.ceil(cac * 0.06)]
    )


def test_payback_is_null_when_cac_exceeds_clv():
    row = compute_roi(make_marketing_days(a=100)).iloc[0]
    assert (row.advice, row.clv_to_cac < 1, np.isnan(row.payback_months)) == ("decrease", True, True)


def test_zero_spend_days_and_days_outside_the_window_are_ignored():
    marketing = make_marketing_days(a=5000, days=1000)
    marketing.loc[::9, "spend"] = 0
    marketing.loc[:250, "spend"] **= 2
    assert compute_roi(marketing).iloc[0].a == pytest.approx(5000)


def test_skewed_customer_values_widen_the_interval():
    skewed = make_new_customers([100] * 9 + [9100])
    assert compute_roi(make_marketing_days(a=2000)).iloc[0].advice == "increase"
    assert compute_roi(make_marketing_days(a=2000), acquired=skewed).iloc[0].advice == "unclear"


def test_interval_covers_lognormal_mean_in_small_samples():
    groups = [make_new_customers(clv) for clv in np.random.default_rng(0).lognormal(0, 1.5, (400, 30))]
    means, errors = np.transpose([group.estimate_clv(group.all_rows) for group in groups])
    assert np.mean(np.abs(np.log(means) - 1.5**2 / 2) < 1.96 * errors) > 0.9


def test_insufficient_data_gives_unclear_advice_with_a_reason():
    table = compute_roi(
        make_marketing_days(5000, channel="flat").assign(spend=1000),
        make_marketing_days(5000, days=10, channel="scarce"),
        make_marketing_days(5000, channel="stopped").iloc[:-40],
        make_marketing_days(5000, channel="free").assign(spend=0),
        make_marketing_days(0, channel="untracked"),
        make_marketing_days(1000, channel="on target"),
    )
    assert set(table["advice"]) == {"unclear"}
    for segment, words in {
        "flat": "hardly varies",
        "scarce": "Only 10 days",
        "stopped": "No spend in the last 28 days",
        "free": "No spend in the last 28 days",
        "untracked": "No signups",
        "on target": "includes the target",
    }.items():
        assert words in table.loc[segment, "reason"]


def test_without_new_customers_nothing_is_valued():
    row = compute_roi(make_marketing_days(5000), acquired=None, budget=1000).iloc[0]
    assert (row.advice, np.isnan(row.acquisition_clv), row.budget_spend) == ("unclear", True, 1000)


def test_target_resolves_by_name_then_by_highest_value():
    parts = [
        make_marketing_days(3000, channel=channel, region=region)
        for channel in ("Ads", "Fair")
        for region in "NSW"
    ]
    table = compute_roi(*parts, target=1.5, targets={"ads": 2, "N": 5, "ads/s": 0.5})
    assert list(table["target"]) == [5, 0.5, 2, 5, 1.5, 1.5]
    assert list(table["advice"] == "decrease") == [True, False, False, True, False, False]
    with pytest.raises(UserError, match=r"roi_targets names 'Adz'.*Ads / N"):
        compute_roi(*parts, targets={"Adz": 2})


def test_the_best_split_is_proportional_to_slope_over_target():
    parts = make_marketing_days(2000, channel="x"), make_marketing_days(3000, channel="y")
    table = compute_roi(*parts, budget=2000)
    assert list(table["budget_spend"]) == pytest.approx([800, 1200])
    assert table["budget_gain"].sum() == pytest.approx(2000 * np.log(0.8) + 3000 * np.log(1.2))
    assert table["budget_note"].isna().all()
    assert list(compute_roi(*parts, budget=2400, targets={"y": 1.5})["budget_spend"]) == pytest.approx(
        [1200, 1200]
    )
    assert compute_roi(*parts)["budget_spend"].isna().all()


def test_split_is_bounded_by_observed_spend_and_fixes_segments_without_a_curve():
    parts = [
        make_marketing_days(a, c=9000, channel=name) for name, a in {"a": 9000, "b": 2000, "c": -100}.items()
    ]
    table = compute_roi(*parts, make_marketing_days(5000, channel="d").assign(spend=300), budget=3200)
    assert list(table["budget_spend"]) == pytest.approx([1600, 900, 400, 300])
    assert list(table["budget_note"].fillna("").str[:10]) == ["At the top", "", "At the bot", "Held at cu"]


@pytest.mark.parametrize(("budget", "spent"), [(10, 800), (50_000, 3200)])
def test_a_budget_far_from_observed_spend_is_not_extrapolated(budget, spent):
    table = compute_roi(
        make_marketing_days(2000, channel="x"), make_marketing_days(3000, channel="y"), budget=budget
    )
    assert table["budget_spend"].sum() == pytest.approx(spent)
    assert table["budget_note"].str.contains(f"from 800 to 3,200 a day, so this splits {spent:,}").all()


def test_a_segment_that_runs_on_some_days_takes_that_share_of_the_budget():
    half = make_marketing_days(2000, channel="y").iloc[lambda days: days.index % 8 < 4].iloc[:-4]
    table = compute_roi(make_marketing_days(2000, channel="x"), half, budget=1200)
    assert list(table["average_spend"]) == pytest.approx([1000, 1000 * 12 / 28])
    assert list(table["budget_spend"]) == pytest.approx([840, 360])


def test_segment_columns_that_collide_with_declared_columns_are_prefixed():
    marketing = make_marketing_days(5000, segment="SMB", Target="Owners", marketing_segment="x").assign(a="y")
    acquired = make_new_customers([1000] * 50, segment="smb")
    table = estimate_roi(project_value(marketing, acquired), UNIFORM_SHARES)
    assert table.iloc[0, :5].to_dict() == {
        "marketing_marketing_segment": "SMB",
        "marketing_Target": "Owners",
        "marketing_segment": "x",
        "marketing_a": "y",
        "segment": "SMB / Owners / x / y",
    }
    assert (table["a"][0], table["clv_basis"][0]) == (pytest.approx(5000), "segment")


def test_no_marketing_gives_empty_tables_with_the_same_columns():
    marketing = make_marketing_days(5000, channel="x")
    full, empty = project_value(marketing, ACQUIRED), project_value(marketing.iloc[:0], ACQUIRED)
    assert empty.empty and list(empty) == list(full)
    table = estimate_roi(empty, UNIFORM_SHARES, targets={"x": 2}, budget=5)
    assert table.empty and list(table) == list(estimate_roi(full, UNIFORM_SHARES, budget=5))


def test_row_order_does_not_matter():
    marketing = pd.concat([make_marketing_days(2000, channel="x"), make_marketing_days(3000, channel=None)])
    pd.testing.assert_frame_equal(
        compute_roi(marketing), compute_roi(marketing.sample(frac=1, random_state=0))
    )


def test_sample_company_response_is_recovered():
    company = Company(customers=20_000, months=24)
    acquired = company.new_customers(10_000)
    table = compute_roi(
        company.tables()["marketing"], acquired=make_new_customers(**acquired[["clv", "channel"]])
    )
    true_a = (
        company.marketing_response.set_index("channel")["slope"] * acquired.groupby("channel")["clv"].mean()
    )
    assert table["a"].to_dict() == pytest.approx(true_a.to_dict(), rel=0.15)
    assert list(table.loc[["Paid search", "Paid social"], "advice"]) == ["increase", "decrease"]
