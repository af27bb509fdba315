"""Which months count as complete, and monthly tables that are not what they seem."""

import random
from datetime import date, timedelta

import pytest

HEADER = "customer_id,month,mrr\n"


def format_month(number):
    return f"{2022 + number // 12}-{number % 12 + 1:02}"


def build_panel(*customer_counts):
    return HEADER + "".join(
        f"C{c},{format_month(m)},100\n" for m, count in enumerate(customer_counts) for c in range(count)
    )


def test_a_month_cut_short_is_not_churn_unless_declared_complete(inputs):
    text = build_panel(40, 41, 40, 42, 15)
    inputs.stage(text)
    assert inputs.warehouse.fetch_scalar("select as_of_month from calendar") == date(2022, 4, 1)
    assert inputs.get_exclusions() == {"after the last complete month": 1500}
    assert "cut short" in inputs.get_notes() and "--as-of" in inputs.get_notes()
    assert inputs.compute_mrr(text, as_of="2022-05")[-1] == 1500


@pytest.mark.parametrize(
    ("customer_counts", "complete"),
    [
        ((100, 57, 100, 60, 100, 57), 6),  # falls that are ordinary for this file
        ((100, 100, 100, 50, 50, 50), 6),  # a real loss some time ago
        ((40, 40, 40, 2, 2, 1), 3),  # a few contracts that run past the export
        ((40, 40, 40, 0, 0, 1), 3),  # a stray row
        ((3, 3, 1), 3),  # too few to tell
    ],
)
def test_a_decline_is_compared_with_earlier_declines(inputs, customer_counts, complete):
    assert len(inputs.compute_mrr(build_panel(*customer_counts))) == complete


def test_month_to_date_amounts_are_a_partial_month(inputs):
    assert (
        len(inputs.compute_mrr(build_panel(40, 40, 40) + "".join(f"C{c},2022-04,30\n" for c in range(40))))
        == 3
    )


def test_a_wave_of_small_new_customers_is_not_a_partial_month(inputs):
    assert (
        len(inputs.compute_mrr(build_panel(40, 40, 40) + "".join(f"N{c},2022-03,20\n" for c in range(40))))
        == 3
    )


def test_the_current_month_and_the_future_are_left_out(inputs):
    current = date.today().replace(day=1)
    last = (current - timedelta(1)).replace(day=1)
    assert inputs.compute_mrr(f"{HEADER}A,{last},1\nA,{current},2\nA,2090-01-01,4\n") == [1]
    assert inputs.get_exclusions() == {"after the last complete month": 6}
    assert inputs.compute_mrr(f"customer_id,start_date,end_date,mrr\nA,{last},,1\nB,{current},,2\n") == [1]


def test_invoices_exported_late_in_a_month_do_not_lose_those_not_yet_billed(inputs):
    rows = [f"C{d},2024-0{m}-{d:02},2024-0{m + 1}-{d:02},10\n" for m in (1, 2, 3) for d in range(1, 29)]
    header = "customer_id,period_start,period_end,amount\n"
    assert inputs.compute_mrr(header + "".join(rows)) == [280, 280, 280]
    assert inputs.compute_mrr(header + "".join(rows[:-3])) == [280, 280]


def test_movements_that_stop_early_in_a_month_leave_it_out(inputs):
    rows = "".join(f"C{day},{date(2024, 1, 1) + timedelta(day)},1\n" for day in range(100))
    assert inputs.compute_mrr("customer_id,date,mrr_change\n" + rows) == [31, 60, 91]


@pytest.mark.parametrize("as_of", ["2021-12", "2022-04"])
def test_an_as_of_month_outside_the_data_is_refused(inputs, as_of):
    message = inputs.get_error(build_panel(2, 2, 2), as_of=as_of)
    assert all(word in message for word in ("--as-of", as_of, "2022-01", "2022-03"))


@pytest.mark.parametrize("rows", ["", "A,2022-01,0\n", "A,2090-01,5\n"])
def test_revenue_with_no_mrr_is_refused(inputs, rows):
    assert "holds no MRR" in inputs.get_error(HEADER + rows)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (build_panel(*[3] * 25) + "".join(f"Y,{format_month(m)},1200\n" for m in (0, 12, 24)), "annual"),
        (HEADER + "".join(f"C{c},{format_month(c % 12)},1200\n" for c in range(24)), "annual"),
        (build_panel(9, 9, 0, 9, 9), "2022-03"),
    ],
    ids=["annual invoices", "one year of them", "a missing month"],
)
def test_months_that_are_not_monthly_mrr_are_refused_unless_trusted(inputs, text, expected):
    message = inputs.get_error(text)
    assert expected in message and "trust_months" in message
    inputs.stage(text, ["revenue_histories"], trust_months=True)
    assert inputs.warehouse.fetch_scalar("select count(*) from stg_revenue") > 0


def test_an_export_of_live_customers_is_noticed(inputs):
    inputs.stage(build_panel(2, 3, 4))
    assert "churn cannot be learned" in inputs.get_notes()
    inputs.stage(build_panel(2, 3, 2))
    assert inputs.get_notes() == ""


def test_row_order_and_later_rows_change_nothing(inputs):
    rng = random.Random(0)
    rows = [
        f"C{c},{format_month(m)},{rng.random() * 100:.3f}\n"
        for c in range(20)
        for m in range(6)
        for _ in range(3)
    ]
    later = [f"N,{format_month(8)},7\n"]
    tables = []
    for lines in (rows, rng.sample(rows, len(rows)) + later):
        text = "".join(lines)
        warehouse = inputs.stage(HEADER + text, usage="customer_id,month,hours\n" + text, as_of="2022-06")
        tables.append(
            [
                warehouse.fetch_rows(f"from {t} where month < '2022-07-01' order by all")
                for t in ("stg_revenue", "stg_usage")
            ]
        )
    assert tables[0] == tables[1] and len(tables[0][0]) == 120


