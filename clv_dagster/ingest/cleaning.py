"""Removal of rows that hold no data, and of invisible differences between ids."""

from clv_dagster.ingest.parsing.columns import ColumnParser
from clv_dagster.warehouse.sql_models import quote_literal

TOTAL_LABEL = (
    r"(?i)((grand |sub-? ?)?totals?( mrr| arr| revenue)?|sum|summe|gesamt(summe|ergebnis)?)\s*(:|\(.*\))?"
)


def skip_rows_without_data(
    parser: ColumnParser, table: str, *, key_index: int, date_index: int | None
) -> list[str]:
    """Skip and report blank rows, totals, footers and repeated headers. Returns the text of the first few."""
    cells = ", ".join(f"trim(c{index}::varchar)" for index in range(len(parser.header)))
    filled, key = f"list_filter([{cells}], lambda cell: cell != '')", parser.get_text(key_index)
    # A row with a key and a date is data, even if its customer is called Total.
    is_data = "false"
    if date_index is not None and date_index != key_index:
        is_data = f"c{key_index} is not null and c{date_index} is not null"
        if parser.is_text(date_index):
            text = f"c{date_index}::varchar"  # the comparison is much faster than the regular expression
            is_data += f" and if({text} between '0' and '9', true, regexp_matches({text}, '[0-9]'))"
    is_skipped = f"""case when {is_data} then false else coalesce(
        len({filled}) < {min(2, len(parser.header))}
        or regexp_full_match(coalesce({key}, {filled}[1]), '{TOTAL_LABEL}')
        or {key} = {quote_literal(parser.header[key_index])}, false) end"""
    if not parser.has_rows(f"not ({is_data})"):
        return []
    ((row_count, blank_count, examples),) = parser.warehouse.fetch_rows(
        f"""select count(*), count_if(text = ''), min((input_row, text), 3) filter (text != '')
        from (
            select input_row, coalesce(left(array_to_string({filled}, ' '), 60), '') as text
            from cells where {is_skipped}
        )"""
    )
    if row_count:
        parser.data_rows = f"(from cells where not {is_skipped})"
    if blank_count:
        parser.notes.append(("blank_rows", f"Blank rows skipped in {table}: {blank_count}."))
    if examples:
        listed = ", ".join(f"row {row} ({text!r})" for row, text in examples)
        note = f"Totals, footers and other rows without data skipped in {table}: {row_count - blank_count}"
        parser.notes.append(("footer_rows", f"{note}, such as {listed}."))
    return [text for _, text in examples or ()]


def merge_equivalent_values(parser: ColumnParser, relation: str, column: str, *, table: str) -> None:
    """Give one spelling to values of `column` that differ only by no-break spaces or Unicode normal form."""
    warehouse = parser.warehouse
    if not warehouse.fetch_rows(
        f"select 1 from {relation} where strlen({column}) != length({column}) limit 1"
    ):
        return
    row_count = warehouse.fetch_scalar(
        f"""update {relation} set {column} = spellings.preferred
        from (
            select written, first(written) over (partition by normalized
                order by written != normalized, written)
            from (
                select written, nfc_normalize(replace(written, chr(160), ' ')) as normalized
                from (select distinct {column} as written from {relation})
            )
        ) as spellings(written, preferred)
        where {column} = spellings.written and spellings.written != spellings.preferred"""
    )
    if row_count:
        note = (
            f"Rows of {table} whose {column} differed from another only by a no-break space or the encoding "
            f"of an accent, and was read as the same: {row_count}."
        )
        parser.notes.append(("merged_spellings", note))
