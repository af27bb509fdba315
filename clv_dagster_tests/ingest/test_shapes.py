"""Each shape of revenue and each vendor's export, against answers calculated independently."""

import pytest

PERIODS = "customer_id,start_date,end_date,mrr\n"
INVOICES = "customer_id,period_start,period_end,amount\n"
MOVEMENTS = "customer_id,date,mrr_change\n"


def test_parallel_subscriptions_are_summed_and_repeats_of_a_line_are_not(inputs):
    rows = "".join(f"A,2024-01,{line}\n" for line in ("100,1", "100,2", "100,2", "5,", "5,"))
    assert inputs.compute_mrr("customer_id,month,mrr,line_id\n" + rows) == [210]
    assert inputs.get_exclusions() == {"repeated line": 100}


def test_two_versions_of_one_line_are_refused(inputs):
    message = inputs.get_error("customer_id,month,mrr,line_id\nA,2024-01,100,L7\nA,2024-01,120,L7\n")
    assert "L7" in message and "line_id" in message


def test_arr_is_divided_by_twelve(inputs):
    assert inputs.compute_mrr("customer_id,month,arr\nA,2024-01,1200\nA,2024-02,1000\n") == [100, 83.33]


def test_negative_blank_and_zero_amounts_are_reported_and_kept_out(inputs):
    text = (
        "customer_id,month,mrr\nA,2024-01,100\nE,2024-01,(300)\nB,2024-01,\nC,2024-01,0\n,2024-01,7\nD,,9\n"
    )
    assert inputs.compute_mrr(text) == [100]
    assert inputs.get_exclusions() == {
        "credit or refund": -300, "no amount": 0, "zero amount": 0, "no customer id": 7, "no date": 9,
    }  # fmt: skip


@pytest.mark.parametrize(
    "months",
    ["Jan-24,Feb-24", "2024-01,2024-02", "1/31/2024,2/29/2024", "01/01/2024,02/01/2024", "45292,45323"],
)
def test_wide_months(inputs, months):
    rows = inputs.load_raw(f"Client,{months},Total\nA,100,-,100\nB,,50,50\nTotal,100,50,150\n")
    assert [(customer, month[:7], float(mrr)) for customer, month, mrr in rows] == [
        ("A", "2024-01", 100), ("A", "2024-02", 0), ("B", "2024-02", 50),
    ]  # fmt: skip


def test_a_wide_table_prefers_an_id_to_a_name(inputs):
    assert inputs.load_raw("Organisation,Org ID,Jan-24,Feb-24\nAcme,7,1,\n") == [
        ("7", "2024-01-01", "1.0000")
    ]


def test_a_wide_table_with_an_unreadable_month_is_refused(inputs):
    assert "consecutive" in inputs.get_error("customer_id,Jan-24,Fbe-24,Mar-24\nA,1,1,1\n")


def test_period_ends(inputs):
    cases = {
        ("2024-01-15", "2024-04-15"): [1, 2, 3],
        ("2024-01-15", ""): [1, 2, 3, 4, 5],
        ("2024-01-15", "9999-12-31"): [1, 2, 3, 4, 5],
        ("2024-01-01", "2024-03-31"): [1, 2, 3],
        ("2024-01-31", "2024-02-29"): [1],
        ("2024-02-29", "2024-03-31"): [2],
        ("2024-01-30", "2024-02-29"): [1],
        ("2024-03-30", "2024-04-30"): [3],
        ("2024-01-30", "2024-03-31"): [1, 2, 3],
        ("2024-01-05", "2024-01-20"): None,
    }
    inputs.compute_mrr(PERIODS + "".join(f"{s} {e},{s},{e},100\n" for s, e in cases), as_of="2024-05")
    months = dict(
        inputs.warehouse.fetch_rows(
            "select customer_id, list(month(month) order by month) from stg_revenue group by 1"
        )
    )
    assert {(s, e): months.get(f"{s} {e}".strip()) for s, e in cases} == cases
    assert inputs.get_exclusions() == {"in force at no month end": 100}


def test_period_amounts_are_divided_by_their_interval(inputs):
    intervals = {"year": 100, "Quarterly": 400, "month": 1200, "6 months": 200, "week": 5200}
    rows = "".join(f"{interval},2024-01-01,,1200,{interval}\n" for interval in [*intervals, "one-time"])
    inputs.compute_mrr("customer_id,start_date,end_date,amount,interval\n" + rows)
    assert dict(inputs.warehouse.fetch_rows("select customer_id, mrr from stg_revenue")) == intervals
    assert inputs.get_exclusions() == {"one-off": 1200}


