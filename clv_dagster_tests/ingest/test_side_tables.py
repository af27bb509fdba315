"""Exchange rates, usage, licences, firmographics and marketing."""

from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from clv_dagster import ingest
from clv_dagster.pipeline.executor import Executor
from clv_dagster.pipeline.graph import load_sql_graph
from clv_dagster.settings import INPUT_TABLES, Settings
from clv_dagster.warehouse.connection import Warehouse

REVENUE = "customer_id,month,mrr,product\nA,2024-01,10,core\nB,2024-01,20,core\n"
MIXED = "customer_id,month,mrr,currency\n" + "".join(
    f"A,2024-0{m},100,USD\nB,2024-0{m},100,eur\nC,2024-0{m},100,usd\n" for m in (1, 2)
)


def get_added_types(inputs, after):
    names = list(inputs.types)
    return {name: inputs.types[name] for name in names[names.index(after) + 1 :]}


@pytest.mark.parametrize(
    ("rates", "settings", "total"),
    [
        ("currency,rate\nUSD,1\nEUR,1.085\n", {}, 308.5),
        ("currency;rate\nEUR;1,085\n", {}, 308.5),
        ("currency,rate\nUSD,1\nEUR,1.25\n", {"currency": "EUR"}, 260),
        ("currency,rate,month\nEUR,2,2024-01\nEUR,1.5,2024-02\nEUR,9,2024-03\n", {}, 350),
    ],
)
def test_currencies_are_converted_at_one_constant_rate(inputs, rates, settings, total):
    assert inputs.compute_mrr(MIXED, fx_rates=rates, **settings) == [total, total]


@pytest.mark.parametrize(
    ("provided", "expected"),
    [
        ({}, "'EUR'"),
        ({"fx_rates": "currency,rate\nUSD,1\n"}, "'EUR'"),
        ({"fx_rates": "currency,rate\nUSD,0.9\n"}, "'EUR'"),
        ({"fx_rates": "currency,rate\nEUR,0\n"}, "above zero"),
        ({"fx_rates": "currency,rate\nEUR,1.1\nEUR,1.2\n"}, "one rate"),
    ],
)
def test_currencies_are_not_added_without_valid_rates(inputs, provided, expected):
    message = inputs.get_error(MIXED, **provided)
    assert "fx_rates" in message and expected in message


def test_usage_is_rolled_up_and_users_counted(inputs):
    usage = '''customer_id,month,product,user_id,"it\'s ""odd""",users,input_row,plan
A,2024-01-03,core,u1,1,1,1,x
A,2024-01-09,extra,u1,2,NaN,1,x
A,2024-01-09,core,u2,"1,000",1,1,x
Y,2024-01-09,core,u3,1,1,1,x
Z,2024-01-09,core,u4,1,1,1,x
Z,,core,u4,1,1,1,x
'''
    warehouse = inputs.stage(REVENUE, usage=usage)
    assert list(warehouse.get_columns("stg_usage"))[2:] == ['it\'s "odd"', "users_", "input_row_", "users"]
    assert warehouse.fetch_rows("from stg_usage where customer_id = 'A'") == [
        ("A", date(2024, 1, 1), 1003, 2, 3, 2)
    ]
    assert warehouse.fetch_rows("from stg_usage where customer_id = 'Y'") == [
        ("Y", date(2024, 1, 1), 1, 1, 1, 1)
    ]
    assert warehouse.fetch_rows("select ids, ids_matched from input_summary where input = 'usage'") == [
        (3, 1)
    ]
    assert all(
        expected in inputs.get_notes()
        for expected in ("Only 1 of the 3", "'plan'", "lack of an id or date: 1")
    )


def test_an_invalid_value_in_a_usage_measure_is_refused(inputs):
    usage = "customer_id,month,seats\nA,2024-01,1\nB,2024-01,2\nC,2024-01,two\n"
    assert "'seats', row 4 has 'two'" in inputs.get_error(REVENUE, usage=usage)


