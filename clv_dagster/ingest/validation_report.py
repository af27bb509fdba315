"""What `clv check` prints: how the inputs were read, what was left out, and MRR by month."""

import io
import json
import textwrap
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from clv_dagster.ingest.input_files import list_data_files
from clv_dagster.ingest.revenue.query import STATUS_PREFIX
from clv_dagster.settings import INPUT_TABLES
from clv_dagster.warehouse.connection import Warehouse
from clv_dagster.warehouse.sql_models import quote_identifier

LINE_WIDTH = 110
MAX_CELL_WIDTH = 40
# Without `verbose`:
MAX_MONTHS = 6
MAX_STATUS_ROWS = 15
MAX_FIELD_LINES = 4
# These can have a row for every customer, and their reason says all there is to say.
_UNLISTED_CODES = ("zero_amount", "incomplete_month", "deferred", "rounding", "usage")
_MRR_BY_MONTH = """
    select strftime(month, '%Y-%m'), count(distinct customer_id), coalesce(sum(mrr), 0)
    from (select unnest(generate_series(first_month, as_of_month, to_months(1)))::date as month from calendar)
    left join stg_revenue using (month)
    group by month
    order by month
"""


def format_validation_report(
    warehouse: Warehouse, input_path: Path, *, as_csv: bool = False, verbose: bool = False
) -> list[str]:
    """The lines of `clv check`, from a warehouse in which the staging layer is built."""
    months = warehouse.fetch_rows(_MRR_BY_MONTH)
    if as_csv:
        return ["month,customers,mrr", *(f"{month},{count},{mrr:.2f}" for month, count, mrr in months)]
    metadata = {table: _load_metadata(warehouse, table) for table in INPUT_TABLES}
    is_shortened = not verbose and len(months) > MAX_MONTHS
    return [
        *_format_inputs(warehouse, verbose=verbose),
        *_format_unread_files(warehouse, input_path, metadata),
        "",
        *_format_statuses(warehouse, metadata["revenue"]["statuses"], verbose=verbose),
        *_format_exclusions(warehouse, verbose=verbose),
        *_format_table(
            f"MRR by month (the last {MAX_MONTHS} since {months[0][0]})" if is_shortened else "MRR by month",
            ("month", "customers", "mrr"),
            months[-MAX_MONTHS:] if is_shortened else months,
        ),
        *_format_totals(warehouse),
        *_format_notes(warehouse),
        *([] if verbose else ["Add --verbose for every month and every excluded row."]),
    ]


def _load_metadata(warehouse: Warehouse, table: str) -> dict[str, Any]:
    sql = "select comment from duckdb_tables() where database_name = current_database() and table_name = ?"
    return json.loads(warehouse.fetch_scalar(sql, f"raw_{table}"))


def _wrap_field(label: str, text: str, *, max_lines: int | None = None) -> list[str]:
    indent = " " * min(len(label), 11)
    return textwrap.wrap(
        text, LINE_WIDTH, initial_indent=label, subsequent_indent=indent, max_lines=max_lines
    )


def _format_inputs(warehouse: Warehouse, *, verbose: bool) -> Iterator[str]:
    names = list(warehouse.get_columns("input_summary"))
    for row in warehouse.fetch_rows("from input_summary"):
        summary = dict(zip(names, row, strict=True))
        is_revenue = summary["input"] == "revenue"
        details = [summary["source"], is_revenue and f"shape {summary['shape']}", summary["export"]]
        details.append(f"{summary['rows']:,} rows")
        if summary["ids"] is not None:
            matches = f"{summary['ids_matched']:,} of {summary['ids']:,} ids match revenue"
            details.append(f"{summary['ids']:,} ids" if is_revenue else matches)
        if summary["date_format"] not in (None, "year-month-day", "stored as dates"):
            details.append(f"dates {summary['date_format']}")
        details.append(summary["decimal_mark"] == "," and "decimal comma")
        yield from _wrap_field(f"{summary['input']}: ", ", ".join(filter(None, details)))
        for label, text in (("used", summary["columns"]), ("ignored", summary["ignored_columns"])):
            max_lines = None if verbose or is_revenue else MAX_FIELD_LINES
            yield from _wrap_field(f"  {label:<9}", text or "", max_lines=max_lines)