def test_a_period_that_ends_before_it_starts_is_refused(inputs):
    message = inputs.get_error(PERIODS + "A,2024-01-01,,5\nB,2024-03-01,2024-01-01,100\n")
    assert "end before they start" in message and "row 3" in message


def test_an_amount_with_no_interval_is_not_guessed_to_be_monthly(inputs):
    assert "[columns]" in inputs.get_error(
        "customer_id,start_date,end_date,amount\nA,2024-01-01,2025-01-01,1200\n"
    )


@pytest.mark.parametrize("end", ["2025-01-01", "2024-12-31"])
def test_an_annual_invoice_is_spread(inputs, end):
    assert inputs.compute_mrr(f"{INVOICES}A,2024-01-01,{end},1200\n", as_of="2025-01") == [100] * 12 + [0]


def test_back_to_back_invoices_neither_overlap_nor_leave_a_gap(inputs):
    anchors = [
        "12-31 01-31 02-29 03-31 04-30",
        "12-30 01-30 02-29 03-30 04-30",
        "12-15 01-15 02-15 03-15 04-15",
    ]
    rows = ""
    for customer, days in enumerate(anchors):
        days = [("2023-" if day.startswith("12") else "2024-") + day for day in days.split()]
        rows += "".join(f"{customer},{days[n]},{days[n + 1]},100\n" for n in range(4))
    assert inputs.compute_mrr(INVOICES + rows, as_of="2024-04") == [300, 300, 300, 300, 0]


def test_weekly_invoices_recur(inputs):
    rows = "A,2024-01-15,2024-01-22,30\nA,2024-01-22,2024-01-29,30\nA,2024-01-29,2024-02-05,30\n"
    assert inputs.compute_mrr(INVOICES + rows) == [130]


def test_billed_is_recognised_plus_deferred_plus_excluded(inputs):
    text = """customer_id,period_start,period_end,amount,status,type
A,2024-01-01,2025-01-01,1000,paid,subscription
B,2024-03-01,2024-04-01,50,open,subscription
B,2024-03-01,2024-04-01,1,void,subscription
B,2024-09-01,2024-10-01,2,Draft,subscription
B,2024-03-01,2024-04-01,4,paid,trial
B,2024-03-01,2024-04-01,8,paid,tax
B,2024-03-05,2024-03-20,16,paid,proration
B,2024-03-15,2024-04-01,32,paid,
B,2024-03-01,2024-04-01,64,paid,one_time
B,2024-03-09,2024-03-09,128,paid,
B,,,256,paid,
B,,,-512,paid,
"""
    assert inputs.compute_mrr(text) == [83.33, 83.33, 133.33]
    assert inputs.get_exclusions() == {
        "deferred": 749.97, "rounding and part months": 0.04, "void or draft": 3, "trial": 4, "tax": 8,
        "proration": 48, "one-off": 448, "credit or refund": -512,
    }  # fmt: skip


def test_movements_accumulate(inputs):
    rows = "A,2024-01-10,100\nA,2024-03-05,+50\nA,2024-05-20,-150\n"
    assert inputs.compute_mrr(MOVEMENTS + rows) == [100, 100, 150, 150, 0]


def test_movements_never_make_mrr_negative(inputs):
    assert inputs.compute_mrr(MOVEMENTS + "A,2024-01-10,100\nB,2024-02-05,-40\n") == [100, 100]
    assert inputs.get_exclusions() == {"balance below zero": -40}


def test_stripe_mrr_per_subscriber(inputs):
    text = "Customer,Customer ID,Customer Email,Currency,2024-01,2024-02\n"
    text += "Acme,cus_1,a@example.com,usd,10.00,20.00\n"
    assert inputs.load_raw(text) == [
        ("cus_1", "2024-01-01", "10.0000", "USD"),
        ("cus_1", "2024-02-01", "20.0000", "USD"),
    ]


