"""Unused columns of numbers that may add to, scale or replace the amount."""

import re

from clv_dagster.ingest.column_mapping import rank_canonical_names
from clv_dagster.ingest.parsing.columns import quote_list
from clv_dagster.ingest.parsing.intervals import parse_months
from clv_dagster.ingest.parsing.names import has_word
from clv_dagster.ingest.remedies import map_revenue_columns
from clv_dagster.ingest.revenue.amounts import UNIT_PRICE_WORDS
from clv_dagster.ingest.revenue.audit.corrections import (
    build_percentage,
    correct_amount,
    delay_start,
    filter_rows,
)
from clv_dagster.ingest.revenue.audit.findings import MAX_CATEGORY_VALUES, Finding
from clv_dagster.ingest.revenue.flags import holds_flags
from clv_dagster.ingest.revenue.intervals import holds_intervals
from clv_dagster.ingest.typed_table import TypedTable
from clv_dagster.warehouse.sql_models import quote_identifier, quote_literal

_DISCOUNT_WORDS = r"discounts?|coupons?|promo\w*|rebates?|waived"
_REVERSAL_WORDS = r"refund(s|ed)?|credited|^credit$|credit (amount|note)|writ(e|ten) off"
_PRICE_CHANGE_WORDS = r"new|change|(up|down)grade\w*|uplift|ramp\w*|escalat\w*|(year |yr |y)[2-5]|multiplier"
_MOVEMENT_WORDS = r"(expansion|contraction|churn\w*|reactivation) [am]rr"
_MONEY_WORDS = "mrr|arr|amount|price|fee|uplift|escalator|multiplier"
_COMPONENT_WORDS = r"add ?ons?|adjustments?|surcharges?|fees?|charges?|mrr|arr"
# With one of these words, a second amount is not a recurring part of the first.
_UNRELATED_AMOUNT_WORDS = (
    r"total|net|gross|list|previous|prior|old|last|next|original|initial|first|start\w*|end\w*"
    r"|avg|average|min|max|before|after|transaction|stripe"
    r"|set ?up|onboarding|implementation|activation|install\w*|one ?(time|off)|late|processing"
    r"|application|cancel\w*"
    r"|termination|potential|target|risk|change|delta|growth|renewal|expansion|contraction|churn\w*|new|lost"
    r"|usd|eur|gbp|local|home|currency|rank|band|tier|day|type|percent|pct|%|rate|count|number|id|code|usage"
)
_ID_WORDS = "id|no|number$|code|zip|year"


def _audit_adjustment(table: TypedTable, index: int) -> Finding:
    """The effect that the header suggests, and the mappings that would apply it."""
    parser, header, is_periods = table.parser, table.mapping.header[index], table.shape == "periods"
    is_number = parser.holds_numbers(index) and not has_word(header, r"\w*id|code|count|number")
    is_price = table.amount_name == "amount" and not table.mapping.export.get("is_net")
    is_gross = is_price and not has_word(table.get_header("amount"), "net|total|billed|paid")
    amount_header = table.get_header(table.amount_name)
    is_gross |= has_word(amount_header, "list|gross") or _is_fee(amount_header)
    discounts = [
        i for i, role in table.roles.items() if role.startswith("discount")
    ] or table.explained_indexes
    if has_word(header, _DISCOUNT_WORDS) and is_gross:
        if has_word(header, "duration|months|end|ends|until|expir\\w*") and is_periods:
            return "may limit a discount", {}
        if not discounts and (is_number or is_periods) and not has_word(header, "eligible"):
            is_percent = has_word(header, "%|percent|pct|rate") or "%" in parser.list_signs([index])
            name = "discount_percent" if is_percent else "discount_amount"
            return "may be a discount", {
                "To subtract it": map_revenue_columns(**{name: header})
            } if is_number else {}
    if has_word(header, _REVERSAL_WORDS) and is_number and is_price and not is_periods:
        name = "discount_amount" if has_word(header, "credit|credited") else "refunded_amount"
        return "may reverse the amount", {"To apply it": map_revenue_columns(**{name: header})}
    if is_periods and is_number and has_word(header, _PRICE_CHANGE_WORDS) and has_word(header, _MONEY_WORDS):
        return "may change the price", {}
    if is_number and has_word(header, _MOVEMENT_WORDS) and has_word(amount_header, "^new"):
        return "may be a further change in MRR", {}
    return _audit_rival_amount(table, index) if is_number else None


