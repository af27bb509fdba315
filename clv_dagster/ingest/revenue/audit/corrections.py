"""Queries that apply a column which no mapping can, to be offered as remedies."""

from clv_dagster.ingest.remedies import Changes, wrap_revenue_query
from clv_dagster.ingest.typed_table import TypedTable
from clv_dagster.warehouse.sql_models import quote_identifier


def correct_amount(table: TypedTable, index: int, template: str) -> Changes:
    """Replace the amount with `template`, in which {amount} and {column} stand for it and column `index`."""
    amount = quote_identifier(table.get_header(table.amount_name))
    column = quote_identifier(table.mapping.header[index])
    value = template.replace("{amount}", "\0").replace("{column}", column).replace("\0", amount)
    return wrap_revenue_query(table.settings, f"* exclude ({column}) replace ({value} as {amount})")


def filter_rows(table: TypedTable, index: int, condition: str) -> Changes:
    """Keep the rows that meet `condition`, in which {column} stands for column `index`."""
    column = quote_identifier(table.mapping.header[index])
    return wrap_revenue_query(
        table.settings, f"* exclude ({column})", f"where {condition.replace('{column}', column)}"
    )


def delay_start(table: TypedTable, index: int, unit: str) -> Changes:
    """Start MRR after as many of `unit`, which is "days" or "months", as column `index` gives."""
    start, column = (
        quote_identifier(table.get_header("start_date")),
        quote_identifier(table.mapping.header[index]),
    )
    trial_end = f"({start} + to_{unit}(coalesce({column}, 0)::integer))::date"
    return wrap_revenue_query(table.settings, f"* exclude ({column}), {trial_end} as trial_end")


def build_percentage(table: TypedTable, index: int) -> str:
    """A template for column `index` as a fraction, whether it is written as 20%, 20 or 0.2."""
    if "%" in table.parser.list_signs([index]):
        return "rtrim({column}, '% ')::double / 100"
    value = table.parser.parse_numbers({index: ""})[index]
    return "{column} / 100" if table.parser.has_rows(f"{value} > 1") else "{column}"
