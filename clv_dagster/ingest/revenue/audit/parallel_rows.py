"""Rows that state one charge twice and differ only in an unused column, such as a budget beside actuals."""

from clv_dagster.ingest.parsing.columns import MISSING
from clv_dagster.ingest.parsing.names import has_word
from clv_dagster.ingest.remedies import Changes
from clv_dagster.ingest.revenue.audit.corrections import filter_rows
from clv_dagster.ingest.revenue.flags import holds_flags
from clv_dagster.ingest.revenue.versions import ITEM_WORDS
from clv_dagster.ingest.typed_table import TypedTable
from clv_dagster.warehouse.sql_models import quote_literal

MAX_SAMPLE_ROWS = 50_000
MAX_CLASSES = 4
# Rows of one customer and product are parallel if their amounts and starts are this close.
# Starts must also be within half a period, so that weekly charges are not.
AMOUNT_TOLERANCE = 0.25
START_TOLERANCE_DAYS = 10
MIN_PARALLEL_SHARE = 0.6
_DISTINGUISHING_WORDS = (
    f"{ITEM_WORDS}|module|site|location|department|notes?|comments?|description|contact|taxable|number"
)
_PREFERRED_WORDS = r"actuals?|reported|final|clos\w+|end\w*|eop|net"
_DATE_NAMES = ("month", "start_date", "period_start", "payment_date")


def reject_parallel_rows(table: TypedTable) -> None:
    """Raise if an unused flag or category marks rows that mostly have a parallel row without that mark."""
    if table.shape == "movements" or table.settings.overlapping_rows or "version_key" in table:
        return
    columns = [
        index
        for index, header in table.list_unused_columns()
        if not has_word(header, _DISTINGUISHING_WORDS) and table.parser.sample_values(index)
    ]
    if not columns:
        return
    for index, mark, parallel_share, row_share in _measure_marks(table, columns):
        # A flag may mark a few retries or reissues. A category must repeat much of the table.
        if holds_flags(table.parser, index) or not _is_category(table, index) or mark == "empty":
            is_systematic = table.shape in ("invoices", "payments")
        else:
            is_systematic = row_share >= 1 / (MAX_CLASSES + 1)
        if is_systematic and parallel_share >= MIN_PARALLEL_SHARE:
            table.raise_error(
                f"rows for the same customer and time differ in column {table.mapping.header[index]!r}, "
                "and adding them up may count revenue twice.",
                _list_remedies(table, index, mark) | {"If they add up": table.get_ignoring_changes(index)},
            )


def _is_category(table: TypedTable, index: int) -> bool:
    parser = table.parser
    is_measure = parser.holds_numbers(index) or parser.holds_dates(index)
    return 1 < len(parser.sample_values(index)) <= MAX_CLASSES and (
        holds_flags(table.parser, index) or not is_measure
    )


def _build_mark(table: TypedTable, index: int) -> str:
    """SQL for a row's value in a category, and otherwise for whether its cell is empty."""
    text = table.parser.get_text(index, MISSING)
    value = f"'=' || {text}" if _is_category(table, index) else "'filled'"
    return f"if({text} is null, 'empty', {value})"


def _measure_marks(table: TypedTable, indexes: list[int]) -> list[tuple[int, str, float, float]]:
    """For each column and mark, the share of its rows that are parallel to another mark's, and its size."""
    parser = table.parser
    modulus = (
        1 + parser.fetch_row("count(*)")[0] * max(1, len(table.mapping.month_indexes)) // MAX_SAMPLE_ROWS
    )
    names = ("customer_id", "product", "currency", "subscription_id", "item_id", "description")
    length = f"coalesce({table['period_end']} - {table['period_start']}, 30 * {table['interval']})"
    date = next(table[name] for name in _DATE_NAMES if name in table)
    return parser.warehouse.fetch_rows(
        f"""with lines as materialized (
            from (
                select hash({", ".join(table[name] for name in names)}) as series, {date} as day,
                    {table[table.amount_name]} as amount,
                    [{", ".join(_build_mark(table, index) for index in indexes)}] as marks,
                    least({START_TOLERANCE_DAYS}, {length} / 2) as tolerance_days,
                    {table["exclusion"]} as exclusion
                from {parser.relation} where hash({table["customer_id"]}) % {modulus} = 0
            )
            where amount > 0 and exclusion is null and day is not null
        ),
        neighbours as (
            select marks,
                if(day - lag(day) over series <= tolerance_days
                    and abs(ln(amount / lag(amount) over series)) <= {AMOUNT_TOLERANCE},
                    lag(marks) over series, null) as before,
                if(lead(day) over series - day <= tolerance_days
                    and abs(ln(amount / lead(amount) over series)) <= {AMOUNT_TOLERANCE},
                    lead(marks) over series, null) as after
            from lines window series as (partition by series order by day, amount, marks)
        )
        select {indexes}[position], marks[position] as mark,
            avg(coalesce(before[position] != mark or after[position] != mark, false)::integer) as share,
            count(*) / (select count(*) from lines) as size
        from neighbours, generate_series(1, {len(indexes)}) as positions(position)
        group by position, mark order by share desc, position, size, mark"""
    )


def _list_remedies(table: TypedTable, index: int, mark: str) -> dict[str, Changes]:
    """Queries that keep the rows of one mark. `mark` is the one whose rows all have a parallel row."""
    conditions = {"is empty": "is null", "is not empty": "is not null"}
    if _is_category(table, index) and mark != "empty":
        values = sorted(table.parser.sample_values(index), key=lambda v: not has_word(v, _PREFERRED_WORDS))
        conditions = {f"is {value!r}": f"= {quote_literal(value)}" for value in values}
    return {
        f"If only rows where it {text} count": filter_rows(table, index, f"{{column}} {condition}")
        for text, condition in conditions.items()
    }
