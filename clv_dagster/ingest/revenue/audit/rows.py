"""Unused columns that may end rows, order them, or keep them out of MRR."""

from clv_dagster.errors import UserError
from clv_dagster.ingest.parsing.columns import quote_list
from clv_dagster.ingest.parsing.names import has_word
from clv_dagster.ingest.remedies import map_revenue_columns
from clv_dagster.ingest.revenue.audit.corrections import (
    filter_rows,
)
from clv_dagster.ingest.revenue.audit.findings import MAX_CATEGORY_VALUES, Finding, list_set_values
from clv_dagster.ingest.revenue.flags import FALSE_WORDS, holds_flags, match_flag
from clv_dagster.ingest.revenue.intervals import MONTHLY_WORDS, YEARLY_WORDS
from clv_dagster.ingest.revenue.status_words import interpret_exactly, interpret_value
from clv_dagster.ingest.revenue.statuses import UNRELATED_WORDS, list_line_type_evidence
from clv_dagster.ingest.typed_table import TypedTable
from clv_dagster.warehouse.sql_models import quote_literal

_END_WORDS = (
    r"cancel\w*|churn\w*|terminat\w*|lost|left|stop(ped)?|exit|offboard\w*|deactivat\w*|disabled|lapsed"
)
_OTHER_END_WORDS = (
    r"trial|current|period|cycle|billing|discount|card|onboarding|(month|year) end|won|original|ticket"
    r"|request\w*"
)
_EVENT_WORDS = rf"{_END_WORDS}|paused?|suspen\w*|resum\w*|reactivat\w*|(up|down)grade\w*|switch\w*"
_VERSION_WORDS = "^rev$|ver|version|revision|seq(uence)?|load(ed)?|ingested|(im|ex)ported|extracted|batch|run"
_EXCLUSION_WORDS = (
    r"archived|exclude[ds]?|^include|comped|complimentary|fraud\w*|disputed|billable|^(is )?free( account)?$"
)
_NARRATIVE_WORDS = (
    "reason|previous|prior|old|last|next|method|notes?|comments?|source|renewal|name|description"
    "|industry|sector|sign ?up|channel|acquisition"
)
_CURRENCY_CODES = ("USD", "EUR", "GBP", "CAD", "AUD", "JPY", "CHF", "INR", "SEK", "NOK", "DKK", "BRL", "MXN")
# As attributes of a customer, these say how it was won.
_SALES_WORDS = "demo|lead|prospect|quoted?|budget|forecast|internal|incomplete"
_LEDGER_WORDS = "revenue|accounting|gl|ledger|income"
_IS_UNSET = "coalesce(lower({column}::varchar), '0') in " + str(FALSE_WORDS)


def _audit_end(table: TypedTable, index: int) -> Finding:
    """The date of an event such as a pause, or a second end date that falls inside some row's period."""
    parser, header = table.parser, table.mapping.header[index]
    if table.shape != "periods" or not parser.holds_dates(index):
        return None
    if has_word(header, _EVENT_WORDS) and not parser.holds_numbers(index):
        is_end = has_word(header, _END_WORDS) and "churn_date" not in table
        remedy = map_revenue_columns(churn_date=header)
        return "may date a change in MRR", {"If MRR stops then": remedy} if is_end else {}
    if not has_word(header, f"{_END_WORDS}|end(ed)?|closed|hold|expired") or has_word(
        header, _OTHER_END_WORDS
    ):
        return None
    try:
        day = parser.parse_dates({"end_date": index})["end_date"]
    except UserError:
        day = f"{table['start_date']} + 1"  # dates that cannot be read may fall anywhere
    is_inside = f"{day} > {table['start_date']} and coalesce({day} + 1 < {table['end_date']}, true)"
    if not parser.has_rows(f"{day} is not null and {is_inside}"):
        return None
    return "may end MRR early", {"If MRR stops then": map_revenue_columns(churn_date=header)}


def _audit_replacement(table: TypedTable, index: int) -> Finding:
    """A column that names or flags the rows that others replace."""
    header = table.mapping.header[index]
    if not has_word(header, "supersede[sd]|replace[sd]|amends|obsolete") or "version_key" in table:
        return None
    remedies = {"To leave those rows out": filter_rows(table, index, _IS_UNSET)}
    if table.shape == "periods" and not holds_flags(table.parser, index):
        is_mapped = "linked_id" in table.mapping.indexes  # but the table has no id that it could name
        remedies = {} if is_mapped else {"If it names another row": map_revenue_columns(linked_id=header)}
    return "may mark old versions", remedies


def _audit_flag(table: TypedTable, index: int) -> Finding:
    """A boolean column that is not among the known flags."""
    header, amount_header = table.mapping.header[index], table.get_header(table.amount_name)
    if not holds_flags(table.parser, index):
        return None
    is_price = table.shape == "periods" and "interval" not in table
    is_price &= not has_word(amount_header, f"{MONTHLY_WORDS}|{YEARLY_WORDS}")
    if is_price and has_word(header, "annual|yearly|quarterly"):
        remedy = map_revenue_columns(mrr=None, arr=None, amount=amount_header, interval=header)
        return "may give the interval", {"If it does": remedy}
    is_mixed = len(table.parser.sample_values(index)) > 1
    if not (is_mixed and has_word(header, _EXCLUSION_WORDS)):
        return None
    condition = f"not ({_IS_UNSET})" if has_word(header, "include|billable") else _IS_UNSET
    return "may exclude rows from MRR", {"If it does": filter_rows(table, index, condition)}


