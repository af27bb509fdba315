"""Columns of statuses and line types, each of whose values must be understood."""

import re

from clv_dagster.ingest.parsing.columns import MISSING, quote_list
from clv_dagster.ingest.parsing.names import has_word, normalize_name, normalize_words
from clv_dagster.ingest.remedies import Changes
from clv_dagster.ingest.revenue.flags import TRUE_WORDS, read_flags
from clv_dagster.ingest.revenue.meanings import CURRENT_MEANINGS, RowMeanings, get_configured_meanings
from clv_dagster.ingest.revenue.status_words import STATUS_WORDS, interpret_value, is_line_type
from clv_dagster.ingest.typed_table import TypedTable
from clv_dagster.warehouse.sql_models import quote_literal

MAX_STATUS_VALUES = 100
MAX_MOVEMENT_TYPES = 15
_STATUS_HEADER = r"(.* )?(status|state|stage( name)?|result|outcome|scenario|mode|env(ironment)?)( c| code)?"
_CERTAIN_STATUS_HEADER = r"((subscription|invoice|payment|contract|billing|charge|current) )*status( code)?"
_TYPE_HEADER = r"(.* )?(type|kind|category|origin|metric|measure|stream|document)( c)?"
_CERTAIN_TYPE_HEADER = r"(charge|line|line item|revenue) type"
# A header with one of these words describes something other than the row.
UNRELATED_WORDS = (
    "previous|prior|old|last|next|from|renewal|tax|sync|email|health|support|onboarding|shipping|dunning|risk"
    "|card|discount|coupon|proration|reason|churn|trial"
)
_UNRELATED_TYPE_WORDS = (
    "customer|account|client|business|company|industry|user|payment|interval|period"
    "|acquisition|sign ?up|lead|source|channel|conversion|campaign"
)
_REPLACED_WORDS = "(up|down)graded|replaced|switched|migrated"
# The likeliest meanings of an unknown value, by shape ('' for any other) and kind of column.
_MEANING_OPTIONS = {
    ("periods", "status"): {
        "ended": "If these rows have stopped",
        "active": "If they are MRR",
        "void": "If they never were MRR",
    },
    ("", "status"): {"void": "If these rows are not MRR", "active": "If they are MRR"},
    ("movements", "line_type"): {"decrease": "If these rows reduce MRR", "increase": "If they add to it"},
    ("", "line_type"): {
        "one_off": "If these rows do not recur",
        "recurring": "If they are MRR",
        "usage": "If they are usage charges",
    },
}


def classify_rows(table: TypedTable) -> RowMeanings:
    """Interpret every status column, line type and flag. Raises `UserError` for an unknown value."""
    meanings = RowMeanings()
    for name, read_column in (("status", _read_status_column), ("line_type", _read_type_column)):
        indexes = _find_columns(table, name)
        table.discard_columns(name)
        for index in indexes:
            read_column(table, index, meanings)
    read_flags(table, meanings)
    if table.shape in ("periods", "invoices", "payments"):
        sections = ["description", *["charge_description"] * (table.shape != "periods")]
        for name in (name for name in ("description", "product") if name in table):
            for meaning, pattern in (item for section in sections for item in STATUS_WORDS[section].items()):
                is_overruled = (
                    f"lower({table[name]}) in {quote_list(map(str.lower, table.settings.statuses))}"
                )
                is_match = f"regexp_matches({table[name]}, {quote_literal('(?i)' + pattern)})"
                meanings.add_meaning(meaning, f"{is_match} and not coalesce({is_overruled}, false)")
    return meanings


def _find_columns(table: TypedTable, name: str) -> list[int]:
    """The column mapped to `name`, and unmapped ones whose header says that they are of the same kind."""
    if table.mapping.configured.get(name) == "":
        return []
    pattern, unrelated = _STATUS_HEADER, UNRELATED_WORDS
    if name == "line_type":
        pattern, unrelated = _TYPE_HEADER, f"{UNRELATED_WORDS}|{_UNRELATED_TYPE_WORDS}"
    mapped = [table.mapping.indexes[name]] if name in table else []
    return mapped + [
        index
        for index, header in table.list_unused_columns()
        if (re.fullmatch(pattern, normalize_words(header)) and not has_word(header, unrelated))
        or (name == "line_type" and table.shape == "movements" and holds_movement_types(table, index))
    ]


def holds_movement_types(table: TypedTable, index: int) -> bool:
    """Whether a column names both gains and losses of MRR, such as new and churn."""
    values = table.parser.sample_values(index)
    meanings = {interpret_value(value, "movement") for value in values}
    return len(values) <= MAX_MOVEMENT_TYPES and meanings >= {"increase", "decrease"}


