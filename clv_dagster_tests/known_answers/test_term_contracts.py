"""A business of annual contracts at flat prices. No term is ever broken, and 80% of terms are renewed."""

import numpy as np
import pandas as pd
import pytest

from clv_dagster_tests.known_answers.businesses import (
    DISCOUNT_FACTORS,
    MONTHS_AHEAD,
    get_date,
    get_total_path,
    run_forecast,
)

RENEWAL_RATE = 0.8


def create_line(customer_id, start, mrr, *, term_months=12, signed=None, notice=None):
    """Twelve months of service. `start`, `signed` and `notice` are months after December 2025."""
    return {
        "customer_id": customer_id,
        "start_date": get_date(start),
        "end_date": get_date(start + 12) - pd.Timedelta(days=1),
        "mrr": mrr,
        "term_months": term_months,
        "signed_date": get_date(start if signed is None else signed),
        "notice_date": pd.NaT if notice is None else get_date(notice),
    }


@pytest.fixture(scope="module")
def lines():
    """Exactly one term in five of those that end in a month is not renewed, without notice."""
    rng, lines, due_by_month = np.random.default_rng(0), [], {}
    for month in range(-59, 1):
        due = due_by_month.pop(month, [])
        renewed = [due[index] for index in rng.permutation(len(due))[len(due) // 5 :]]
        new = [(f"c{month}_{index}", round(rng.lognormal(7, 0.3))) for index in range(25 - len(renewed))]
        due_by_month[month + 12] = renewed + new
        lines += [create_line(customer_id, month, mrr) for customer_id, mrr in renewed + new]
    lines += [
        create_line("notice", -8, 5000, notice=-1),
        create_line("renewed", -9, 1000),
        create_line("renewed", 3, 1200, signed=-1),
        *(
            create_line("ramp", 12 * year - 5, 1000 * (year + 1), term_months=36, signed=-5)
            for year in range(3)
        ),
        create_line("overlap", -9, 1000),
        create_line("overlap", 2, 1100, signed=0),
        create_line("gap", -9, 1000),
        create_line("gap", 5, 1100, signed=0),
        create_line("add_on", -9, 1000),
        create_line("add_on", 2, 100, signed=0),
        create_line("two_terms", -9, 1000),
        *(create_line("two_terms", 12 * year - 5, 20, term_months=36, signed=-5) for year in range(3)),
        create_line("backlog", 2, 700, signed=0),
    ]
    return pd.DataFrame(lines)


@pytest.fixture(scope="module")
def tables(lines):
    return run_forecast(lines, "customer_forecast", "revenue_forecast")


@pytest.fixture(scope="module")
def customers(tables):
    return tables[0]


@pytest.fixture(scope="module")
def signed_mrr(lines):
    """Customers by months ahead."""
    dates = np.array([get_date(month) for month in MONTHS_AHEAD], "datetime64[D]")
    is_in_force = (lines[["start_date"]].to_numpy() <= dates) & (dates <= lines[["end_date"]].to_numpy())
    return pd.DataFrame(is_in_force * lines[["mrr"]].to_numpy()).groupby(lines["customer_id"]).sum()


@pytest.fixture(scope="module")
def expected_mrr(signed_mrr, customers):
    """Signed MRR, then the last of it times RENEWAL_RATE at each renewal, for the unplanted customers."""
    ordinary = customers[customers.index.str.startswith("c")]
    signed_months = np.count_nonzero(signed_mrr.loc[ordinary.index], axis=1)
    renewal_count = np.ceil((MONTHS_AHEAD - signed_months[:, None]) / 12)
    return pd.DataFrame(ordinary[["mrr"]].to_numpy() * RENEWAL_RATE**renewal_count, ordinary.index)


def get_customer_path(tables, customer_id, column):
    return tables[1].query("customer_id == @customer_id").sort_values("month")[column].to_numpy()


def test_value_is_signed_revenue_followed_by_the_renewal_rate(customers, expected_mrr):
    actual, expected = customers.loc[expected_mrr.index], expected_mrr @ DISCOUNT_FACTORS
    assert actual["clv"].sum() == pytest.approx(expected.sum(), rel=0.05)
    assert (actual["clv"] / expected - 1).abs().mean() < 0.07
    assert actual["churn_probability"].mean() == pytest.approx(1 - RENEWAL_RATE, abs=0.03)
    assert (actual["contract_status"] == "in_term").all()


def test_next_years_revenue_matches_its_closed_form(tables, expected_mrr, signed_mrr):
    expected = expected_mrr.iloc[:, :12].sum(axis=None)
    expected += signed_mrr.loc[["notice", "renewed", "ramp", "overlap", "gap"]].iloc[:, :12].sum(axis=None)
    expected += 2 * 1000 * (2 + 10 * RENEWAL_RATE)  # add_on and two_terms
    assert get_total_path(tables[2])["expected_mrr"][:12].sum() == pytest.approx(expected, rel=0.02)


def test_account_with_notice_is_worth_its_remaining_months(customers):
    account, expected = customers.loc["notice"], 5000 * DISCOUNT_FACTORS[:3].sum()
    assert account["contract_status"] == "notice_given"
    assert account[["clv", "clv_p05", "clv_p95"]].tolist() == pytest.approx([expected] * 3, rel=0.03)
    assert account["churn_probability"] > 0.97


def test_signed_ramp_is_committed(tables, customers, signed_mrr):
    signed = signed_mrr.loc["ramp"].to_numpy()
    assert get_customer_path(tables, "ramp", "committed_mrr") == pytest.approx(signed[:24], rel=0.02)
    assert get_customer_path(tables, "ramp", "expected_mrr") == pytest.approx(signed[:24], rel=0.05)
    assert customers.loc["ramp", "committed_value"] == pytest.approx(signed @ DISCOUNT_FACTORS, rel=0.02)


def test_early_renewal_is_committed_at_its_new_price(tables, customers):
    expected = [1000] * 2 + [1200] * 12 + [0] * 10
    assert get_customer_path(tables, "renewed", "committed_mrr") == pytest.approx(expected, rel=0.02)
    assert customers.loc["renewed", "contract_status"] == "renewed"
    assert customers.loc["renewed", "churn_probability"] < 0.02


@pytest.mark.parametrize("customer_id", ["overlap", "gap"])
def test_renewal_that_starts_early_or_late_replaces_its_predecessor(tables, signed_mrr, customer_id):
    expected = signed_mrr.loc[customer_id].to_numpy()[:13]
    assert get_customer_path(tables, customer_id, "expected_mrr")[:13] == pytest.approx(expected, rel=0.02)


def test_small_add_on_near_a_renewal_replaces_nothing(tables):
    assert get_customer_path(tables, "add_on", "expected_mrr")[11] > 800


def test_small_long_contract_does_not_secure_a_large_annual_one(customers):
    account = customers.loc["two_terms"]
    expected = 1000 * RENEWAL_RATE ** np.ceil((MONTHS_AHEAD - 2) / 12) @ DISCOUNT_FACTORS
    assert account["clv"] == pytest.approx(expected, rel=0.2)
    assert account["committed_value"] <= account["clv_p05"] < 0.25 * account["clv"]


def test_signed_customer_who_has_not_started_is_backlog(tables, customers):
    assert "backlog" not in customers.index
    assert get_total_path(tables[2])["backlog_mrr"][:13].tolist() == pytest.approx([0] + [700] * 12, rel=0.02)


def test_lower_quantile_is_at_least_signed_revenue(customers, signed_mrr):
    signed_value = signed_mrr.loc[customers.index] @ DISCOUNT_FACTORS
    assert (customers["clv_p05"] >= 0.999 * signed_value).all()


def test_higher_discount_rate_raises_no_value_or_quantile(lines, customers):
    (discounted,) = run_forecast(lines, discount_rate=0.11)
    columns = customers.filter(regex="^clv|committed_value").columns
    assert (discounted[columns] <= customers[columns] + 0.01).all(axis=None)
    assert (discounted["clv"] < customers["clv"]).all()
    pd.testing.assert_series_equal(discounted["churn_probability"], customers["churn_probability"])
