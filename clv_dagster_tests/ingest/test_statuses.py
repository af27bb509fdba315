"""Statuses, flags, versions and period boundaries."""

from datetime import date

import pytest

from clv_dagster.ingest.revenue.status_words import interpret_value


@pytest.mark.parametrize(
    ("section", "expected"),
    [
        ("status", {
            "Active": "active", "past_due": "active", "inactive": "ended", "Not active": "ended",
            "wc-pending-cancel": "non_renewing", "Pending Activation": "pending", "in_trial": "trial",
            "Cancelled by customer": "ended", "incomplete_expired": "void", "unpaid": "paused",
            "Industrial": "", "not cancelled": "", "Active - on hold": "", "A": "",
        }),
        ("payment", {
            "Paid": "active", "partially refunded": "active", "closed": "active", "Refunded": "unpaid",
            "Written-off": "unpaid", "not_paid": "unpaid", "payment failed": "unpaid", "canceled": "void",
            "Unapproved": "void", "pending": "", "not sent": "",
        }),
        ("line_type", {
            "Non-Recurring": "one_off", "addon_item_price": "recurring", "charge_item_price": "one_off",
            "Credit Memo": "credit", "Overage": "usage", "Industrial": "", "non-subscription": "",
        }),
    ],
)  # fmt: skip
def test_values_are_matched_by_whole_words(section, expected):
    assert {value: interpret_value(value, section) for value in expected} == expected


def test_a_status_of_today_keeps_the_past_and_does_not_run_on(inputs):
    text = """\
customer_id,start_date,end_date,mrr,status,current_period_start,current_period_end,trial_start,trial_end
live,2024-01-10,,100,past_due,2024-04-10,2024-05-10,,
ended,2024-01-10,2024-03-10,100,cancelled,,,,
ended by period,2024-01-10,,100,expired,2024-01-10,2024-02-10,,
undated,2024-01-10,,100,inactive,,,,
unpaid,2024-01-10,,100,unpaid,2024-03-10,2024-04-10,,
suspended,2024-01-10,2024-03-10,100,suspended,,,,
pause,2024-01-10,2024-02-10,100,active,,,,
pause,2024-02-10,2024-03-10,100,paused,,,,
pause,2024-03-10,,100,active,,,,
late trial,2024-01-10,,100,trialing,,,2024-04-10,2024-05-20
leaving,2024-04-10,,100,non_renewing,2024-04-10,2024-05-10,,
never,2024-01-10,,100,pending,,,,
backlog,2024-07-01,,100,future,,,,
"""
    assert inputs.compute_customer_mrr(text) == {
        "live": [100, 100, 100, 100],
        "ended": [100, 100, 0, 0],
        "ended by period": [100, 0, 0, 0],
        "unpaid": [100, 100, 0, 0],
        "suspended": [100, 100, 0, 0],
        "pause": [100, 0, 100, 100],
        "late trial": [100, 100, 100, 0],
        "leaving": [0, 0, 0, 100],
    }
    rows = inputs.stage(text).fetch_rows(
        "select customer_id, stop_month, "
        "is_non_renewing from stg_contracts where start_date > '2024-04-01' order by 1"
    )
    assert rows == [("backlog", None, False), ("leaving", date(2024, 5, 1), True)]
    assert "no date for it, are in no month's MRR: 1" in inputs.get_notes()


def test_a_status_that_is_copied_to_every_month_applies_to_the_last(inputs):
    rows = "".join(f"A,2024-0{m},1,active\nB,2024-0{m},10,trialing\n" for m in (1, 2, 3))
    rows += "C,2024-01,100,canceled\nC,2024-02,100,canceled\n"
    assert inputs.compute_mrr("customer_id,month,mrr,status\n" + rows) == [111, 111, 1]


def test_a_status_that_varies_by_month_applies_to_its_row(inputs):
    rows = "A,2024-01,5,trial\nA,2024-02,5,active\nA,2024-03,5,paused\nA,2024-04,5,active\n"
    assert inputs.compute_mrr("customer_id,month,mrr,status\n" + rows) == [5, 0, 5]


