"""The parts of revenue's column mapping that its header leaves open and its values decide."""

from clv_dagster.ingest.column_mapping import ColumnMapping
from clv_dagster.ingest.parsing.columns import MISSING, ColumnParser
from clv_dagster.ingest.parsing.names import has_word
from clv_dagster.ingest.revenue.intervals import holds_intervals

_SNAPSHOT_WORDS = r"month|snapshot|as ?of|report\w*"
_BILLING_WORDS = r"bill\w*|pay\w*|renew\w*"


def refine_mapping(parser: ColumnParser, mapping: ColumnMapping) -> ColumnMapping:
    """`mapping` with an interval column found by its values, or the rival that fits the rows better."""
    if mapping.missing == ["interval"]:
        for index in mapping.unmapped_indexes:
            if has_word(mapping.header[index], _BILLING_WORDS) and holds_intervals(parser, index):
                mapping.indexes["interval"], mapping.missing = index, []
                break
        return mapping
    by_shape = {other.shape.name: other for other in (*reversed(mapping.rivals), mapping)}
    months, periods = by_shape.get("months"), by_shape.get("periods")
    if mapping.missing or mapping.shape.name not in ("months", "periods") or not (months and periods):
        return mapping
    if not has_word(months.get_header("month"), _SNAPSHOT_WORDS):
        return mapping
    return _choose_months_or_periods(parser, months, periods) or mapping


def _choose_months_or_periods(
    parser: ColumnParser, months: ColumnMapping, periods: ColumnMapping
) -> ColumnMapping | None:
    """Subscriptions that recur under many months are snapshots. If none does, the month is a cohort."""
    month, end = f"c{months.indexes['month']}", periods.indexes.get("end_date")
    subscription = f"c{periods.indexes['customer_id']}, c{periods.indexes['start_date']}"
    is_open = "false" if end is None else f"{parser.get_text(end, MISSING)} is null"
    ((repeated_share, has_open_rows, month_count),) = parser.warehouse.fetch_rows(
        f"""select avg((month_count > 1)::integer), bool_or(is_open), count(distinct first_month) from (
            select count(distinct {month}) as month_count, min({month}) as first_month,
                bool_or({is_open}) as is_open
            from {parser.data_rows} group by {subscription}
        )"""
    )
    if (repeated_share or 0) > 0.5:
        return months
    return periods if repeated_share == 0 and has_open_rows and month_count > 1 else None