def _format_unread_files(
    warehouse: Warehouse, input_path: Path, metadata: dict[str, dict[str, Any]]
) -> list[str]:
    read = {name for table in metadata.values() for name in table.get("files", ())}
    database = warehouse.settings.database or ""
    unread = [
        p.name
        for p in list_data_files(input_path)
        if p.name not in read and not database.endswith(f"/{p.name}")
    ]
    return _wrap_field("Not read: ", ", ".join(unread))


def _format_statuses(
    warehouse: Warehouse, statuses: dict[str, dict[str, str]], *, verbose: bool
) -> Iterator[str]:
    for header, meanings in statuses.items():
        totals = warehouse.fetch_rows(
            f"""select
                value,
                count(distinct input_row),
                coalesce(sum(mrr) filter (
                    code is null and first_month <= as_of_month
                        and as_of_month < coalesce(stop_month, 'infinity')
                ), 0),
                coalesce(sum(mrr) filter (code is not null), 0)
            from (select distinct input_row, {quote_identifier(STATUS_PREFIX + header)} as value
                from raw_revenue)
            left join (select * exclude (value) from priced_lines) using (input_row)
            cross join (select as_of_month from calendar)
            group by value order by 2 desc, value"""
        )
        rows = [(value or "(blank)", meanings.get(value, "active"), *sums) for value, *sums in totals]
        shown = rows if verbose else rows[:MAX_STATUS_ROWS]
        title = f"Values of {header!r}" + f" (the commonest of {len(rows)})" * (shown != rows)
        yield from _format_table(title, ("value", "read as", "rows", "mrr at as-of", "mrr excluded"), shown)


def _format_exclusions(warehouse: Warehouse, *, verbose: bool) -> Iterator[str]:
    if verbose:
        rows = warehouse.fetch_rows(
            "select reason, customer_id, line_date, input_row, amount from excluded_rows "
            f"where code not in {_UNLISTED_CODES} order by reason, input_row, line_date"
        )
        yield from _format_table("Excluded rows", ("reason", "customer", "date", "row", "amount"), rows)
    rows = warehouse.fetch_rows("select reason, rows, amount from excluded_revenue")
    yield from _format_table("Not in MRR", ("reason", "rows", "amount"), rows)


def _format_totals(warehouse: Warehouse) -> Iterator[str]:
    ((as_of, currency, total, staged, deferred, excluded, shape),) = warehouse.fetch_rows(
        "select as_of_month, currency, revenue_reconciliation.*, shape "
        "from calendar, revenue_reconciliation, input_summary where input = 'revenue'"
    )
    yield f"As-of month: {as_of:%Y-%m}"
    yield f"Currency: {currency or 'not stated'}"
    if shape in ("invoices", "payments"):
        yield f"Billed {total:,} = recognised {staged:,} + deferred {deferred:,} + excluded {excluded:,}"
    else:
        yield f"Revenue read {total:,} = MRR over all months {staged:,} + excluded {excluded:,}"


def _format_notes(warehouse: Warehouse) -> Iterator[str]:
    # Unused attributes are already listed as ignored.
    for (note,) in warehouse.fetch_rows("select note from input_notes where code != 'unused_attributes'"):
        yield from _wrap_field("Note: ", note)


def _format_cell(value: object) -> Text:
    """`Text` is never parsed as markup, and control characters are escaped before widths are measured."""
    text = f"{value:,.2f}" if isinstance(value, Decimal) else "" if value is None else str(value)
    return Text(
        "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)
    )


def _format_table(title: str, header: Sequence[str], rows: Sequence[Sequence[Any]]) -> list[str]:
    if not rows:
        return []
    table = Table(box=None, pad_edge=False)
    for name, value in zip(header, rows[0], strict=True):
        is_number = isinstance(value, int | Decimal)
        table.add_column(
            name, justify="right" if is_number else "left", max_width=MAX_CELL_WIDTH, overflow="fold"
        )
    for row in rows:
        table.add_row(*map(_format_cell, row))
    output = io.StringIO()
    console = Console(file=output, width=2 * LINE_WIDTH, color_system=None, force_jupyter=False)
    console.print(Padding(table, (0, 0, 0, 2), expand=False))
    return [title, *(line.rstrip() for line in output.getvalue().splitlines()), ""]
