"""The unit of revenue's amounts: cents or thousands, and MRR or ARR, as its headers, titles or vendor say."""

from clv_dagster.ingest.column_mapping import HEADERS
from clv_dagster.ingest.parsing.columns import quote_list
from clv_dagster.ingest.parsing.names import has_word
from clv_dagster.ingest.remedies import map_revenue_columns
from clv_dagster.ingest.revenue.intervals import MONTHLY_WORDS, YEARLY_WORDS
from clv_dagster.ingest.shapes import MONEY_COLUMNS
from clv_dagster.ingest.typed_table import TypedTable
from clv_dagster.warehouse.sql_models import quote_literal

_UNIT_WORDS = {
    "cents": "cents?|pence",
    "minor": "minor",
    "thousands": "thousands|k|000s|in 000|(usd|eur|gbp) 000",
    "millions": "millions",
}
_UNIT_NAMES = {
    "cents": "cents",
    "minor": "minor units, such as cents",
    "thousands": "thousands",
    "millions": "millions",
}
# Below one major unit, a typical amount is implausible: card processors reject most such charges.
MIN_MEDIAN_MINOR_UNITS = 100


def collect_measure_labels(table: TypedTable) -> None:
    """A column that holds only a unit, or names the measure ARR, says what a title would."""
    for index in table.mapping.unmapped_indexes:
        values = table.parser.sample_values(index) if table.parser.is_text(index) else []
        names = {value.lower() for value in values}
        if len(values) == 1 and has_word(table.mapping.header[index], "units?|scale|denomination"):
            table.labels += values
        elif "arr" in names and "mrr" not in names:
            table.labels.append("ARR")


def convert_units(table: TypedTable) -> None:
    """Bring every column of money to major units."""
    header = table.get_header(table.amount_name)
    units = table.settings.amount_units or _find_units([header]) or _find_units(table.labels)
    units = units or _get_export_units(table)
    if units != "major":
        table.add_note("amount_units", f"Amounts are read as {_UNIT_NAMES[units]}.")
    table.unit_conversion = _build_conversion(table, units)
    for name in (name for name in MONEY_COLUMNS if name in table):
        own_units = name != table.amount_name and _find_units([table.get_header(name)])
        table[name] = f"{table[name]}{_build_conversion(table, own_units or units)}"


def _build_conversion(table: TypedTable, units: str) -> str:
    """The SQL operation that converts an amount in `units` to major units."""
    if units != "minor":
        return {"major": "", "cents": " / 100", "thousands": " * 1e3", "millions": " * 1e6"}[units]
    currency = table["currency"] if "currency" in table else quote_literal(table.settings.currency)
    cases = [
        f"when {currency} in {quote_list(codes)} then {n}" for n, codes in HEADERS["minor_units"].items()
    ]
    return f" / (case {' '.join(cases)} else 100 end)"


def _find_units(texts: list[str]) -> str:
    for text in texts:
        if any(mark in text.lower() for mark in ("$k", "€k", "£k", "$000", "$'000", "(000", "('000")):
            return "thousands"
        if units := next((units for units, words in _UNIT_WORDS.items() if has_word(text, words)), ""):
            return units
    return ""


def _get_export_units(table: TypedTable) -> str:
    """The vendor's units, unless the amounts look as if they have already been converted."""
    export, parser, amount = table.mapping.export, table.parser, table[table.amount_name]
    if "id_prefix" in export and not parser.has_rows(
        f"starts_with({table['line_id']}, '{export['id_prefix']}')"
    ):
        table.mapping.export = export = {}
    if (units := export.get("units", "major")) == "major":
        return units
    # An annual price in minor units gives MRR in twelfths.
    median, fraction_share = parser.fetch_row(
        f"median(abs({amount})), avg((abs(12 * {amount} - round(12 * {amount})) > 0.07)::integer)",
        f"{amount} != 0",
    )
    if median and (median < MIN_MEDIAN_MINOR_UNITS or fraction_share > 0.05):
        table.raise_error(
            f"a {export['title']} export has amounts in {_UNIT_NAMES[units]}, but these look converted: "
            f"their median is {median:,.2f}.",
            {
                "If they are in major units, such as dollars": {"amount_units": "major"},
                "If they are not converted": {"amount_units": units},
            },
        )
    return units


def resolve_annual_amounts(table: TypedTable) -> None:
    """Read the amounts as ARR if their header does not say that they are monthly, and the title says ARR."""
    name, header = table.amount_name, table.get_header(table.amount_name)
    if name not in ("mrr", "mrr_change") or has_word(header, MONTHLY_WORDS):
        return
    annual_name = name.replace("mrr", "arr")
    if has_word(header, YEARLY_WORDS):
        table.raise_error(
            f"{header!r} is mapped to {name}, but its name says that it is annual.",
            {"To divide it by 12": map_revenue_columns(**{name: None, annual_name: header})},
        )
    if table.is_configured(name):
        return
    # In a wide table, the corner cell and the month headers may name the measure too.
    indexes = (0, *table.mapping.month_indexes) if table.shape == "wide" else ()
    texts = [*table.labels, *(table.mapping.header[index] for index in indexes)]
    is_annual = any(has_word(text, "arr|annual recurring|annuali[sz]ed") for text in texts)
    if (
        is_annual
        and not table.settings.wide_values
        and any(has_word(t, "mrr|monthly recurring") for t in texts)
    ):
        remedies = {f"If the amounts are {value.upper()}": {"wide_values": value} for value in ("arr", "mrr")}
        table.raise_error("its titles and totals mention both ARR and MRR.", remedies)
    if (table.settings.wide_values or ("arr" if is_annual else "mrr")) == "arr":
        table[annual_name] = table.values.pop(name)
        table.add_note("annual_amounts", "Amounts are read as ARR, and divided by 12.")


def resolve_converted_currency(table: TypedTable) -> None:
    """An amount whose header names a currency is in that currency, whatever the currency column says."""
    header = table.get_header(table.amount_name)
    code = next(
        (code for code in ("usd", "eur", "gbp", "cad", "aud", "chf", "jpy", "inr") if has_word(header, code)),
        "",
    )
    if code and "currency" in table and not table.is_configured("currency"):
        table.discard_columns("currency")
        table["currency"] = quote_literal(code.upper())
