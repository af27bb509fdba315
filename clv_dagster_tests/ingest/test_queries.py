"""The [queries] setting."""

import pytest

SUBSCRIPTIONS = (
    "customer_id;plan_id;seats;start_date;end_date\n007;01;2;03/04/2024;\n7;1;10;13/01/2024;01/06/2024\n"
)
PLANS = 'Price list\nplan_id,monthly_price\n01,"$1,000.50"\n1,9\n'


def test_a_query_keeps_ids_and_dates_and_can_calculate(inputs):
    directory = inputs.create_directory(subscriptions=SUBSCRIPTIONS, plans=PLANS)
    query = """select customer_id, start_date, end_date, monthly_price * seats as mrr
        from Subscriptions join plans using (plan_id) where start_date > '2024-01-05' order by seats;"""
    assert inputs.load_raw(directory, queries={"revenue": query}) == [
        ("007", "2024-04-03", None, "2001.0000"),
        ("7", "2024-01-13", "2024-06-01", "90.0000"),
    ]


def test_a_query_does_not_guess_the_order_of_day_and_month(inputs):
    directory = inputs.create_directory(events="customer_id,date,mrr_change\nA,03/04/2024,5\n")
    for query in ("from events", "from events where date > '2024-01-01'"):
        assert "date_order" in inputs.get_error(directory, queries={"revenue": query})


def test_the_refusals_for_a_log_of_plan_ids_give_the_join_and_the_intervals(inputs):
    directory = inputs.create_directory(
        revenue="customer_id,plan_id,start_date\nA,1,2024-01-08\nA,2,2024-02-08\nA,3,2024-03-09\n",
        plans="plan_id,plan_name,price\n1,basic monthly,10\n2,pro annual,240\n3,churn,\n",
    )
    settings = inputs.paste_remedy(directory, **inputs.paste_remedy(directory))
    assert inputs.compute_mrr(directory, **settings) == [10, 20, 0]


def test_the_refusal_for_missing_prices_gives_the_join(inputs):
    directory = inputs.create_directory(
        revenue="id,customer_id,plan_id,start_date,end_date\n1,A,p1,2024-01-01,\n2,B,p2,2024-01-01,\n",
        plans="id,name,price,interval\np1,Pro,600,year\np2,Basic,20,month\n",
    )
    assert inputs.compute_mrr(directory, **inputs.paste_remedy(directory)) == [70]


def test_the_refusal_for_a_missing_revenue_file_gives_the_query(inputs):
    directory = inputs.create_directory(**{"MRR 2024": "customer_id,month,mrr\n007,2024-01,5\n"})
    assert inputs.compute_mrr(directory, **inputs.paste_remedy(directory)) == [5]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("from read_csv('{outside}')", "disabled"),
        ("copy (select 1) to '{outside}'", "one SELECT"),
        ("select 1; select 2", "one SELECT"),
        ("from plan", "these tables: plans"),
        ("select fee from plans", "fee"),
    ],
)
def test_a_query_is_one_select_over_the_files_in_data(inputs, query, expected):
    outside = inputs.create_directory(other="customer_id,month,mrr\nA,2024-01,5\n") / "other.csv"
    message = inputs.get_error(
        inputs.create_directory(plans=PLANS), queries={"revenue": query.format(outside=outside)}
    )
    assert "queries.revenue" in message and expected in message
