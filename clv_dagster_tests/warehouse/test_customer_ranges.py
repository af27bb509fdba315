"""SQL models that are built one range of customers at a time."""

import duckdb

from clv_dagster.pipeline.run_context import open_run
from clv_dagster.warehouse import customer_ranges
from clv_dagster.warehouse.sql_models import load_sql_models


def test_ranges_cover_each_row_once_in_order(monkeypatch):
    monkeypatch.setattr(customer_ranges, "ROWS_PER_GB", 2)
    ids = ["", " a", "0", "O'Brien", "O'Brien", "Z", "a", "é", "名"]
    connection = duckdb.connect()
    connection.execute("create table lines as select unnest(?) as customer_id", [ids[::-1]])
    queries = customer_ranges.split_query(connection, "from lines order by all", ["lines"], memory_limit_gb=1)

    assert len(queries) > 3
    assert [row[0] for query in queries for row in connection.execute(query).fetchall()] == ids


def test_partitioned_models_equal_unpartitioned_models(run_config, monkeypatch):
    names = [name for name, model in load_sql_models().items() if "partitioned" in model.fields]
    compared = [name for name in (*names, "retention") if name != "retention_sums"]  # those are partial sums
    with open_run(run_config, "train", run_id="test") as run:
        warehouse = run.warehouse
        expected = {name: warehouse.fetch_rows(f"from {name} order by all") for name in compared}
        partial_sum_count = warehouse.fetch_scalar("select count(*) from retention_sums")
        monkeypatch.setattr(customer_ranges, "ROWS_PER_GB", 500)
        for name in (*names, "retention"):
            warehouse.build_sql_model(name)

        assert warehouse.fetch_scalar("select count(*) from retention_sums") > partial_sum_count
        for name in compared:
            assert warehouse.fetch_rows(f"from {name} order by all") == expected[name], name
