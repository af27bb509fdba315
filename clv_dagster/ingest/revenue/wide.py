"""The month of each column of a wide table."""

from itertools import pairwise

from clv_dagster.errors import UserError
from clv_dagster.ingest.column_mapping import remove_measure_words
from clv_dagster.ingest.parsing.dates import FIRST_YEAR, LAST_YEAR, parse_dates
from clv_dagster.ingest.typed_table import TypedTable


def resolve_months(table: TypedTable) -> None:
    """Set `table['month']` to the unnested months of the header, which must be consecutive."""
    names = [remove_measure_words(table.mapping.header[index]) for index in table.mapping.month_indexes]
    dates, table.parser.formats["date_format"] = parse_dates(names, table.settings.date_order)
    for name in names:
        if name not in dates or not FIRST_YEAR <= dates[name].year <= LAST_YEAR:
            raise UserError(
                f"column {name!r} is not a month in {FIRST_YEAR} to {LAST_YEAR}. Rename it as YYYY-MM."
            )
    for before, after in pairwise(sorted(names, key=lambda name: dates[name])):
        if 12 * (dates[after].year - dates[before].year) + dates[after].month - dates[before].month != 1:
            raise UserError(
                f"columns {before!r} and {after!r} are not consecutive months. "
                "Give each month one column, named as YYYY-MM."
            )
    table["month"] = f"unnest([{', '.join(f'date {str(dates[name])!r}' for name in names)}])"
