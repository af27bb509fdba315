from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from clv_dagster.errors import UserError
from clv_dagster.pipeline.direct import build
from clv_dagster.sample import PRESETS, Company, Preset
from clv_dagster.sample.transitions import simulate_future

END_OF_HISTORY = pd.Timestamp("2025-12-31")
ENTERPRISE = Company(1500, 60, preset=replace(PRESETS["enterprise"], term_break_rate=0))


@pytest.fixture(scope="module")
def enterprise_tables():
    return ENTERPRISE.tables()


@pytest.fixture(scope="module")
def lines(enterprise_tables):
    return enterprise_tables["revenue"]


def get_true_mrr(company):
    """MRR of shape (accounts, months of history), from the hidden state."""
    months = [accounts.total_mrr for _, accounts, _ in company.simulate_history()][-company.months :]
    return np.column_stack([np.pad(mrr, (0, len(months[-1]) - len(mrr))) for mrr in months])


def sum_lines_in_force(lines, customer_ids, month_count):
    """The MRR of `lines` at the end of each of the next `month_count` months."""
    columns = [
        lines[(lines["start_date"] <= date) & (lines["end_date"] >= date)].groupby("customer_id")["mrr"].sum()
        for date in pd.date_range("2026-01-31", periods=month_count, freq="ME")
    ]
    return pd.concat(columns, axis=1).reindex(customer_ids).fillna(0).to_numpy()


@pytest.mark.parametrize(
    ("preset", "nrr", "grr", "logo_churn"),
    [
        ("default", (1.0, 1.14), (0.84, 0.92), (0.11, 0.19)),
        ("self_serve", (0.75, 0.95), (0.65, 0.8), (0.28, 0.45)),
        ("enterprise", (1.05, 1.2), (0.87, 0.96), (0.06, 0.14)),
        ("metered", (1.0, 1.18), (0.83, 0.93), (0.11, 0.2)),
        ("declining", (0.8, 0.95), (0.74, 0.87), (0.16, 0.27)),
        ("young", (1.0, 1.2), (0.78, 0.9), (0.16, 0.28)),
    ],
)
def test_size_and_annual_retention_are_in_range(preset, nrr, grr, logo_churn):
    mrr = get_true_mrr(Company(3000, 48, preset=preset))
    is_paying = mrr[:, :-12] > 0
    before, after = mrr[:, :-12][is_paying], mrr[:, 12:][is_paying]
    assert np.count_nonzero(mrr[:, -1]) == pytest.approx(3000, rel=0.15)
    assert nrr[0] < after.sum() / before.sum() < nrr[1]
    assert grr[0] < np.minimum(before, after).sum() / before.sum() < grr[1]
    assert logo_churn[0] < (after == 0).mean() < logo_churn[1]
    assert (mrr[:, -1].sum() < mrr[:, -25].sum()) == (preset == "declining")


@pytest.mark.parametrize("preset", PRESETS)
def test_smallest_company_exports_revenue(preset):
    assert len(Company(30, 1, preset=preset).tables()["revenue"]) > 0


@pytest.mark.parametrize("arguments", [{"revenue_format": "xml"}, {"term_shares": (1, 1, 0, 0)}])
def test_invalid_preset_raises_user_error(arguments):
    with pytest.raises(UserError, match=next(iter(arguments))):
        Preset(**arguments)


@pytest.mark.parametrize(
    ("preset", "revenue_format"),
    [
        ("enterprise", "periods"),
        ("enterprise", "invoices"),
        ("self_serve", "subscriptions"),
        ("metered", "invoices"),
    ],
)
def test_reader_recovers_true_mrr(preset, revenue_format):
    company = Company(200, 40, preset=replace(PRESETS[preset], revenue_format=revenue_format))
    revenue = company.tables()["revenue"]
    fees = revenue.query("line_type != 'usage'") if "line_type" in revenue else revenue
    with build({"revenue": fees}, []) as warehouse:
        actual = warehouse.frame(
            "select sum(mrr)::double as mrr from stg_revenue where month < '2026-01-01' "
            "group by month order by month"
        )
    expected = np.trim_zeros(get_true_mrr(company).sum(axis=0), "f")
    assert actual["mrr"].to_numpy() == pytest.approx(expected, abs=0.05)


def test_exported_lines_equal_signed_mrr(lines):
    expected = sum_lines_in_force(lines, ENTERPRISE.active_ids, 44)
    np.testing.assert_allclose(ENTERPRISE.compute_signed_mrr(44), expected, atol=0.01)
    assert (expected[:, 20] > 1.04 * expected[:, 0]).sum() > 20  # ramps