def _audit_other_measure(table: TypedTable, index: int) -> Finding:
    """An annual amount beside a monthly one, or the reverse, that applies to some rows in its place."""
    parser, header, name = table.parser, table.mapping.header[index], table.amount_name
    is_other = {"mrr": "arr", "arr": "mrr"}.get(name, "") in rank_canonical_names(header, "revenue")
    if not is_other or table.shape == "wide" or not parser.holds_numbers(index):
        return None
    converted = "round({column} / 12, 4)" if name == "mrr" else "{column} * 12"
    if parser.has_rows(f"{table[name]} is null and regexp_matches(c{index}::varchar, '[1-9]')"):
        remedy = correct_amount(table, index, f"coalesce({{amount}}, {converted})")
        return f"may apply where {table.get_header(name)!r} is empty", {"If it does": remedy}
    if name != "mrr" or not _is_fee(table.get_header(name)):
        return None
    for billing in (i for i in range(len(parser.header)) if holds_intervals(parser, i)):
        yearly = quote_list(value for value in parser.sample_values(billing) if parse_months(value) == 12)
        difference = f"abs({parser.parse_numbers({index: ''})[index]} - 12 * {table[name]})"
        if parser.has_rows(f"{parser.get_text(billing)} in {yearly} and {difference} > 0.5"):
            template = f"if({quote_identifier(parser.header[billing])} in {yearly}, {converted}, {{amount}})"
            return "may be the price of annual plans", {"If it is": correct_amount(table, index, template)}
    return None


def _audit_recurring_part(table: TypedTable, index: int) -> Finding:
    """A column that gives the recurring or one-off part of an amount that is not said to recur."""
    header, name = table.mapping.header[index], table.amount_name
    amount_header = table.get_header(name)
    is_recurring = has_word(
        amount_header, r"\w*mrr\w*|arr|acv|recurring|subscription|monthly|annual|price|fee"
    )
    if is_recurring or table.shape in ("wide", "movements") or not table.parser.holds_numbers(index):
        return None
    if has_word(header, "one ?(time|off)|non ?recurring") and has_word(header, "revenue|amount"):
        remedy = correct_amount(table, index, "{amount} - coalesce({column}, 0)")
        return f"may be included in {amount_header!r}", {"To subtract it": remedy}
    if has_word(header, "(recurring|subscription) (revenue|amount)"):
        remedy = map_revenue_columns(**{name: header})
        return f"may be the recurring part of {amount_header!r}", {"To use it": remedy}
    return None


def _audit_component(table: TypedTable, index: int) -> Finding:
    """A second recurring amount, where the header of the first does not say that it is the total."""
    header, amount_header = table.mapping.header[index], table.get_header(table.amount_name)
    if table.shape not in ("months", "periods") or has_word(amount_header, "(sub)?total|net|ending"):
        return None
    if not table.parser.holds_numbers(index) or holds_flags(table.parser, index):
        return None
    is_addition = has_word(header, "add ?ons?") and has_word(header, _MONEY_WORDS)
    if has_word(header, _COMPONENT_WORDS) and not has_word(header, f"{_UNRELATED_AMOUNT_WORDS}|add ?ons?"):
        # A column called MRR is the whole of it, and so is any amount that the second merely restates.
        is_whole = amount_header.lower() not in ("amount", "price") and not (
            _is_fee(amount_header) or table.is_configured(table.amount_name)
        )
        is_addition = not is_whole and not rank_canonical_names(header, "revenue").keys() & {"mrr", "arr"}
    if not is_addition:
        return None
    return f"may be on top of {amount_header!r}", {
        "To add it": correct_amount(table, index, "{amount} + coalesce({column}, 0)")
    }


def _audit_rate(table: TypedTable, index: int) -> Finding:
    """A percentage that says how much of the amount is MRR."""
    header, amount_header = table.mapping.header[index], table.get_header(table.amount_name)
    if not table.parser.holds_numbers(index):
        return None
    is_gross = has_word(amount_header, "gross|inc|incl|including") and "included_tax" not in table
    if is_gross and has_word(header, "(tax|vat|gst) (rate|percent|pct|%)"):
        template = f"round({{amount}} / (1 + coalesce({build_percentage(table, index)}, 0)), 4)"
        return f"may be included in {amount_header!r}", {
            "To remove it": correct_amount(table, index, template)
        }
    if len(table.parser.sample_values(index)) < 2:
        return None
    if has_word(header, "^((win|close) )?probability( %)?$") and "status" not in table.roles.values():
        remedy = filter_rows(table, index, f"{build_percentage(table, index)} = 1")
        return "may mark deals that are not won", {"To keep only those at 100%": remedy}
    if has_word(header, "split|allocation") and not has_word(header, "amount|mrr|arr"):
        remedy = correct_amount(table, index, f"{{amount}} * coalesce({build_percentage(table, index)}, 1)")
        return "may be the row's share of the amount", {"If it is": remedy}
    return None