def test_every_status_column_and_flag_of_an_invoice_applies(inputs):
    header = (
        "customer_id,period_start,period_end,amount,status,payment_status,subscription_status,"
        "is_test,deleted_at\n"
    )
    rows = [
        "1,posted,paid,cancelled,0,", "2,posted,Failed,active,0,", "4,draft,,active,0,",
        "8,posted,paid,active,1,", "16,posted,paid,active,0,2024-03-01",
    ]  # fmt: skip
    assert inputs.compute_mrr(header + "".join(f"A,2024-01-01,2024-02-01,{row}\n" for row in rows)) == [1]
    assert inputs.get_exclusions() == {
        "failed, refunded or written off": 2, "void or draft": 4, "test mode": 8, "deleted": 16,
    }  # fmt: skip


def test_versions_replace_each_other_and_items_add_up(inputs):
    text = """customer_id,subscription_id,product,version,start_date,end_date,mrr,status
copied,1,X,1,2024-01-01,2025-01-01,100,Expired
copied,1,X,2,2024-01-01,2024-03-01,100,Active
copied,1,X,2,2024-03-01,2025-01-01,150,Active
copied,1,X,3,2024-01-01,2025-01-01,999,Draft
successive,2,X,1,2024-01-01,,100,Active
successive,2,Y,2,2024-02-01,,150,Active
items,3,X,1,2024-01-01,,100,Active
items,3,Y,1,2024-01-01,,100,Active
"""
    expected = {"copied": [100, 100, 150], "successive": [100, 150, 150], "items": [200, 200, 200]}
    assert inputs.compute_customer_mrr(text) == expected


def test_the_last_update_of_an_invoice_line_counts(inputs):
    text = """line_id,customer_id,period_start,period_end,amount,status,updated_at
1,A,2024-01-01,2024-02-01,7,void,2024-01-02 15:00:00
1,A,2024-01-01,2024-02-01,7,open,2024-01-02 09:00:00
2,A,2024-01-01,2024-02-01,100,paid,2024-01-02 09:00:00
"""
    assert inputs.compute_mrr(text) == [100]


def test_a_log_of_plan_changes_is_not_summed(inputs):
    text = (
        "customer_id,plan_name,mrr,start_date\nA,basic,10,2024-01-08\nA,pro,20,2024-02-08\n"
        "A,churn,0,2024-03-09\n"
    )
    assert inputs.compute_mrr(text, columns={"end_date": ""}) == [10, 20, 0]


def test_back_to_back_periods_at_a_month_end_neither_overlap_nor_leave_a_gap(inputs):
    text = """customer_id,start_date,end_date,mrr
switch,2024-01-05,2024-03-31,100
switch,2024-03-31,,150
renewal,2024-01-31,2024-03-31,100
renewal,2024-04-01,,150
"""
    assert inputs.compute_customer_mrr(text) == {
        "switch": [100, 100, 150, 150],
        "renewal": [100, 100, 100, 150],
    }


def test_contracts_keep_terms_and_dates_of_future_lines_and_licences(inputs):
    warehouse = inputs.stage(
        "customer_id,start_date,end_date,amount,interval,term_months,signed_date,notice_date\n"
        "A,2024-01-01,2025-12-31,1200,year,24,2023-12-15,2024-01-20\nB,2090-01-01,,30,quarter,,2024-01-31,\n",
        licenses="customer_id,start_date,term_months,signed_date\nA,2024-01-01,12,2023-12-01\n",
    )
    assert warehouse.fetch_rows("select concat_ws(' ', *columns(*)) from stg_contracts order by 1") == [
        ("license A all 2024-01-01 2024-01-01 12.0 2023-12-01 false",),
        (
            "period A all 2024-01-01 2025-12-31 2024-01-01 2026-01-01 100.00 24.0 12.0 2023-12-15 "
            "2024-01-20 false",
        ),
        ("period B all 2090-01-01 2090-01-01 10.00 3.0 2024-01-31 false",),
    ]
    assert "signed_date" not in warehouse.get_columns("stg_licenses")


@pytest.mark.parametrize("rows", ["100,new|40,churned", "100,active|-40,cancelled"])
def test_the_status_of_a_movement_never_hides_a_loss(inputs, rows):
    first, second = rows.split("|")
    text = f"customer_id,date,mrr_change,status\nA,2024-01-05,{first}\nA,2024-02-05,{second}\n"
    assert inputs.compute_mrr(text) == [100, 60]
