"""Credits, discounts, prorations and usage charges."""

from datetime import date

INVOICES = "customer_id,period_start,period_end,amount,line_type\n"


def test_credits_and_prorations_net_over_their_period(inputs):
    text = """reissued,2024-01-01,2024-12-31,1200,
reissued,2024-01-01,2024-12-31,-1200,
reissued,2024-01-01,2024-12-31,1080,
new year,2024-01-01,2024-12-31,1200,
new year,2024-03-16,2024-12-31,-954.10,
new year,2024-03-16,2025-03-15,2400,
by day,2024-01-01,2025-01-01,1200,
by day,2024-03-01,2025-01-01,-1003.28,proration
by day,2024-03-01,2025-01-01,2006.56,proration
seats,2024-01-01,2025-01-01,1200,
seats,2024-02-15,2025-01-01,526.23,proration
exit,2024-01-01,2025-01-01,1200,
exit,2024-03-16,2025-01-01,950,credit note
monthly,2024-01-10,2024-02-10,100,
monthly,2024-01-25,2024-02-10,-50.13,proration
monthly,2024-01-25,2024-02-10,100.27,proration
monthly,2024-02-10,2024-03-10,200,
stub,2024-01-20,2024-02-01,38.71,
stub,2024-02-01,2024-03-01,100,
contradicted,2024-01-01,2024-02-01,100,
contradicted,2024-01-15,2024-02-01,25,proration
contradicted,2024-02-01,2024-03-01,100,
goodwill,2024-01-01,2024-04-01,300,
goodwill,,,-50,
goodwill,2024-02-03,2024-02-03,-50,
excess,2024-01-01,2024-03-01,200,
excess,2024-02-01,2024-04-01,-600,
"""
    assert inputs.compute_customer_mrr(INVOICES + text, as_of="2024-04") == {
        "reissued": [90, 90, 90, 90],
        "new year": [100, 100, 200, 200],
        "by day": [100, 100, 200, 200],
        "seats": [100, 150, 150, 150],
        "exit": [100, 100, 0, 0],
        "monthly": [200, 200, 0, 0],
        "stub": [100, 100, 0, 0],
        "contradicted": [100, 100, 0, 0],
        "goodwill": [100, 100, 100, 0],
        "excess": [100, 0, 0, 0],
    }


def test_a_discount_row_is_shared_among_the_products(inputs):
    text = "customer_id,month,product,mrr\nA,2024-01,Core,200\nA,2024-01,Extra,100\nA,2024-01,Discount,-100\n"
    rows = inputs.stage(text, ["stg_revenue"]).fetch_rows("select product, mrr::double from stg_revenue")
    assert dict(rows) == {"Core": 133.33, "Extra": 66.67}


def test_a_discount_period_ends_before_its_subscription(inputs):
    text = "customer_id,start_date,end_date,mrr\nA,2024-01-01,,100\nA,2024-01-01,2024-03-01,-30\n"
    assert inputs.compute_mrr(text, as_of="2024-03") == [70, 70, 100]


def test_a_ledger_credit_is_income_once_declared(inputs):
    text = "customer_id,month,mrr,type\nA,2024-01,10,CREDIT\nA,2024-01,-1,DEBIT\n"
    assert inputs.compute_mrr(text, **inputs.paste_remedy(text)) == [10]


USAGE = (
    "A,2024-01-01,2024-02-01,30,usage\nA,2024-02-09,2024-02-09,5,overage\n"
    "A,2024-02-01,2024-03-01,40,metered\n"
)


def test_usage_charges_are_revenue_but_not_mrr(inputs):
    assert inputs.compute_mrr(
        f"{INVOICES}A,2024-01-01,2024-02-01,100,plan\nA,2024-02-01,2024-03-01,100,plan\n{USAGE}"
    ) == [100, 100]
    inputs.warehouse.build_sql_model("stg_usage_charges")
    assert inputs.warehouse.fetch_rows("select month, amount from stg_usage_charges order by 1") == [
        (date(2024, 1, 1), 30),
        (date(2024, 2, 1), 45),
    ]
    warehouse = inputs.stage("customer_id,month,mrr,overage_amount\nA,2024-01,100,7\n")
    assert warehouse.fetch_rows("select mrr, amount from stg_revenue, stg_usage_charges") == [(100, 7)]


def test_usage_stands_in_for_mrr_where_nothing_else_is_billed(inputs):
    warehouse = inputs.stage(INVOICES + USAGE)
    assert warehouse.fetch_rows("select mrr from stg_revenue order by month") == [(30,), (45,)]
    assert warehouse.fetch_rows("from stg_usage_charges") == warehouse.fetch_rows("from stg_contracts") == []
    assert "stand in for MRR" in inputs.get_notes()