def _audit_sign(table: TypedTable, index: int) -> Finding:
    """A column of few values that may say which amounts are negative, where none is."""
    parser, header = table.parser, table.mapping.header[index]
    words = "direction|sign(?! (up|in|on|off))|dr cr|debit credit|d c"
    if table.shape == "movements" and "line_type" not in table.roles.values():
        words += r"|movement|event|action|reason|type|churn\w*|cancel\w*|downgrade\w*"
    if not has_word(header, words) or parser.holds_dates(index):
        return None
    is_flag = holds_flags(parser, index)
    if (
        parser.holds_numbers(index) and not is_flag and len(parser.sample_values(index)) > 2
    ) or parser.has_rows(f"{table[table.amount_name]} < 0"):
        return None
    rows = parser.warehouse.fetch_rows(
        f"select {parser.get_text(index)} from {parser.group_cells(index)} where c{index} is not null "
        f"order by row_count, 1 limit {MAX_CATEGORY_VALUES + 1}"
    )
    if len(rows) > MAX_CATEGORY_VALUES or (len(rows) < 2 and table.shape != "movements"):
        return None
    return "may give the sign of amounts that are all positive", {
        f"If {value!r} reduces MRR": correct_amount(
            table, index, f"if({{column}} = {quote_literal(value)}, -1, 1) * {{amount}}"
        )
        for (value,) in rows[:3]
    }


def _audit_factor(table: TypedTable, index: int) -> Finding:
    """A column of numbers by which the amount or its dates may have to be scaled or shifted."""
    parser, header = table.parser, table.mapping.header[index]
    values = [value for value in parser.sample_values(index) if not re.fullmatch(r"1(\.0*)?", value)]
    if (
        not (values and parser.holds_numbers(index))
        or has_word(header, _ID_WORDS)
        or parser.holds_dates(index)
    ):
        return None
    if has_word(header, "(fx|exchange|conversion) rate") and "currency" not in table:
        return (
            None
            if has_word(table.get_header(table.amount_name), "usd|eur|gbp")
            else ("may convert a currency", {})
        )
    if (
        has_word(header, "(trial|free) (period )?(days|months|length)|(days|months) free")
        and table.shape == "periods"
    ):
        remedy = delay_start(table, index, "months" if has_word(header, "months") else "days")
        return None if "trial_end" in table else ("may delay the start of MRR", {"If it does": remedy})
    if not all(value.isdigit() for value in values):
        return None
    roles = table.roles.values()
    if (
        "interval" in table
        and "interval_count" not in roles
        and has_word(header, "intervals?|every|frequency|^(duration|length|count)$")
    ):
        return "may count the interval", {"If it does": map_revenue_columns(interval_count=header)}
    amount_header = table.get_header(table.amount_name)
    is_factor = has_word(amount_header, UNIT_PRICE_WORDS) or (
        has_word(amount_header, "price") and has_word(header, "quantity|qty|seats?|licen[cs]es?|units")
    )
    if is_factor and "quantity" not in table and not table.is_configured("quantity"):
        return "may multiply the unit price", {"If it does": map_revenue_columns(quantity=header)}
    return None


def _audit_rival_amount(table: TypedTable, index: int) -> Finding:
    """A second column whose header fits the amount exactly as well as the one that was chosen."""
    name, header = table.amount_name, table.mapping.header[index]
    rank = rank_canonical_names(header, "revenue").get(name)
    chosen = table.get_header(name)
    is_chosen = table.is_configured(name) or name in table.mapping.export.get("columns", {})
    is_taxed_total = (
        "tax" in table.mapping.indexes and has_word(chosen, "subtotal") and has_word(header, "total")
    )
    if (
        rank is None
        or is_chosen
        or is_taxed_total
        or rank != rank_canonical_names(chosen, "revenue").get(name)
    ):
        return None
    return f"may be the amount in place of {chosen!r}", {"To use it": map_revenue_columns(**{name: header})}


def _is_fee(header: str) -> bool:
    """Whether `header` names a price, which may exclude other charges and discounts, and not a metric."""
    return has_word(header, "price|fee|rate") and not has_word(header, "net|total|final|discounted")


AUDITS = (
    _audit_adjustment,
    _audit_other_measure,
    _audit_recurring_part,
    _audit_component,
    _audit_rate,
    _audit_sign,
    _audit_factor,
)