def test_futures_fall_below_signed_mrr_only_if_terms_break():
    def compute_shortfall_share(company):
        return (next(company.futures(36, 1)) < company.compute_signed_mrr(36) - 0.01).any(axis=1).mean()

    assert compute_shortfall_share(ENTERPRISE) == 0
    breaking = replace(PRESETS["enterprise"], term_break_rate=0.01)
    assert 0.03 < compute_shortfall_share(Company(500, 36, preset=breaking)) < 0.2


def test_notice_precedes_the_end_by_one_to_six_months_and_ends_revenue(lines):
    notices = lines.dropna(subset="notice_date")
    lead_months = ((notices["end_date"] - notices["notice_date"]).dt.days / 30.4).round()
    assert set(lead_months) == {1, 2, 3, 4, 5, 6}
    is_churning = np.isin(ENTERPRISE.active_ids, notices.query("end_date >= @END_OF_HISTORY")["customer_id"])
    assert is_churning.sum() > 10
    assert (next(ENTERPRISE.futures(6, 1))[is_churning, -1] > 0).mean() < 0.1  # a few reactivate


def test_export_holds_only_known_lines_including_backlog_and_early_renewals(lines):
    assert lines[["signed_date", "notice_date"]].max().max() <= END_OF_HISTORY
    assert (lines["signed_date"] <= lines["start_date"]).all()
    assert (lines.groupby("customer_id")["start_date"].min() > END_OF_HISTORY).sum() > 10
    annual = lines.query("term_months == 12 and start_date > @END_OF_HISTORY")
    assert annual["customer_id"].isin(ENTERPRISE.active_ids).sum() > 20


def test_terms_cluster_at_quarter_ends_and_upsells_are_co_termed(lines):
    assert 0.5 < lines["end_date"].dt.is_quarter_end.mean() < 0.7
    is_upsell = (lines["end_date"] - lines["start_date"]).dt.days.between(20, 340)
    term_ends = pd.MultiIndex.from_frame(lines.loc[~is_upsell, ["customer_id", "end_date"]])
    assert is_upsell.sum() > 200
    assert pd.MultiIndex.from_frame(lines.loc[is_upsell, ["customer_id", "end_date"]]).isin(term_ends).all()


def test_churn_is_correlated_within_families(enterprise_tables):
    accounts = enterprise_tables["firmographics"].set_index("customer_id").loc[ENTERPRISE.active_ids]
    accounts["family"] = accounts["parent_id"]
    churned = pd.DataFrame(np.column_stack([mrr[:, -1] == 0 for mrr in ENTERPRISE.futures(36, 20)]))
    residuals = churned.sub(churned.mean(axis=1), axis=0).groupby(accounts["family"].to_numpy())
    variance_ratio = (residuals.sum() ** 2).sum(axis=None) / residuals.var().mul(
        residuals.size(), axis=0
    ).sum(axis=None)
    assert variance_ratio > 2  # 1 under independence


def test_self_serve_churn_falls_with_tenure():
    is_paying = get_true_mrr(Company(3000, 48, preset="self_serve")) > 0
    start = is_paying.argmax(axis=1)
    rows = np.flatnonzero((start > 0) & (start < 24))
    retention = [is_paying[rows, start[rows] + tenure].mean() for tenure in (0, 3, 18, 21)]
    assert 1 - retention[1] / retention[0] > 2.5 * (1 - retention[3] / retention[2])


def test_usage_charges_are_seasonal_and_continue_in_futures():
    company = Company(1000, 24, preset="metered")
    charges = company.tables()["revenue"].query("line_type == 'usage'")
    total = charges.groupby("period_start")["amount"].sum()
    ratio = total / get_true_mrr(company).sum(axis=0)
    assert ratio["2025-11-01"] > 1.25 * ratio["2025-05-01"]
    future = next(company.simulate_futures(12, 1))
    assert future.usage_revenue.sum() / future.mrr.sum() == pytest.approx(ratio[-12:].mean(), rel=0.2)


@pytest.mark.parametrize("preset", ["default", "enterprise"])
def test_realized_revenue_has_uniform_rank_among_futures(preset):
    company, rng = Company(3000, 36, preset=preset), np.random.default_rng(0)
    _, accounts, economy = next(state for state in company.simulate_history() if state[0] == -12)
    rows = np.flatnonzero(accounts.is_active)
    arguments = {"economy": economy, "preset": company.parameters, "rng": rng}
    futures = np.array(
        [
            sum(mrr for mrr, _ in simulate_future(accounts.select_rows(rows), range(-11, 1), **arguments))
            for _ in range(29)
        ]
    )
    actual = get_true_mrr(company)[rows, -12:].sum(axis=1)
    tie_break = rng.uniform(0, 0.001, (30, len(actual)))
    rank = (futures + tie_break[1:] < actual + tie_break[0]).sum(axis=0)
    assert np.bincount(rank // 6) / len(rank) == pytest.approx([0.2] * 5, abs=0.04)
