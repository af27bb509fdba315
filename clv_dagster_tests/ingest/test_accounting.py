"""Every amount accounted for, the bridge, and what `clv check` prints."""

import random
import subprocess
import sys
from datetime import date, timedelta
from decimal import Decimal

import pytest

from clv_dagster.errors import UserError
from clv_dagster.pipeline.input_check import check_inputs
from clv_dagster.settings import Settings
from clv_dagster.warehouse.data_tests import run_data_test
from clv_dagster.warehouse.sql_models import load_sql_models


@pytest.mark.parametrize("seed", range(3))
def test_every_cent_of_irregular_invoices_is_accounted_for(inputs, seed):
    rng, text, billed = random.Random(seed), "customer_id,period_start,period_end,amount,status\n", 0
    for _ in range(300):
        start, amount = (
            date(2023, 1, 1) + timedelta(rng.randrange(500)),
            Decimal(rng.randint(-(10**4), 10**6)) / 100,
        )
        end = start + timedelta(rng.choice([0, 7, 30, 91, 365, rng.randrange(800)]))
        text += f"C{rng.randrange(9)},{start},{end},{amount},{rng.choice(['paid', 'paid', 'void'])}\n"
        billed += amount
    warehouse = inputs.stage(text, ["revenue_reconciliation"])
    assert (
        warehouse.fetch_scalar(
            "select sum(mrr) + (select sum(amount) from excluded_revenue) from stg_revenue"
        )
        == billed
    )
    assert warehouse.fetch_scalar("select min(mrr) from stg_revenue") > 0


def test_the_bridge_and_the_checks_that_guard_it(inputs):
    text = "customer_id,2024-01,2024-02,2024-03,2024-04\nA,100,150,120,1\nB,100,,80,1\nC,,10,10,1\n"
    warehouse = inputs.stage(text, ["mrr_bridge", "revenue_reconciliation"], as_of="2024-03")
    assert warehouse.fetch_rows("from mrr_bridge order by month") == [
        (date(2024, 1, 1), 0, 200, 0, 0, 0, 0, 200, 2, None, None),
        (date(2024, 2, 1), 200, 10, 50, 0, -100, 0, 160, 2, 0.75, 0.5),
        (date(2024, 3, 1), 160, 0, 0, -30, 0, 80, 210, 3, 0.8125, 0.8125),
    ]
    warehouse.execute_sql("update stg_revenue set mrr = mrr + 0.01 where mrr = 80")
    assert "210.01" in run_data_test(warehouse, load_sql_models()["bridge_adds_up"])
    warehouse.build_sql_model("revenue_reconciliation")
    assert "recognised 573.01" in run_data_test(warehouse, load_sql_models()["revenue_is_accounted_for"])


def test_check_accounts_for_columns_statuses_and_files_without_heavy_imports(inputs):
    directory = inputs.create_directory(
        revenue="Customer,period_start,period_end,amount,status,currency,Owner\n"
        "A,01/13/2024,01/13/2025,1200,paid,usd\n[red]B\x1b[2J,01/13/2024,02/13/2024,77,void,usd\n",
        plans="id\n",
        firmographics="customer_id,region\nA,West\nZ,East\n",
    )
    program = f"""
import sys
from clv_dagster.cli import app
app(["check", {str(directory)!r}, "--verbose"], standalone_mode=False)
assert not sys.modules.keys() & {{"pandas", "dagster", "sklearn", "lightgbm", "sqlalchemy"}}
"""
    output = " ".join(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    for expected in (
        "shape invoices",
        "customer_id from 'Customer'",
        "month/day/year",
        "1 of 2 ids match revenue",
        r"void or draft [red]B\x1b[2J 2024-01-13 3 77.00",
        "ignored 'Owner'",
        "Not read: plans.csv",
        "paid active 1 100.00 0.00",
        "2024-01 1 100.00",
        "As-of month: 2024-01 Currency: USD",
        "Billed 1,277.00 = recognised 100.00 + deferred 1,100.00 + excluded 77.00",
    ):
        assert expected in output


def test_check_refuses_a_short_horizon_that_a_run_would(inputs):
    directory = inputs.create_directory(revenue="customer_id,month,mrr\nA,2024-01,5\nA,2024-02,5\n")
    with pytest.raises(UserError, match="longest_short_horizon_that_works 1"):
        check_inputs(directory, Settings(short_horizon=2), as_csv=True)


def test_check_fits_a_screen_however_long_the_input(inputs):
    rows = "".join(
        f"C{c},{2015 + m // 12}-{m % 12 + 1},5,{'paid' if c else 'void'}\n"
        for c in range(9)
        for m in range(96)
    )
    directory = inputs.create_directory(revenue="customer_id,month,mrr,status\n" + rows)
    assert len(check_inputs(directory, Settings())) <= 32
