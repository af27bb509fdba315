"""The amount of each row of revenue, after quantity, discounts, tax and sign."""

from clv_dagster.ingest.parsing.names import has_word
from clv_dagster.ingest.remedies import map_revenue_columns
from clv_dagster.ingest.revenue.meanings import RowMeanings
from clv_dagster.ingest.typed_table import TypedTable

UNIT_PRICE_WORDS = (
    r"unit|seat|each"
    r"|per (?!mo|y(ea)?r|annum|quarter|week|day|period|cycle|interval|term|bill|invoice|cent"
    r"|customer|account)\w+"
)
_TOTAL_WORDS = r"total|subtotal|net|line|billed|invoiced|paid|charge|\w*mrr\w*|arr|acv|tcv|revenue|value"
_NET_WORDS = "net|total|billed|invoiced|paid|discounted|final|after"
# An arithmetic relation between columns holds if this share of the rows that can show it is within a cent.
MIN_AGREEING_SHARE = 0.9


def compute_amounts(table: TypedTable, meanings: RowMeanings) -> None:
    """Replace the amount column with the row's net amount."""
    name = table.amount_name
    quantity = _resolve_quantity(table)
    tax_is_included = _is_tax_included(table)
    percent, deduction = _resolve_discounts(table)
    full_price = f"{table[name]}{quantity}"
    for column in (column for column in (name, "new_amount") if column in table):
        amount = f"{table[column]}{quantity}"
        table[column] = f"{amount}{percent}" + (f" - sign({amount}) * {deduction}" if deduction else "")
    if "discount_end" in table and (percent or deduction) and "new_amount" not in table:
        table["change_date"], table["new_amount"] = table["discount_end"], full_price
        table[name] = f"if({table['discount_end']} <= {table['start_date']}, {full_price}, {table[name]})"
    elif "discount_end" in table:
        table.discard_columns("discount_end")
    if tax_is_included:
        table["included_tax"] = table.values.pop("tax")
        table.roles[table.mapping.indexes["tax"]] = "included_tax"
    if "included_tax" in table and table.shape == "periods":
        table[name] = f"{table[name]} - coalesce({table.values.pop('included_tax')}, 0)"
    if "refunded_amount" in table:
        meanings.add_meaning(
            "unpaid", f"{table[name]} > 0 and abs({table['refunded_amount']}) >= {table[name]}"
        )
    table.discard_columns("tax", "gross_amount")
    _apply_signs(table, meanings)


def _holds_relation(table: TypedTable, amounts: list[str], where: str) -> bool:
    """Whether the amount column equals one of `amounts` in nearly all rows that meet `where`."""
    is_equal = " or ".join(f"abs({table[table.amount_name]} - ({amount})) < 0.0151" for amount in amounts)
    share = table.parser.fetch_row(f"avg(coalesce({is_equal}, false)::integer)", where)[0]
    return (share or 0) >= MIN_AGREEING_SHARE


def _list_gross_amounts(table: TypedTable) -> list[str]:
    return [table["gross_amount"], f"{table['gross_amount']} * {table['quantity']}"]


def _resolve_quantity(table: TypedTable) -> str:
    """The SQL operation that multiplies a unit price by the quantity, or '' if amounts are totals."""
    if "quantity" in table and _is_unit_price(table):
        return f" * coalesce({table['quantity']}, 1)"
    if "quantity" in table:
        del table.roles[table.mapping.indexes["quantity"]]
    return ""


def _is_unit_price(table: TypedTable) -> bool:
    header, quantity_header = table.get_header(table.amount_name), table.get_header("quantity")
    if table.is_configured("quantity") or table.mapping.export.get("is_unit_price"):
        return True
    if has_word(header, UNIT_PRICE_WORDS):
        return True
    is_price, amount, quantity = has_word(header, "price|rate"), table[table.amount_name], table["quantity"]
    is_total = has_word(header, _TOTAL_WORDS) or "gross_amount" in table or table.mapping.export.get("is_net")
    if (
        is_total
        or not (is_price or table.shape == "periods")
        or not table.parser.has_rows(f"{quantity} != 1")
    ):
        return False
    # A price list has few prices, so the reading that gives fewer distinct unit prices is the right one.
    plan = f"{table['product']}, {table['currency']}, {table['interval']}"
    price_count, ratio_count = table.parser.fetch_row(
        f"count(distinct ({plan}, {amount})), count(distinct ({plan}, round({amount} / {quantity}, 2)))",
        f"{quantity} > 0 and {amount} > 0",
    )
    # Seats may be informational beside a total or a flat price, but a quantity is not.
    is_quantity = has_word(quantity_header, "quantity|qty")
    if ratio_count < price_count or not (is_price or is_quantity or 2 * price_count <= ratio_count):
        return False
    if is_quantity and (is_price or price_count < ratio_count):
        return True
    remedies = {
        f"If {header!r} is the price of one": map_revenue_columns(quantity=quantity_header),
        f"If {header!r} is the total": map_revenue_columns(quantity=""),
    }
    return table.raise_error(
        f"it is not clear whether {header!r} must be multiplied by {quantity_header!r}.",
        remedies if is_price or price_count < ratio_count else dict(reversed(remedies.items())),
    )


