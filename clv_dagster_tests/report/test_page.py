"""The report's static text, against independent calculations and tables with known contents."""

import html
import re

import pandas as pd
import pytest

from clv_dagster.report import format_backtest_summary
from clv_dagster.report.formatting import format_compact
from clv_dagster.report.page import SECTIONS
from clv_dagster.report.source import load_query


def get_section_text(page, section):
    [markup] = re.findall(f'<section id="{section}">(.*?)</section>', page, re.DOTALL)
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", markup)).split())


@pytest.fixture
def page(first_run):
    return (first_run / "out/report.html").read_text("utf-8")


@pytest.fixture
def monthly_mrr(read):
    """MRR by customer (rows) and month (columns)."""
    return read("from customer_mrr").pivot_table("mrr", "customer_id", "month", "sum", fill_value=0)


def test_summary_equals_an_independent_calculation(page, read, monthly_mrr):
    closing, opening = monthly_mrr.iloc[:, -1], monthly_mrr.iloc[:, -13]
    nrr, grr = closing[opening > 0].sum() / opening.sum(), closing.clip(upper=opening).sum() / opening.sum()
    next_year = read("from revenue_forecast where segment_by = 'all' order by month limit 12")
    revenue = next_year[["expected_mrr", "expected_usage_revenue"]].sum().sum()
    clv, lower, upper = map(format_compact, read("select clv, clv_p05, clv_p95 from portfolio").iloc[0])
    summary = get_section_text(page, "summary")

    assert (
        f"ARR {format_compact(12 * closing.sum())} {closing.sum() / opening.sum() - 1:+.1%}"
        in summary.replace("−", "-")
    )
    assert f"NRR {nrr:.1%}" in summary and f"GRR {grr:.1%}" in summary
    assert f"Revenue, next 12 months {format_compact(revenue)}" in summary
    assert f"{format_compact(next_year['committed_mrr'].sum())} committed" in summary
    assert f"Lifetime value {clv} 90% range {lower} to {upper}" in summary
    for label, amount in (("Opening MRR", opening.sum()), ("Closing MRR", closing.sum())):
        assert f"{label} {amount:,.0f} " in get_section_text(page, "retention")


def test_contents_list_every_section_with_the_evidence_last(page):
    sections = re.findall('<section id="([a-z]+)">', page)

    assert sections == re.findall('<a href="#([a-z]+)">', page.partition("</nav>")[0])
    assert sections[:2] == ["summary", "renewals"] and sections[-1] == "evidence"


def test_pooled_cohorts_equal_an_independent_calculation(read, monthly_mrr):
    months = monthly_mrr.columns
    first_indexes = (monthly_mrr.to_numpy() > 0).argmax(axis=1)
    cohorts = read(load_query("pooled_cohorts"))

    assert cohorts["cohort"].nunique() >= 3
    for label, cohort in cohorts.groupby("cohort"):
        is_member = (
            (months[first_indexes].year == int(label[:4]))
            & (first_indexes > 0)
            & (first_indexes < len(months) - 3)
        )
        paths = [
            row[index:]
            for row, index in zip(monthly_mrr.to_numpy()[is_member], first_indexes[is_member], strict=True)
        ]
        complete = pd.DataFrame([path[: min(map(len, paths))] for path in paths])
        assert list(cohort["revenue_retention"]) == pytest.approx(list(complete.sum() / complete[0].sum()))
        assert list(cohort["logo_retention"]) == pytest.approx(list((complete > 0).mean()))


def test_renewals_add_up_by_quarter(report):
    page = report(
        """
        delete from renewals;
        insert into renewals (customer_id, renewal_month, arr, contract_status, arr_at_risk) values
            ('a', '2026-01-01', 1000, 'in_term', 100), ('b', '2026-03-01', 500, 'notice_given', 500),
            ('c', '2026-04-01', 300, 'renewed', 0)
        """
    )
    text = get_section_text(page, "renewals")

    assert "Q1 2026 1,500 600 500 0 2 Q2 2026 300 0 0 300 1 Total 1,800 600 500 300 3" in text
    assert "hold 1.80k of ARR, and 600 of it is at risk" in text


@pytest.mark.parametrize(
    ("mae_outcome", "rmse_outcome", "expected"),
    [
        ("beat", "beat", "beat the best baseline"),
        ("tied", "tied", "tied with the best baseline"),
        ("beat", "lost", "beat the best baseline on MAE, and lost to it on RMSE"),
    ],
)
def test_backtest_outcome_is_that_against_the_best_baseline(
    report, read, mae_outcome, rmse_outcome, expected
):
    page = report(
        f"""
        delete from backtest_comparison;
        insert into backtest_comparison (horizon_months, baseline, measure, ratio, outcome, is_best_baseline)
        values (7, 'flat_mrr', 'mae', 0.5, 'beat', false),
            (7, 'contract_sheet', 'mae', 0.8, '{mae_outcome}', true),
            (7, 'contract_sheet', 'rmse', 0.9, '{rmse_outcome}', true),
            (30, 'flat_mrr', 'mae', 2, 'lost', true);
        delete from backtest_origins;
        insert into backtest_origins (horizon_months, method, total_error)
        values (7, 'model', 0.02), (7, 'model', -0.06), (7, 'flat_mrr', 0.5), (30, 'model', 0.1)
        """
    )
    summary = get_section_text(page, "summary")

    for text in (summary, format_backtest_summary(read)):
        assert re.search(rf"{expected} (2 backtests|\()", text) and "Signed contracts" in text
        assert "off by 4.0% on average, and at worst 6.0% too low" in text
    assert "Over 30 months, the total was 10.0% too high, and the model lost to the best baseline" in summary