PERIODS = "customer_id,start_date,end_date,mrr\n"


def build_periods(month_count, *, lifetime=None):
    """Ten customers start in each month. Half of them leave after `lifetime` months, if it is given."""
    return PERIODS + "".join(
        f"C{m}-{c},{format_month(m)}-01,"
        f"{format_month(m + lifetime) + '-01' if lifetime and c % 2 else ''},10\n"
        for m in range(month_count)
        for c in range(10)
    )


def find_as_of(inputs, text, **settings):
    warehouse = inputs.stage(text, ["reporting_period"], **settings)
    return warehouse.fetch_scalar("select strftime(as_of_month, '%Y-%m') from reporting_period")


def test_future_dated_starts_notices_and_term_ends_do_not_move_the_as_of_month(inputs):
    backlog = "F1,2023-07-01,,10\nF2,2023-07-01,,10\nF3,2023-10-01,,10\nF4,2090-01-01,,10\n"
    assert find_as_of(inputs, build_periods(18) + backlog) == "2023-06"
    assert find_as_of(inputs, build_periods(18, lifetime=2)) == "2023-06"
    assert find_as_of(inputs, build_periods(18, lifetime=12)) == "2023-06"


def test_a_backlog_that_could_fill_a_month_asks_for_the_as_of_month(inputs):
    months = [18] * 10 + [19, 20, 21, 21, 21, 24]
    backlog = "".join(f"F{number},{format_month(month)}-01,,10\n" for number, month in enumerate(months))
    assert "as_of '2023-06', or '2023-07'" in inputs.get_error(build_periods(18) + backlog)


def test_two_cancellations_after_frequent_signups_stop_ask_for_the_as_of_month(inputs):
    text = build_periods(6).replace(",10\n", ",10,active\n").replace("mrr\n", "mrr,status\n")
    text += "A,2022-01-01,2022-07-10,10,churned\nB,2022-01-01,2022-08-10,10,churned\n"
    assert "as_of '2022-08', or '2022-06'" in inputs.get_error(text)


def test_signing_and_invoice_dates_show_when_the_export_was_made(inputs):
    signed = "A,2024-01-01,,5,2023-12-20\nB,2024-03-01,,5,2024-03-01\nC,2024-06-01,,5,2024-03-30\n"
    assert find_as_of(inputs, PERIODS.replace("\n", ",signed_date\n") + signed) == "2024-03"
    invoices = "A,2024-01-01,2025-01-01,12,2024-01-01\nB,2024-04-01,2025-04-01,12,2024-02-28\n"
    assert (
        find_as_of(inputs, "customer_id,period_start,period_end,amount,invoice_date\n" + invoices)
        == "2024-02"
    )


def test_cancellations_and_side_tables_extend_a_business_with_few_signups(inputs):
    text = (
        PERIODS.replace("\n", ",status\n") + "A,2024-01-05,,100,active\nB,2024-01-10,2024-04-12,50,churned\n"
    )
    assert inputs.compute_mrr(text) == [150, 150, 150, 100]
    assert find_as_of(inputs, text, usage="customer_id,month,seats\nA,2024-08,1\n") == "2024-08"


def test_evidence_that_disagrees_asks_for_the_as_of_month(inputs):
    message = inputs.get_error(build_periods(12), usage="customer_id,month,seats\nC0-0,2023-04,1\n")
    assert all(text in message for text in ("--as-of", "2023-04", "2022-12"))
    assert "--as-of" in inputs.get_error(build_periods(12, lifetime=7))
    assert inputs.compute_mrr(build_periods(12, lifetime=7), as_of="2023-07")[-1] == 600


def test_active_terms_that_end_later_in_the_last_month_leave_it_out(inputs):
    text = PERIODS.replace("\n", ",status\n") + (
        "A,2024-01-20,2024-03-20,100,active\nB,2024-01-25,2024-03-25,10,active\n"
        "C,2024-01-05,2024-03-05,1,churned\nD,2024-03-08,2024-04-08,5,active\n"
    )
    assert inputs.compute_mrr(text) == [111, 111]


@pytest.mark.parametrize(("last_day", "expected"), [(22, "2022-12"), (26, "2023-01")])
def test_a_month_with_few_events_counts_only_if_they_reach_its_last_week(inputs, last_day, expected):
    rows = "".join(f"C{m},{format_month(m)}-{28 if m % 2 else 9},10\n" for m in range(12))
    assert find_as_of(inputs, f"customer_id,date,mrr_change\n{rows}N,2023-01-{last_day},10\n") == expected


@pytest.mark.parametrize(("end", "expected"), [("2024-12-31", "2024-04"), ("2024-01-31", "2024-01")])
def test_a_line_with_no_period_dates_the_export_unless_a_renewal_was_due(inputs, end, expected):
    rows = f"A,2024-01-01,2024-01-01,{end},1200\nA,2024-04-30,,,-40\n"
    assert find_as_of(inputs, "customer_id,invoice_date,period_start,period_end,amount\n" + rows) == expected


def test_payments_that_stop_within_a_month_leave_it_out(inputs):
    rows = [f"C{day},2024-0{m}-{day:02},10\n" for m in (1, 2, 3) for day in (1, 2, 12, 23, 28)]
    assert inputs.compute_mrr("customer_id,date,mrr\n" + "".join(rows[:-3])) == [50, 50]