def _is_tax_included(table: TypedTable) -> bool:
    """Tax is on top of the amount, unless that is a total or the other columns show otherwise."""
    if "tax" not in table or "included_tax" in table:
        return False
    if "gross_amount" not in table:
        return has_word(table.get_header("amount"), "total|gross|paid|inc|incl|including")
    discount = f"coalesce(abs({table['discount_amount']}), abs({table['discount']}), 0)"
    totals = [
        f"{gross} + {table['tax']} - {d}" for gross in _list_gross_amounts(table) for d in ("0", discount)
    ]
    return _holds_relation(table, totals, f"{table['tax']} != 0")


def _resolve_discounts(table: TypedTable) -> tuple[str, str]:
    """The SQL operation for a percentage discount and the SQL for a fixed one, each '' if none applies."""
    names = [name for name in ("discount", "discount_percent", "discount_amount") if name in table]
    names = [name for name in names if table.parser.has_rows(f"{table[name]} != 0")]
    if names and not any(map(table.is_configured, names)) and _is_net_of_discounts(table, names[0]):
        table.discard_columns(*names)
        table.explained_indexes |= {table.mapping.indexes[name] for name in names}
        return "", ""
    percent = deduction = ""
    for name in names:
        discount, index = f"abs({table[name]})", table.mapping.indexes[name]
        signs, largest = table.parser.list_signs([index]), table.parser.fetch_row(f"max({discount})")[0]
        header = table.get_header(name)
        has_unit = bool(signs or set(header) & set("%$€£")) or has_word(header, "cents|usd|eur|gbp")
        if name == "discount" and not has_unit and largest > 1:
            _reject_bare_discount(table, largest)
        is_fraction = name == "discount" and not has_unit and largest <= 1
        is_percent = "%" in (*signs, *header) or name == "discount_percent" or is_fraction
        if is_percent:
            percent = f" * (1 - coalesce({discount}, 0) / {1 if largest <= 1 and '%' not in signs else 100})"
        else:
            deduction = f"coalesce({discount}{table.unit_conversion * (name == 'discount')}, 0)"
    return percent, deduction


def _reject_bare_discount(table: TypedTable, largest: float) -> None:
    """Numbers under the header Discount are amounts if any exceeds 100. Otherwise they are ambiguous."""
    header = table.get_header("discount")
    if largest > 100:
        return
    remedies = {
        "If it is a percentage": map_revenue_columns(discount_percent=header),
        "If it is an amount": map_revenue_columns(discount_amount=header),
    }
    table.raise_error(
        f"column {header!r} could be a percentage or an amount.",
        remedies if table.shape == "periods" else dict(reversed(remedies.items())),
    )


def _is_net_of_discounts(table: TypedTable, name: str) -> bool:
    header = table.get_header(table.amount_name)
    if table.mapping.export.get("is_net") or has_word(header, _NET_WORDS):
        return True
    if "gross_amount" in table:
        discount, tax = f"abs({table[name]})", f"coalesce({table['tax']}, 0)"
        nets = [
            f"{gross} {operation} + {added}"
            for gross in _list_gross_amounts(table)
            for operation in (f"- {discount}", f"* (1 - {discount})", f"* (1 - {discount} / 100)")
            for added in ("0", tax)
        ]
        if _holds_relation(table, nets, f"{table[name]} != 0"):
            return True
    if has_word(header, r"\w*mrr\w*|arr|acv|revenue") and not has_word(header, "list|gross"):
        # MRR is usually net of discounts, but not always.
        discount_header = table.get_header(name)
        table.raise_error(
            f"it is not clear whether {header!r} is before or after {discount_header!r}.",
            {
                "If the discount is still to be applied": map_revenue_columns(**{name: discount_header}),
                f"If {header!r} is already net of it": {"ignored_columns": [discount_header]},
            },
        )
    return False


def _apply_signs(table: TypedTable, meanings: RowMeanings) -> None:
    """Credits and losses are negative, even if the export writes them as positive amounts."""
    name = table.amount_name
    for meaning in (
        meaning for meaning in ("credit", "decrease") if meaning in meanings and table.shape != "wide"
    ):
        is_match = meanings.match_meanings(meaning)
        if table.parser.fetch_row(
            f"{'max' if meaning == 'decrease' else 'sum'}(sign({table[name]})) > 0", is_match
        )[0]:
            table[name] = f"if({is_match}, -abs({table[name]}), {table[name]})"
            note = "Credits, discounts or losses are written as positive amounts, and are read as negative."
            table.add_note("unsigned_amounts", note)