def list_line_type_evidence(table: TypedTable, values: list[str]) -> list[str]:
    """The `values` that can show a column to hold line types. Beside MRR, 'Consulting' may be a sector."""
    header = table.get_header(table.amount_name)
    if has_word(header, r"\w*mrr\w*|arr|recurring|monthly") or table.shape == "wide":
        return [value for value in values if is_line_type(value)]
    return [value for value in values if is_line_type(value) or not has_word(value, "^(tax|credit|usage)")]


def _list_values(table: TypedTable, index: int) -> list[str]:
    text = table.parser.get_text(index, MISSING)
    rows = table.parser.warehouse.fetch_rows(
        f"select {text} as value from {table.parser.group_cells(index)} where value is not null "
        f"group by value order by sum(row_count) desc, value limit {MAX_STATUS_VALUES + 1}"
    )
    return [value for (value,) in rows]


def _is_certain(table: TypedTable, index: int, name: str, pattern: str) -> bool:
    """Whether the user or the header leaves no doubt that the column holds values of the kind `name`."""
    is_configured = table.is_configured(name) and table.mapping.indexes.get(name) == index
    return is_configured or bool(re.fullmatch(pattern, normalize_words(table.mapping.header[index])))


def _read_status_column(table: TypedTable, index: int, meanings: RowMeanings) -> None:
    if table.shape == "movements" and holds_movement_types(table, index):
        return
    header, values = table.mapping.header[index], _list_values(table, index)
    is_subscription = has_word(header, "subscription|contract|customer|account|plan|current") or (
        any(has_word(value, "active") for value in values) and not has_word(header, "payment|invoice")
    )
    is_payment = not is_subscription and (
        table.shape in ("invoices", "payments")
        or has_word(header, "payment|invoice|charge")
        or any(has_word(value, "paid|succeeded") for value in values)
    )
    words = {value: interpret_value(value, "payment" if is_payment else "status") for value in values}
    words = _interpret_deals(table, index, words)
    words = {value: table.mapping.export.get("meanings", {}).get(value, words[value]) for value in words}
    configured = get_configured_meanings(table, values)
    is_understood = bool(configured) or 2 * sum(map(bool, words.values())) >= max(len(values), 1)
    if not values or not (is_understood or _is_certain(table, index, "status", _CERTAIN_STATUS_HEADER)):
        return
    words |= configured
    _register_column(table, index, words, role="status")
    if replaced := [
        value for value in values if has_word(value, _REPLACED_WORDS) and value not in configured
    ]:
        meanings.add_meaning("replaced", f"{table.parser.get_text(index)} in {quote_list(replaced)}")
    is_current = not is_payment and _describes_today(table, index, words)
    for meaning in set(words.values()):
        condition = _match_values(table, index, words, meaning)
        if is_current and meaning in CURRENT_MEANINGS:
            _add_current_status(table, meanings, meaning, condition=condition)
        else:
            meanings.add_meaning(meaning, condition)


def _interpret_deals(table: TypedTable, index: int, words: dict[str, str]) -> dict[str, str]:
    """Of deal stages, only won deals count. Beside 'active', 'lost' may be a lost deal or a lost customer."""
    if won := [value for value in words if has_word(value, "(closed)?won")]:
        return {value: "active" if value in won else "void" for value in words}
    lost = [value for value in words if has_word(value, "lost") and words[value] == "ended"]
    if not lost or not any(has_word(value, "active") for value in words):
        return words | dict.fromkeys(lost, "void")
    is_dated = f"{table.parser.get_text(index)} in {quote_list(lost)} and {table['end_date']} is not null"
    return words | dict.fromkeys(lost, "") if table.parser.has_rows(is_dated) else words


def _match_values(table: TypedTable, index: int, words: dict[str, str], meaning: str) -> str:
    return f"{table.parser.get_text(index)} in {quote_list(v for v in words if words[v] == meaning)}"


def _describes_today(table: TypedTable, index: int, words: dict[str, str]) -> bool:
    """Whether a table of months or invoices copies a subscription's present status to all its rows."""
    if table.shape in ("periods", "wide", "movements"):
        return table.shape != "periods"
    key = ", ".join(table[name] for name in ("customer_id", "product", "subscription_id", "item_id"))
    is_ended = _match_values(table, index, words, "ended")
    ((is_constant, has_ended_run),) = table.parser.warehouse.fetch_rows(
        f"""select max(status_count) <= 1, max(ended_count) > 1 from (
            select count(distinct c{index}) as status_count, count_if({is_ended}) as ended_count
            from {table.parser.relation} where {table[table.amount_name]} > 0 group by row({key})
        )"""
    )
    is_named = has_word(table.mapping.header[index], "subscription|contract|customer|account|plan|current")
    return (is_named and table.shape != "months") or bool(is_constant and (has_ended_run or is_named))