def test_second_forecast_lists_the_accounts_that_moved(page, report):
    updated_page = report(
        """
        insert into clv_bridge by name
        select as_of_month, date '2025-11-01' as previous_month, 2000 as opening, 500 as new, -300 as churned,
            70 as mrr_change, -20 as outlook, 0 as settings, 2250 as closing
        from portfolio;
        insert into customer_changes by name
        select as_of_month, changes.* from portfolio, (
            values ('a', 'outlook', -20), ('b', 'churned', -300), ('c', 'new', 500), ('d', 'outlook', 0)
        ) as changes(customer_id, reason, clv_change)
        """
    )
    text = get_section_text(updated_page, "changes").replace(" –", "")

    assert "first forecast" in get_section_text(page, "changes")
    assert "changed by +250 (+12.5%) since the forecast of Nov 2025" in text
    assert re.search(
        "Largest decreases .* b −300 Churned a −20 Outlook Largest increases .* c [+]500 New$", text
    )


def test_optional_results_appear_once_there_are_any(page, report):
    updated_page = report(
        """
        create or replace table model_comparison as
        select 'out_of_time' as evaluation, 'all' as sample, 50 as customers, *
        from (values ('model', 1.0::double), ('paper_recipe', 2.37)) as scores(method, rmse_index);
        update marketing_roi set average_spend = 100, budget_spend = 130, budget_gain = 45;
        insert into forecast_track_record by name
        select date '2025-06-01' as as_of_month, 6 as months_seen, 900 as forecast_value,
            1000 as actual_value, -0.1 as error, 0.2 as flat_mrr_error;
        update portfolio set clv = 1000;
        insert into scenarios
            (scenario, segment_by, segment, clv, clv_change, revenue_next_12m, revenue_change)
        values ('price_rise', 'all', 'all', 1050, 50, 210, 10),
            ('price_rise', 'region', 'EMEA', 1, 1, 1, 1)
        """
    )

    for section, expected in (
        ("evidence", "Against other models"),
        ("evidence", "Jun 2025 10.0% too low 900 1,000 6 20.0% too high"),
        ("growth", "100 130 +45"),
        ("scenarios", "Price rise 1,050 +50 +5.0% 210 +10"),
    ):
        assert expected in get_section_text(updated_page, section)
        assert expected not in get_section_text(page, section)


def test_empty_tables_leave_a_readable_page(report):
    tables = """
        backtest backtest_calibration backtest_coverage backtest_comparison backtest_origins hit_rates
        residual_drivers value_drivers marketing_roi unit_economics renewals cohorts cross_sell scenarios
        model_notes
    """
    page = report(
        *(f"delete from {table}" for table in tables.split()),
        "delete from mrr_bridge where month < (select as_of_month from portfolio)",
        "delete from retention where month < (select as_of_month from portfolio)",
        "update retention set nrr = null, grr = null, logo_retention = null, opening_arr = 0",
        "update customer_clv set name = null, reasons = null, risk_reasons = null, contract_end_month = null",
        "update portfolio set backtested_share = 0, churn_months = 1, short_horizon_months = 1",
    )
    texts = {section: get_section_text(page, section) for section in SECTIONS}

    assert "Not backtested" in texts["summary"] and "NRR – Needs 13 months of history" in texts["summary"]
    assert "No term contract" in texts["renewals"] and "1 month from now" in texts["renewals"]
    assert not re.search(r"\b(nan|NaT|None|inf|1 months)\b", " ".join(texts.values()))


def test_each_note_appears_once_in_the_section_that_it_concerns(report):
    page = report(
        "delete from renewals; delete from model_notes",
        "insert into model_notes values ('assumed_churn', 'Nobody has left.')",
        "insert into model_notes values ('no_renewals', 'A term_months column would add renewals.')",
        "insert into model_notes values ('no_marketing_data', 'A marketing table would add CAC.')",
        "insert into input_notes (note) values ('Rates are constant.')",
        "insert into input_notes (code, note) values ('id_migration', 'Ids changed.')",
        "insert into model_notes values ('baseline_fallback', 'It follows flat_mrr')",
        "insert into state.check_warnings values ('Past months differ.')",
    )

    for section, note in (
        ("summary", "Nobody has left."),
        ("summary", "Past months differ."),
        ("summary", "Ids changed."),
        ("summary", "It follows"),
        ("renewals", "would add renewals"),
        ("growth", "would add CAC"),
        ("assumptions", "Rates are constant."),
    ):
        assert page.count(note) == 1 and note in get_section_text(page, section)
    assert 'It follows "Flat MRR" The errors above are the model’s own' in get_section_text(page, "summary")
