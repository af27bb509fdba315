"""What an audit of one unused column returns, and the values that it looks at."""

from clv_dagster.ingest.remedies import Changes
from clv_dagster.ingest.revenue.flags import FALSE_WORDS
from clv_dagster.ingest.typed_table import TypedTable

MAX_CATEGORY_VALUES = 20
# The effect that a column may have, and the remedies that would apply it.
Finding = tuple[str, dict[str, Changes]] | None


def list_set_values(table: TypedTable, index: int) -> list[str]:
    """The column's sampled values other than zero and false."""
    values = table.parser.sample_values(index)
    return [value for value in values if value.lower().strip("0.%$ ") not in ("", *FALSE_WORDS)]