def _add_current_status(table: TypedTable, meanings: RowMeanings, meaning: str, *, condition: str) -> None:
    """A status that describes today applies to the last month alone, and to invoices only as notice."""
    if table.shape == "months":
        last_month = table.parser.fetch_row(f"max(date_trunc('month', {table['month']}))::date")[0]
        meanings.add_meaning(
            meaning, f"{condition} and {table['month']} >= {quote_literal(last_month)}::date"
        )
    elif table.shape == "wide" and meaning == "trial":
        meanings.add_meaning(meaning, condition)
    elif table.shape in ("invoices", "payments") and meaning in ("ended", "paused", "non_renewing"):
        meanings.add_meaning("non_renewing", condition)


def _read_type_column(table: TypedTable, index: int, meanings: RowMeanings) -> None:
    values = _list_values(table, index)
    configured = get_configured_meanings(table, values)
    words = {value: interpret_value(value, "line_type") for value in values}
    if measure := next((m for m in ("mrr", "arr") if m in map(normalize_name, values)), ""):
        # The column names each row's measure, and rows of other measures are not revenue.
        words = {value: "recurring" if normalize_name(value) == measure else "" for value in values}
        words |= {v: m for v in values if (m := interpret_value(v, "line_type")) not in ("", "active")}
        is_type = True
    elif table.shape == "movements":
        words = {value: interpret_value(value, "movement") or words[value] for value in values}
        is_signed = table.parser.has_rows(f"{table[table.amount_name]} < 0")
        is_type = any(meaning in ("increase", "decrease") for meaning in words.values())
        words = {v: meaning or "active" * is_signed for v, meaning in words.items()} if is_type else words
    else:
        is_type = _is_certain(table, index, "line_type", _CERTAIN_TYPE_HEADER)
        if table.shape != "periods" and "invoice" in map(normalize_name, values):
            # In a list of documents, a payment settles an invoice and is no further charge.
            is_type = True
            words |= {value: "void" for value in values if normalize_name(value) == "payment"}
        evidence = {words[value] for value in list_line_type_evidence(table, values)}
        is_type |= bool(evidence - {"", "active", "trial"}) and len(values) <= MAX_STATUS_VALUES
    if not (is_type or configured):
        # The column names plans or sectors, among which a trial is still a trial.
        words = {value: "trial" if meaning == "trial" else "active" for value, meaning in words.items()}
        if "trial" not in words.values():
            return
    words |= configured
    _reject_credits_as_income(table, index, words)
    _register_column(table, index, words, role="line_type")
    for meaning in set(words.values()):
        meanings.add_meaning(meaning, _match_values(table, index, words, meaning))


def _reject_credits_as_income(table: TypedTable, index: int, words: dict[str, str]) -> None:
    """In a ledger, a credit is money received. Elsewhere, a positive credit is read as negative."""
    if "credit" not in words.values() or table.shape == "wide":
        return
    is_credit, amount = _match_values(table, index, words, "credit"), table[table.amount_name]
    if table.parser.fetch_row(f"sum({amount}) filter ({is_credit}) > sum(abs({amount})) / 2")[0]:
        statuses = {
            v: "recurring" if m == "credit" else "one_off"
            for v, m in words.items()
            if m in ("credit", "") or has_word(v, "debit")
        }
        table.raise_error(
            f"column {table.mapping.header[index]!r} calls most of the amount a credit, "
            f"which would reduce MRR.",
            {"If a credit is income, as in a ledger": {"statuses": statuses}},
        )


def _register_column(table: TypedTable, index: int, words: dict[str, str], *, role: str) -> None:
    """Record the meaning of each value for the validation report, or raise if one has none."""
    header = table.mapping.header[index]
    if unknown := [value for value, meaning in words.items() if not meaning]:
        options = _MEANING_OPTIONS.get((table.shape, role)) or _MEANING_OPTIONS["", role]
        remedies: dict[str, Changes] = {
            condition: {"statuses": dict.fromkeys(unknown, meaning)} for meaning, condition in options.items()
        }
        if len(unknown) == len(words) > 1:
            # With no value understood, one meaning for all of them cannot be right.
            rest, main, *_ = options
            unknown.sort(key=lambda value: value.lower() not in TRUE_WORDS)
            statuses = {unknown[0]: main} | dict.fromkeys(unknown[1:], rest)
            remedies = {
                f"If {unknown[0]!r} is {main} and the others are {rest}": {"statuses": statuses}
            } | remedies
        table.raise_error(
            f"column {header!r} has values that could change MRR and are not understood: "
            f"{', '.join(map(repr, unknown[:12]))}. Each can have its own meaning.",
            remedies | {"If the column has no effect on MRR": table.get_ignoring_changes(index)},
        )
    table.roles[index] = role
    table.statuses[header] = words
