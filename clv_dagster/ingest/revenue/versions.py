"""Which rows of revenue are versions of one thing, and their order. The staging SQL replaces them."""

from clv_dagster.ingest.parsing.columns import MISSING
from clv_dagster.ingest.parsing.names import has_word
from clv_dagster.ingest.revenue.flags import FALSE_WORDS, match_flag
from clv_dagster.ingest.revenue.status_words import interpret_value
from clv_dagster.ingest.typed_table import TypedTable

_ORDER_COLUMNS = ("version", "valid_from", "updated_at", "is_current")
ITEM_WORDS = "id|item|plan|sku|product|component|add ?on"


def resolve_versions(table: TypedTable) -> None:
    """Set `version_key`, `version` and `version_date`. Versions are compared within a customer and key."""
    _derive_line_id(table)
    other_ids = [
        f"c{index}"
        for index, header in table.list_unused_columns()
        if has_word(header, ITEM_WORDS) and not has_word(header, "contact|owner")
    ]
    if other_ids and "subscription_id" in table and "line_id" not in table:
        # Equal rows of one subscription are different items if any such column differs.
        table["other_ids"] = f"hash({', '.join(other_ids)})"
    names = [name for name in _ORDER_COLUMNS if name in table]
    is_overruled = table.settings.overlapping_rows == "replace" and table.shape == "periods"
    key = _select_key(table) if is_history(table) or (names and not is_overruled) else []
    if key:
        order = [_build_order(table, name) for name in names]
        if table.shape == "periods" and "version" not in table and {"valid_from", "updated_at"} & set(names):
            table["version_date"] = table["valid_from" if "valid_from" in table else "updated_at"]
    else:
        table.discard_columns(*names)
        key, order = _select_replacement(table)
    if key:
        table["version_key"] = f"concat_ws(chr(31), {', '.join(key)})"
        table["version"] = f"[{', '.join(f'coalesce(({sql})::double, 0)' for sql in order)}]"


def is_history(table: TypedTable) -> bool:
    """Whether a column says that rows are versions, and not merely when they were last updated."""
    return bool({"version", "valid_from", "is_current"}.intersection(table.roles.values()))


def has_plans(table: TypedTable) -> bool:
    """Whether `product` holds plans, which replace each other, and not products, which are held together."""
    return has_word(table.get_header("product"), "plan|tier|price")


def _select_key(table: TypedTable) -> list[str]:
    """SQL for what identifies the versioned thing within a customer. Empty if nothing does.

    In a history, a version replaces all earlier rows. A mere update time orders only rows with one date.
    """
    line_id = table["line_id"]
    has_repeated_ids = table.parser.fetch_row(f"count({line_id}) > count(distinct {line_id})")[0]
    is_numbered = "version" in table
    if "item_id" in table:
        names = ["item_id"]
    elif has_repeated_ids:
        names = ["line_id"]
    elif table.shape in ("invoices", "payments"):
        names = ["invoice_id"] if is_numbered and "invoice_id" in table else []
    elif "subscription_id" in table:
        names = ["subscription_id", *["product"] * (not is_history(table))]
    else:
        names = ["customer_id", "product"] if is_numbered and "line_id" not in table else []
    if not names:
        return []
    key = [f"coalesce({table[names[0]]}, 'row ' || input_row)", *(table[name] for name in names[1:])]
    if table.shape == "months":
        return [*key, f"date_trunc('month', {table['month']})"]
    date = table[{"invoices": "period_start", "payments": "payment_date"}.get(table.shape, "start_date")]
    return (
        key if (is_history(table) and table.shape == "periods") or names == ["invoice_id"] else [*key, date]
    )


def _derive_line_id(table: TypedTable) -> None:
    """Where nearly every invoice has one row, a second equal row is that invoice sent twice."""
    if "invoice_id" not in table or "line_id" in table or any(name in table for name in _ORDER_COLUMNS):
        return
    line = f"concat_ws(chr(31), {table['invoice_id']}, {table['description']}, {table['amount']})"
    if table.parser.fetch_row(f"count(distinct {table['invoice_id']}) >= 0.9 * count(distinct {line})")[0]:
        table["line_id"] = f"if({table['invoice_id']} is null, null, {line})"


def _build_order(table: TypedTable, name: str) -> str:
    parser, index = table.parser, table.mapping.indexes[name]
    if name == "is_current":
        return f"not {match_flag(table, index, FALSE_WORDS)}"
    text = parser.get_text(index, MISSING)
    if name == "version" and not (parser.holds_dates(index) and not parser.holds_numbers(index)):
        return rf"try_cast(regexp_extract({text}, '\d+(\.\d+)?') as double)"
    date = parser.parse_dates({"updated_at": index})["updated_at"] if name == "version" else table[name]
    # An ISO or Unix timestamp also orders the versions of one day.
    return f"coalesce(epoch(try_cast({text} as timestamp)), try_cast({text} as bigint), epoch({date}))"


def _select_replacement(table: TypedTable) -> tuple[list[str], list[str]]:
    """The key and order under which each row replaces those before it, for a table with no version column."""
    is_requested = table.settings.overlapping_rows == "replace"
    identifier = next((name for name in ("item_id", "subscription_id") if name in table), "customer_id")
    if table.shape == "periods" and (is_requested or _is_change_log(table, identifier)):
        is_plan = has_plans(table) or (not _has_end(table) and identifier != "customer_id")
        key = [f"coalesce({table[identifier]}, '')", *[table["product"]] * (not is_plan)]
        return key, [f"epoch({table['start_date']})", *["input_row"] * is_requested]
    if table.shape == "months" and is_requested:
        month, date = f"date_trunc('month', {table['month']})", table["month"]
        if table.parser.fetch_row(f"count(distinct {date}) > count(distinct {month})")[0]:
            return [month], [f"epoch({date})"]
        return [month, table[identifier], table["product"]], ["input_row"]
    return [], []


def _has_end(table: TypedTable) -> bool:
    return bool(table.mapping.indexes.keys() & {"end_date", "cancel_date", "churn_date"})


def _is_change_log(table: TypedTable, identifier: str) -> bool:
    """Whether rows with no end are plan changes: a subscription id repeats, or a plan is called churn."""
    if _has_end(table) or table.settings.overlapping_rows:
        return False
    return identifier != "customer_id" or bool(list_exit_plans(table))


def list_exit_plans(table: TypedTable) -> list[str]:
    """The plans, such as 'churn', whose name says that the subscription has ended."""
    plans = table.parser.sample_values(table.mapping.indexes["product"]) if "product" in table else []
    return [plan for plan in plans if interpret_value(plan, "status") == "ended"]
