"""Boolean columns, such as livemode or is_deleted, that give a row a meaning."""

import re

from clv_dagster.ingest.parsing.columns import MISSING, ColumnParser, quote_list
from clv_dagster.ingest.parsing.names import normalize_name
from clv_dagster.ingest.revenue.meanings import CURRENT_MEANINGS, RowMeanings
from clv_dagster.ingest.revenue.status_words import STATUS_WORDS
from clv_dagster.ingest.typed_table import TypedTable

TRUE_WORDS = ("true", "t", "yes", "y", "1")
FALSE_WORDS = ("false", "f", "no", "n", "0")
_CREDIT_NOTE_ID = r"^(CN|CM|CRN)[-_ /]?\d"


def holds_flags(parser: ColumnParser, index: int) -> bool:
    return all(value.lower() in TRUE_WORDS + FALSE_WORDS for value in parser.sample_values(index))


def match_flag(table: TypedTable, index: int, words: tuple[str, ...]) -> str:
    return f"lower({table.parser.get_text(index)}) in {quote_list(words)}"


def read_flags(table: TypedTable, meanings: RowMeanings) -> None:
    indexes = table.mapping.indexes
    for name, meaning in (("is_trial", "trial"), ("is_proration", "proration")):
        if name in table:
            meanings.add_meaning(meaning, match_flag(table, indexes[name], TRUE_WORDS))
    if "is_recurring" in table:
        words = (*FALSE_WORDS, "one-time", "one time", "one-off", "non-recurring")
        meanings.add_meaning(
            "one_off", f"coalesce({match_flag(table, indexes['is_recurring'], words)}, true)"
        )
    if "invoice_id" in table:
        is_note = f"regexp_matches({table['invoice_id']}, '{_CREDIT_NOTE_ID}')"
        if table.parser.fetch_row(f"avg({is_note}::integer) between 1e-9 and 0.5")[0]:
            meanings.add_meaning("credit", is_note)
    for index, header in table.list_unused_columns():
        for truth, flags in STATUS_WORDS["flags"].items():
            meaning = next(
                (m for m, pattern in flags.items() if re.fullmatch(pattern, normalize_name(header))), ""
            )
            if normalize_name(header) == "islive" and meaning and table.shape != "periods":
                meaning = "test"
            if condition := meaning and _match_flag_column(table, index, meaning, truth=truth):
                meanings.add_meaning(meaning, condition)
                table.roles[index] = f"{meaning} flag"


def _match_flag_column(table: TypedTable, index: int, meaning: str, *, truth: str) -> str:
    """The condition under which a column gives `meaning`, or '' if it is no flag or does not apply."""
    # Beside a month's MRR or an invoice, these describe today or the next month.
    is_monthly_activity = (table.shape, truth) == ("months", "false") and _varies_by_month(table, index)
    if meaning in CURRENT_MEANINGS and meaning != "non_renewing" and table.shape != "periods":
        return match_flag(table, index, FALSE_WORDS) if is_monthly_activity else ""
    if (meaning, truth) == ("unpaid", "false") and "status" in table.roles.values():
        return ""
    if holds_flags(table.parser, index):
        return match_flag(table, index, TRUE_WORDS if truth == "true" else FALSE_WORDS)
    # A refund's amount says more than its date, and one refund does not cancel a whole subscription.
    is_refund = meaning == "unpaid" and table.shape != "periods" and "refunded_amount" not in table
    is_timestamp = (meaning in ("deleted", "void") or is_refund) and table.parser.holds_dates(index)
    return f"{table.parser.get_text(index, (*MISSING, '0'))} is not null" if is_timestamp else ""


def _varies_by_month(table: TypedTable, index: int) -> bool:
    """Whether the column differs among the paid months of one subscription, and so is not today's value."""
    key = ", ".join(table[name] for name in ("customer_id", "product", "subscription_id", "item_id"))
    return bool(
        table.parser.warehouse.fetch_rows(
            f"""select 1 from {table.parser.relation} where {table[table.amount_name]} > 0
            group by row({key}) having count(distinct c{index}) > 1 limit 1"""
        )
    )