def test_parquet_booleans_integers_and_nan(inputs):
    directory = inputs.create_directory()
    pq.write_table(
        pa.table({"customer_id": [7], "public": [True], "staff": [3]}), directory / "firmographics.parquet"
    )
    pq.write_table(
        pa.table({"customer_id": [7], "month": [date(2024, 1, 1)], "mwh": [float("nan")]}),
        directory / "usage.parquet",
    )
    assert inputs.load_raw(directory, "firmographics") == [("7", None, None, None, "1.0", "3.0")]
    assert inputs.load_raw(directory, "usage") == [("7", "2024-01-01", None)]


def test_labels_are_never_attributes(inputs):
    header = "customer_id,a,b,c,d,e,crm_id,Billing Zip,Billing Street,contactName,"
    header += "region,plan_name,employees,public\n"
    rows = "".join(
        f"C{n},p{n % 3}@example.com,+44 20 7946 000{n % 3},https://example.com/{n % 3},"
        f"2024-01-0{n % 3 + 1},ref-{n}x,"
        f"{n},1000{n % 3},Main St,Sam,{('NA', 'EMEA')[n % 2]},pro,{n or 'unknown'},{('yes', 'no')[n % 2]}\n"
        for n in range(30)
    )
    first = inputs.load_raw(header + rows, "firmographics")[0]
    assert get_added_types(inputs, "valid_from") == {
        "region": "VARCHAR", "plan_name": "VARCHAR", "employees": "DOUBLE", "public": "DOUBLE",
    }  # fmt: skip
    assert first[4:] == ("NA", "pro", None, "1.0")
    assert "'unknown'" in inputs.metadata["notes"]


def test_later_rows_do_not_change_the_type_of_an_attribute(inputs):
    text = "customer_id,valid_from,size\nA,2024-01-01,5\nA,2024-06-01,large\nB,2024-06-01,small\n"
    assert inputs.load_raw(text, "firmographics", as_of="2024-02")[0][-1] == "5.0"


def test_salesforce_accounts(inputs):
    text = """"Account ID","Account Name","Parent Account ID","Industry","Employees",\
"Annual Revenue","Billing Country"
"001aB","Acme","","Retail","1,200","$5,000,000","US"
"001Ab","Bolt","001aB","Retail","30","","US"

"All accounts"
"Confidential Information - Do Not Distribute"
"""
    assert inputs.load_raw(text, "firmographics") == [
        ("001aB", "Acme", None, None, "Retail", "1200.0", "5000000.0", "US"),
        ("001Ab", "Bolt", "001aB", None, "Retail", "30.0", None, "US"),
    ]


def test_hubspot_lifecycle_stage_describes_today(inputs):
    text = "Record ID,Company name,Industry,Country/Region,Lifecycle Stage\n901,Acme,Retail,France,Customer\n"
    assert inputs.load_raw(text, "firmographics") == [("901", "Acme", None, None, "Retail", "France")]


def test_firmographics_are_unique_and_licences_typed(inputs):
    warehouse = inputs.stage(
        REVENUE,
        firmographics="customer_id,region\nA,West\nA,East\nB,West\n",
        licenses=(
            "customer_id,start_date,end_date,term_months,renewed_on\n"
            "A,13/01/2024,31/12/9999,annual,13/01/2025\n"
        ),
    )
    assert warehouse.fetch_rows("select customer_id, region from stg_firmographics order by 1") == [
        ("A", "East"),
        ("B", "West"),
    ]
    assert "repeats of a customer and date: 1" in inputs.get_notes()
    assert warehouse.fetch_rows("from stg_licenses") == [("A", "all", date(2024, 1, 13), None, 12)]


def test_marketing(inputs):
    header = "date,spend,signups,purchases,channel,clicks\n"
    lagged = header + "2024-01-01,10,5,0,ads,70\n2024-01-02,10,0,2,ads,80\n2024-01-02,5,,1,ads,9\n"
    assert inputs.stage(REVENUE, marketing=lagged).fetch_rows("from stg_marketing") == [
        (date(2024, 1, 1), 10, 5, 0, "ads"), (date(2024, 1, 2), 15, 0, 3, "ads"),
    ]  # fmt: skip
    for row, expected in [("-1,1,1,ads", "negative spend"), ("1,1,2,events", "more purchases than signups")]:
        message = inputs.get_error(REVENUE, marketing=f"{lagged}2024-01-03,{row},1\n")
        assert expected in message and "row 5, date 2024-01-03" in message and "2024-01-02" not in message


