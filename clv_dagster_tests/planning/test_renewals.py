"""The renewal worklist and the reasons, for annual contracts with a planted warning sign."""

import numpy as np
import pandas as pd
import pytest

CUSTOMER_COUNT = 1000
MONTHS = pd.date_range("2022-01-01", "2025-12-01", freq="MS")
RENEWAL_RATES = {False: 0.93, True: 0.5}  # by whether logins fell during the term
NAMED_CONTRACTS = pd.DataFrame(
    [
        ("noticed", "2025-04-01", "2026-03-31", 12, "2025-04-01", "2025-11-10"),
        ("renewed", "2025-03-01", "2026-02-28", 12, "2025-03-01", None),
        ("renewed", "2026-03-01", "2027-02-28", 12, "2025-11-20", None),
        ("long", "2025-03-01", "2028-02-29", 36, "2025-03-01", None),
        ("monthly", "2025-03-01", None, 1, "2025-03-01", None),
    ],
    columns=["customer_id", "start_date", "end_date", "term_months", "signed_date", "notice_date"],
)


@pytest.fixture(scope="module")
def company():
    """Inputs, and the customers whose logins are down now. A fall lasts from a term's third month on."""
    rng, terms, usage, falling = np.random.default_rng(0), [], [], set()
    for index in range(CUSTOMER_COUNT):
        customer_id, logins = f"c{index}", rng.lognormal(5, 0.2)
        for start in MONTHS[rng.integers(36) :: 12]:
            has_fall, months = rng.random() < 0.25, pd.date_range(start, periods=12, freq="MS")
            terms.append(
                (customer_id, *(f"{day:%F}" for day in (start, months[-1] + pd.offsets.MonthEnd())), 12)
            )
            levels = logins * rng.lognormal(0, 0.05, 12) * np.where(has_fall & (np.arange(12) >= 2), 0.3, 1)
            usage += zip([customer_id] * 12, months, levels, strict=True)
            if has_fall and months[4] <= MONTHS[-1] <= months[-1]:
                falling.add(customer_id)
            if rng.random() > RENEWAL_RATES[has_fall]:
                break
    revenue = pd.DataFrame(terms, columns=NAMED_CONTRACTS.columns[:4]).assign(
        signed_date=lambda rows: rows["start_date"]
    )
    revenue = pd.concat([revenue, NAMED_CONTRACTS], ignore_index=True).assign(mrr=100)
    inputs = {
        "revenue": revenue,
        "usage": pd.DataFrame(usage, columns=["customer_id", "month", "logins"]).query(
            "month <= @MONTHS[-1]"
        ),
        "firmographics": revenue[["customer_id"]].drop_duplicates().assign(account_owner="Rep 1"),
    }
    return inputs, falling


@pytest.fixture(scope="module")
def warehouse(build_tables, company):
    scenarios = {"shock": {"churn": 1, "price": 0.5, "where": "customer_id = long"}}
    return build_tables(company[0], ["renewals", "scenarios"], as_of="2025-12", scenarios=scenarios)


@pytest.fixture(scope="module")
def renewals(warehouse):
    return warehouse.frame("from renewals").set_index("customer_id")


def test_worklist_holds_every_term_that_ends_within_a_year(renewals, company):
    lines = company[0]["revenue"].query(
        "start_date <= '2025-12-01' and '2025-12-31' <= end_date <= '2026-12-31'"
    )
    expected = pd.to_datetime(lines.set_index("customer_id")["end_date"]) + pd.Timedelta(days=1)
    assert renewals["renewal_month"].to_dict() == expected.to_dict()
    assert renewals["arr_at_risk"].is_monotonic_decreasing
    assert renewals["arr_at_risk"].to_numpy() == pytest.approx(1200 * (1 - renewals["renewal_probability"]))
    assert set(renewals["account_owner"]) == {"Rep 1"}


def test_decided_renewals_are_marked(renewals):
    columns = ["contract_status", "renewal_probability", "arr_at_risk"]
    assert renewals.loc["noticed", columns].tolist() == ["notice_given", 0, 1200]
    assert renewals.loc["renewed", columns].tolist() == ["renewed", 1, 0]
    assert renewals.loc["noticed", "risk_reasons"].startswith("Notice given: ends after 2026-03")


def test_planted_risk_reason_is_recovered(renewals, company):
    due = renewals.query("contract_status == 'in_term' and renewal_month <= '2026-07-01'")
    has_fall, is_flagged = (
        due.index.isin(company[1]),
        due["risk_reasons"].str.match("Logins (down|low)", na=False),
    )
    assert is_flagged[has_fall].mean() > 0.9
    assert due["risk_reasons"][~has_fall].notna().mean() < 0.1
    probabilities = due.groupby(has_fall)["renewal_probability"].mean()
    assert probabilities.to_dict() == pytest.approx(RENEWAL_RATES, abs=0.12)


def test_reasons_go_both_ways(warehouse, company):
    reasons = warehouse.frame("from customer_clv").set_index("customer_id")["reasons"]
    direction = reasons.str.extract(r"Logins \(.*?\) (raises|lowers)")[0]
    has_fall = reasons.index.isin(company[1])
    assert (direction[has_fall] == "lowers").mean() > 0.9
    assert (direction[~has_fall] == "raises").mean() > 0.7
    assert reasons["noticed"] == "Notice given: ends after 2026-03"


def test_scenario_leaves_a_signed_term_unchanged(warehouse):
    shock = warehouse.frame("from scenarios where scenario = 'shock' and segment_by = 'all'").iloc[0]
    assert shock["revenue_change"] == 0
    assert shock["clv_change"] != 0
