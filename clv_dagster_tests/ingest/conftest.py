import re
import tomllib
from copy import copy
from itertools import count

import pytest

from clv_dagster import ingest
from clv_dagster.errors import UserError
from clv_dagster.pipeline.direct import build_missing_tables, stage_inputs
from clv_dagster.settings import INPUT_TABLES, Settings
from clv_dagster.warehouse.connection import Warehouse


class Inputs:
    """Writes tables, given as CSV text or bytes, into a new directory and reads them.

    `data` is a directory or the text of revenue. Other inputs and settings are keyword arguments.
    """

    def __init__(self, root, shared_warehouse):
        self._directories = (root / str(number) for number in count())
        self._shared_warehouse = shared_warehouse

    def create_directory(self, **tables):
        directory = next(self._directories)
        directory.mkdir()
        for table, text in tables.items():
            (directory / f"{table}.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return directory

    def _open_warehouse(self, settings):
        """An empty warehouse, which replaces the previous one. Starting DuckDB anew would take longer."""
        self.warehouse = copy(self._shared_warehouse)
        self.warehouse.settings, self.warehouse.catalog = Settings(**settings), "inputs"
        self.warehouse.execute_sql(
            "use memory; detach database if exists inputs; attach ':memory:' as inputs; use inputs"
        )
        return self.warehouse

    def load_raw(self, data, table="revenue", **settings):
        """The rows of one raw table, as text and without their row numbers and labels."""
        data = self.create_directory(**{table: data}) if isinstance(data, str | bytes) else data
        warehouse = self._open_warehouse(settings)
        self.metadata = ingest.load_input(warehouse, data, table)
        self.types = {n: t for n, t in warehouse.get_columns(f"raw_{table}").items() if "label:" not in n}
        return warehouse.fetch_rows(
            "select columns(lambda name: name != 'input_row' and name not like 'label:%')::varchar "
            f"from raw_{table} order by input_row, 2"
        )

    def stage(self, data, only=None, **settings):
        tables = {name: settings.pop(name) for name in INPUT_TABLES if name in settings}
        data = self.create_directory(revenue=data, **tables) if isinstance(data, str | bytes) else data
        self.data, warehouse = data, self._open_warehouse(settings)
        if only is None:
            stage_inputs(warehouse, data)
        else:
            build_missing_tables(warehouse, only, data)
        return warehouse

    def compute_mrr(self, data, **settings):
        """Total MRR in each month from the first to the as-of month."""
        rows = self.stage(data, ["stg_revenue"], **settings).fetch_rows(
            """select coalesce(sum(mrr), 0)::double
            from reporting_period cross join generate_series(first_month, as_of_month, to_months(1))
                as months(month)
            left join stg_revenue using (month) group by month order by month"""
        )
        return [mrr for (mrr,) in rows]

    def compute_customer_mrr(self, data, **settings):
        """Each customer's MRR in each month from the first to the as-of month."""
        rows = self.stage(data, ["revenue_reconciliation"], **settings).fetch_rows(
            """select customer_id, list(mrr order by month) from (
                select customer_id, month, coalesce(sum(mrr), 0)::double as mrr
                from reporting_period
                cross join generate_series(first_month, as_of_month, to_months(1)) as months(month)
                cross join (select distinct customer_id from stg_revenue)
                left join stg_revenue using (customer_id, month) group by all
            ) group by all"""
        )
        return dict(rows)

    def get_exclusions(self):
        build_missing_tables(self.warehouse, ["revenue_reconciliation"], self.data)
        return dict(self.warehouse.fetch_rows("select reason, amount::double from excluded_revenue"))

    def get_notes(self):
        build_missing_tables(self.warehouse, ["input_notes"], self.data)
        return " ".join(note for (note,) in self.warehouse.fetch_rows("select note from input_notes"))

    def get_error(self, data, **settings):
        with pytest.raises(UserError) as caught:
            self.stage(data, **settings)
        return str(caught.value)

    def paste_remedy(self, data, remedy_index=0, **settings):
        """The settings after pasting the clv.toml lines that the error for `data` prints."""
        self.error = self.get_error(data, **settings)
        blocks = re.findall(r"(?m)(?:^    .*\n?)+", self.error) or re.findall(
            r'\w+ = (?:"\w+"|true)', self.error
        )
        return settings | tomllib.loads(blocks[remedy_index])


@pytest.fixture(scope="session")
def shared_warehouse():
    with Warehouse(Settings()) as warehouse:
        warehouse.execute_sql("set threads = 1")  # on a few rows, more threads only cost time
        yield warehouse


@pytest.fixture
def inputs(tmp_path, shared_warehouse):
    return Inputs(tmp_path, shared_warehouse)