def test_a_margin_for_no_product_is_refused(inputs):
    message = inputs.get_error(REVENUE, margins={"core": 0.8, "cor'e": 0.5})
    assert "cor'e" in message and "products 'core'" in message


def test_a_work_database_takes_a_new_shape_of_revenue(inputs):
    warehouse = inputs.stage(REVENUE)
    for revenue, total in [("customer_id,date,mrr_change\nA,2024-01-05,7\n", 7), (REVENUE, 30)]:
        graph = load_sql_graph()
        nodes = [graph[name] for name in graph.list_ancestors(["stg_revenue"])]
        list(Executor(warehouse, inputs.create_directory(revenue=revenue)).execute_nodes(nodes))
        assert warehouse.fetch_scalar("select sum(mrr) from stg_revenue") == total


def test_each_table_loads_alone_and_a_failure_keeps_the_last_valid_one(inputs, tmp_path):
    valid, path = inputs.create_directory(revenue=REVENUE), tmp_path / "work.duckdb"
    for table in reversed(INPUT_TABLES):
        with Warehouse(Settings(), path) as warehouse:
            ingest.load_input(warehouse, valid, table)
    with Warehouse(Settings(), path) as warehouse:
        with pytest.raises(Exception, match="not a number"):
            ingest.load_input(
                warehouse, inputs.create_directory(revenue=REVENUE + "C,2024-01,x,core\n"), "revenue"
            )
        assert warehouse.list_tables() == {f"raw_{table}" for table in INPUT_TABLES}
        assert warehouse.fetch_scalar("select sum(mrr) from raw_revenue") == 30


def test_codes_are_text_though_they_look_like_a_currency_and_an_amount(inputs):
    text = "customer_id,tier,patch,sales\nA,SMB1,NAM-1,USD 10\nB,ENT1,NAM-2,USD 20\n"
    assert [row[-3:] for row in inputs.load_raw(text, "firmographics")] == [
        ("SMB1", "NAM-1", "10.0"),
        ("ENT1", "NAM-2", "20.0"),
    ]


def test_a_perpetual_licence_is_read(inputs):
    text = "customer_id,start_date,term_months\nA,2024-01-01,Perpetual\nB,2024-01-01,per year\n"
    assert [row[4] for row in inputs.load_raw(text, "licenses")] == ["0.0", "12.0"]


@pytest.mark.parametrize(("currency", "quote", "mrr"), [("JPY", 150, 101), ("GBP", 0.8, 287.5)])
def test_an_inverted_rate_is_refused_and_can_be_declared(inputs, currency, quote, mrr):
    text = f"customer_id,month,mrr,currency\nA,2024-01,100,USD\nB,2024-01,150,{currency}\n"
    settings = inputs.paste_remedy(text, fx_rates=f"currency,rate\nUSD,1\n{currency},{quote}\n")
    assert inputs.compute_mrr(text, **settings) == [mrr]


def test_salesforce_ids_match_in_either_length(inputs):
    # Each suffix character is 'A' plus the bits of the capitals in a group of five.
    short, long = ["001A0000006Vm9r", "001a0000006vm9R"], ["001A0000006Vm9rIAC", "001a0000006vm9RAAQ"]
    warehouse = inputs.stage(
        f"customer_id,month,mrr\n{short[0]},2024-01,1\n{long[1]},2024-01,2\n",
        firmographics=f"Id,Name,ParentId,Owner Name\n{long[0]},Acme,,Sam\n{short[1]},Bolt,{long[0]},Kim\n",
        usage=f"customer_id,month,seats\n{long[0]},2024-01,3\n",
    )
    assert warehouse.fetch_rows(
        "select customer_id, name, parent_id from stg_firmographics order by name"
    ) == [
        (short[0], "Acme", None),
        (long[1], "Bolt", short[0]),
    ]
    assert warehouse.fetch_rows("select customer_id from stg_usage") == [(short[0],)]
    assert "Owner Name" not in warehouse.get_columns("stg_firmographics")
    assert warehouse.fetch_scalar('select max("Owner Name") from stg_customer_attributes') == "Sam"