def test_stripe_invoices(inputs):
    first, second = "2024-01-05 10:00,2024-02-05 10:00", "2024-02-05 10:00,2024-03-05 10:00"
    text = f"""id,Customer,Subscription,Status,Currency,Subtotal,Total Discount Amount,Tax,Total,\
Period Start (UTC),Period End (UTC),Minimum Line Item Period Start (UTC),Maximum Line Item Period End (UTC)
in_1,cus_1,sub_1,paid,usd,120.00,20.00,19.00,119.00,2023-12-05 10:00,2024-01-05 10:00,{first}
in_2,cus_1,sub_1,paid,usd,120.00,,,120.00,{first},{second}
in_3,cus_1,,paid,usd,900.00,,,900.00,{first},{second}
"""
    assert inputs.compute_mrr(text) == [100, 120]
    assert inputs.get_exclusions() == {"tax": 19, "one-off": 900}


def test_stripe_subscriptions(inputs):
    text = """id,Customer ID,Plan,Quantity,Currency,Interval,Amount,Status,Start Date (UTC),Trial End (UTC),\
Canceled At (UTC),Ended At (UTC)
sub_1,cus_1,pro,3,usd,month,10.00,canceled,2024-01-10 09:00,,2024-02-01 09:00,2024-04-10 09:00
sub_2,cus_2,pro,1,usd,year,1200.00,active,2024-01-20 09:00,2024-02-03 09:00,,
sub_3,cus_3,pro,1,usd,month,7.00,trialing,2024-03-20 09:00,2024-04-20 09:00,,
sub_4,cus_4,pro,1,usd,month,5.00,canceled,2024-01-20 09:00,2024-02-20 09:00,2024-02-01 09:00,2024-02-20 09:00
"""
    assert inputs.compute_mrr(text, as_of="2024-04") == [30, 130, 130, 100]
    assert inputs.get_exclusions() == {"trial": 12}
    inputs.stage(text)
    assert "today's price only" in inputs.get_notes()


def test_stripe_sigma_is_in_minor_units_and_yen_has_none(inputs):
    text = """local_event_timestamp,customer_id,product_id,currency,mrr_change,event_type
2024-01-05 10:00:00.000,a,p,usd,12550,ACTIVE_START
2024-02-05 10:00:00.000,b,p,jpy,10000,ACTIVE_START
2024-03-05 10:00:00.000,c,p,kwd,10000,ACTIVE_START
"""
    assert inputs.compute_mrr(text, fx_rates="currency,rate\nUSD,1\nJPY,0.007\nKWD,3.25\n") == [
        125.5,
        195.5,
        228,
    ]


def test_chartmogul_is_in_cents_unconverted_and_a_change_of_plan_leaves_no_residue(inputs):
    text = """DATE,CUSTOMER_EXTERNAL_ID,CUSTOMER_NAME,PLAN_EXTERNAL_ID,\
MRR_MOVEMENT,MOVEMENT_TYPE,CURRENCY_CODE
2024-01-05,a,Acme,basic,10000,new_biz,EUR
2024-01-05,b,Bolt,basic,500,new_biz,JPY
2024-02-05,a,Acme,pro,5000,expansion,EUR
2024-03-05,a,Acme,pro,-8000,contraction,EUR
2024-04-05,a,Acme,pro,-7000,churn,EUR
"""
    assert inputs.compute_mrr(text) == [105, 155, 75, 5]
    assert inputs.get_exclusions() == {}


@pytest.mark.parametrize(
    "text",
    [
        "customer_id,product_id,currency,subscription_month,month_billed_mrr\nA,p,usd,2024-01-01,1250\n",
        "customer_id,subscription_id,reporting_month,billing_currency_code,mrr_billing_currency\n"
        "A,s,2024-01,USD,12.5\n",
    ],
)
def test_dbt_stripe_and_chargebee(inputs, text):
    assert inputs.compute_mrr(text) == [12.5]
    assert inputs.warehouse.fetch_scalar("select currency from reporting_period") == "USD"


def test_the_columns_setting_maps_anything_else(inputs):
    columns = {"customer_id": "Kunde", "month": "Monat", "mrr": 'Betrag "netto"', "usage": {"month": "Wann"}}
    text = 'Kunde,Monat,"Betrag ""netto""",mrr\nA,2024-01,5,999\n'
    assert inputs.load_raw(text, columns=columns) == [("A", "2024-01-01", "5.0000")]
    assert inputs.load_raw("Kunde,Wann,n\nA,2024-01,5\n", "usage", columns=columns) == [
        ("A", "2024-01-01", "5.0")
    ]
    assert "'Fee'" in inputs.get_error("customer_id,month,mrr\nA,2024-01,5\n", columns={"mrr": "Fee"})
    assert "unknown key 'Fee'" in inputs.get_error(text, columns={"Fee": "mrr"})