def _audit_status_header(table: TypedTable, index: int) -> Finding:
    """A flag or a mostly empty column whose header is itself a status, such as bad_debt or signed."""
    parser, header = table.parser, table.mapping.header[index]
    is_charge = table.shape in ("invoices", "payments")
    meaning = interpret_exactly(header, "payment" if is_charge else "status")
    if not holds_flags(parser, index):
        if meaning == "unpaid" and is_charge and not parser.holds_numbers(index):
            return "may mark failed payments", {"If it does": filter_rows(table, index, "{column} is null")}
        return None
    if meaning in ("test", "deleted", "void", "unpaid") and not has_word(header, _SALES_WORDS):
        return "may exclude rows from MRR", {"If it does": filter_rows(table, index, _IS_UNSET)}
    is_required = meaning == "active" and has_word(
        header, "signed|executed|posted|enabled|paying|finali[sz]ed"
    )
    if is_required and table.shape != "months" and parser.has_rows(match_flag(table, index, FALSE_WORDS)):
        return "may exclude rows from MRR", {"If it does": filter_rows(table, index, f"not ({_IS_UNSET})")}
    return None


def _audit_version(table: TypedTable, index: int) -> Finding:
    """A revision number or load time that tells apart rows for the same thing and date."""
    header = table.mapping.header[index]
    is_settled = "version_key" in table or table.settings.overlapping_rows
    if is_settled or table.shape not in ("months", "periods") or not has_word(header, _VERSION_WORDS):
        return None
    if not (table.parser.holds_dates(index) or table.parser.holds_numbers(index)):
        return None
    names = ("customer_id", "product", "line_id", "subscription_id", "item_id", "month", "start_date")
    if not table.parser.warehouse.fetch_rows(
        f"select 1 from {table.parser.relation} group by row({', '.join(table[name] for name in names)}) "
        f"having count(distinct c{index}) > 1 limit 1"
    ):
        return None
    return "may order versions of one row", {"If only the latest counts": map_revenue_columns(version=header)}


def _audit_bridge(table: TypedTable, index: int) -> Finding:
    values = _list_categories(table, index)
    closing = next((value for value in values if has_word(value, "(clos|end)ing|eop")), "")
    has_opening = any(has_word(value, "opening|beginning|starting|bop") for value in values)
    if not (closing and has_opening and table.shape in ("months", "wide")):
        return None
    remedy = filter_rows(table, index, f"{{column}} = {quote_literal(closing)}")
    return "may name the lines of a bridge", {f"If MRR is {closing!r}": remedy}


def _audit_currency(table: TypedTable, index: int) -> Finding:
    codes = {value.upper() for value in _list_categories(table, index)}
    is_currency = len(codes) > 1 and codes.intersection(_CURRENCY_CODES) and {*map(len, codes)} == {3}
    is_converted = table.mapping.export.get("columns", {}).get("currency") == "" or has_word(
        table.get_header(table.amount_name), "usd|eur|gbp"
    )
    if not is_currency or is_converted or "currency" in table or table.is_configured("currency"):
        return None
    return "may be the currency", {"If it is": map_revenue_columns(currency=table.mapping.header[index])}


def _audit_values(table: TypedTable, index: int) -> Finding:
    """A column whose values are statuses or line types, whatever its header."""
    header, values = table.mapping.header[index], _list_categories(table, index)
    if len(values) < 2:
        return None
    excluding = {"void", "unpaid", "test", "deleted", "one_off", "usage"}
    if table.shape == "invoices":
        excluding.add("credit")
    if table.shape == "periods" and "status" not in table.roles.values():
        excluding |= {"ended", "paused", "trial"}
    for name, counting in (("status", "active"), ("line_type", "recurring")):
        meanings = [interpret_value(value, name) for value in values]
        is_kind = counting in meanings and 2 * sum(map(bool, meanings)) > len(values)
        is_kind |= all(meanings) and ("active" in meanings or "void" in meanings)
        candidates = list_line_type_evidence(table, values) if name == "line_type" else values
        is_excluding = any(interpret_value(value, name) in excluding for value in candidates)
        if name == "line_type" and table.amount_name == "amount" and has_word(header, _LEDGER_WORDS):
            # Beside subscriptions in a classification of revenue, any other class may not recur.
            is_kind, is_excluding = True, is_excluding or (counting in meanings and not all(meanings))
        if is_kind and is_excluding and table.mapping.configured.get(name) != "":
            return "may exclude rows from MRR", {"To apply it": map_revenue_columns(**{name: header})}
    return None


def _audit_marker(table: TypedTable, index: int) -> Finding:
    """A column in which some value is exactly a status such as void, whatever its other values."""
    header, values = table.mapping.header[index], _list_categories(table, index)
    if has_word(header, UNRELATED_WORDS):
        return None
    section = "payment" if table.shape in ("invoices", "payments") else "status"
    excluding = ["deleted", "void", "unpaid", "test", *["pending"] * has_word(header, "approv\\w+")]
    markers = [
        value
        for value in values
        if interpret_exactly(value, section) in excluding and not has_word(value, _SALES_WORDS)
    ]
    if not markers or table.mapping.configured.get("status") == "":
        return None
    remedy = filter_rows(table, index, f"coalesce({{column}} not in {quote_list(markers)}, true)")
    return "may exclude rows from MRR", {f"If rows with {markers[0]!r} are not MRR": remedy}


def _list_categories(table: TypedTable, index: int) -> list[str]:
    """The values of a column that has few, unless its header says that they describe something else."""
    values = list_set_values(table, index)
    is_narrative = has_word(table.mapping.header[index], _NARRATIVE_WORDS)
    return [] if is_narrative or len(values) > MAX_CATEGORY_VALUES else values


AUDITS = (
    _audit_end,
    _audit_replacement,
    _audit_flag,
    _audit_status_header,
    _audit_version,
    _audit_bridge,
    _audit_currency,
    _audit_values,
    _audit_marker,
)
