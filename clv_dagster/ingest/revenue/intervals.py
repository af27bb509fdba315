"""The billing interval of each row in months, from its unit and count columns or its current period."""

from clv_dagster.errors import UserError
from clv_dagster.ingest.parsing.columns import ColumnParser, quote_list
from clv_dagster.ingest.parsing.intervals import (
    MONTHS_PER_DAY,
    find_months,
    parse_interval_code,
    parse_months,
)
from clv_dagster.ingest.parsing.names import has_word
from clv_dagster.ingest.remedies import Changes, map_revenue_columns, wrap_revenue_query
from clv_dagster.ingest.revenue.flags import TRUE_WORDS, holds_flags, match_flag
from clv_dagster.ingest.typed_table import TypedTable
from clv_dagster.warehouse.sql_models import quote_identifier, quote_literal

PLAUSIBLE_MONTH_COUNTS = (0, 1, 2, 3, 4, 6, 9, 12, 18, 24, 36, 48, 60)
CYCLE_DAYS = (7, 14, 28, 30, 31, 60, 90, 91, 180, 182, 360, 365, 366, 730)
# 30, 90 and 360 days are within this fraction of 1, 3 and 12 months. 28 days is not.
WHOLE_MONTH_TOLERANCE = 0.02
# A plan that costs this many times a monthly one is not priced by the month.
MIN_ANNUAL_PRICE_RATIO = 6
MONTHLY_WORDS = r"\w*mrr\w*|month(ly)?|mo"
PER_YEAR_WORDS = "(per|a) (year|yr|annum)"
YEARLY_WORDS = "arr|acv|annual|annuali[sz]ed|yearly|year"


def resolve_interval(table: TypedTable) -> None:
    """Set `table['interval']` to months where amounts are for an interval, and remove the count."""
    if table.amount_name != "amount":
        _reject_price_as_mrr(table)
    is_required = "interval" in table.mapping.shape.required
    indexes = [table.mapping.indexes[name] for name in ("interval", "interval_count") if name in table]
    if is_required:
        table["interval"] = _snap_to_whole_months(_compute_months(table, indexes))
        _reject_contradicting_plans(table)
    elif table.shape != "months" and "interval" in table and _names_intervals(table, indexes[0]):
        # Beside MRR or a service period, the interval says only how often the customer is billed.
        table["billing_months"] = _compute_months(table, indexes)
    for name in ("interval", "interval_count"):
        if not is_required and "billing_months" not in table:
            table.discard_columns(name)
        elif name != "interval" or not is_required:
            table.values.pop(name, None)


def holds_intervals(parser: ColumnParser, index: int) -> bool:
    """Whether every sampled value is an interval in words, such as 'annual'."""
    values = parser.sample_values(index)
    return bool(values) and all(
        not value[-1].isdigit() and parse_months(value) is not None for value in values
    )


def implies_intervals(parser: ColumnParser, index: int) -> bool:
    """Whether the column is a flag such as is_annual."""
    return holds_flags(parser, index) and find_months(parser.header[index]) not in (None, 1)


def _names_intervals(table: TypedTable, index: int) -> bool:
    values = table.parser.sample_values(index)
    return bool(values) and all(not value.isdigit() and find_months(value) is not None for value in values)


def _compute_months(table: TypedTable, indexes: list[int]) -> str:
    parser, default = table.parser, _get_default_months(table)
    if len(indexes) == 1 and (months := _read_interval_header(table, indexes[0])):
        return months
    counts = [index for index in indexes if parser.holds_numbers(index)]
    units = [index for index in indexes if index not in counts and parser.sample_values(index)]
    if counts and not units and not has_word(parser.header[counts[0]], "days|months"):
        others = (
            index for index, header in table.list_unused_columns() if not has_word(header, "contract|term")
        )
        units = [index for index in others if holds_intervals(parser, index)]
    table.roles |= dict.fromkeys(counts[:1], "interval_count") | dict.fromkeys(units[:1], "interval")
    if units and default is None:
        _reject_unknown_intervals(table, units[0])
    unit = parser.parse_interval(units[0], default) if units else ""
    if counts:
        count = f"nullif({parser.parse_numbers({counts[0]: ''})[counts[0]]}, {0 if units else 'null'})"
        if not units or has_word(parser.header[counts[0]], "days|months"):
            return f"{count} * {_get_count_unit(table, counts[0], default)}"
        # "annual" beside 12 says the same thing twice.
        is_repetition = parser.fetch_row(f"bool_and({unit} = {count}) and max({count}) > 1")[0]
        return unit if is_repetition else f"{unit} * coalesce({count}, 1)"
    unit = unit or str(default or "null")
    if "current_period_start" not in table or "current_period_end" not in table:
        return unit
    # A quarterly plan whose unit is a month shows its count in the length of the current period.
    length = f"({table['current_period_end']} - {table['current_period_start']}) * {MONTHS_PER_DAY}"
    is_trial = f"coalesce({table['current_period_end']} <= {table['trial_end']}, false)"
    if unit == "null":
        return f"if({length} > 0.9, round({length}), {length})"
    count = f"({length} / nullif({unit}, 0))"
    is_multiple = f"round({count}) > 1 and abs({count} - round({count})) < 0.12 and not {is_trial}"
    return f"{unit} * if({is_multiple}, round({count}), 1)"


def _read_interval_header(table: TypedTable, index: int) -> str:
    """SQL for the months where the header is needed to read the values, as in is_annual. Otherwise ''."""
    parser, header = table.parser, table.mapping.header[index]
    if has_word(header, PER_YEAR_WORDS) and parser.holds_numbers(index):
        return f"12 / nullif({parser.parse_numbers({index: ''})[index]}, 0)"
    if implies_intervals(parser, index):
        return f"if({match_flag(table, index, TRUE_WORDS)}, {find_months(header)}, 1)"
    return ""


def _reject_unknown_intervals(table: TypedTable, index: int) -> None:
    unknown = [value for value in table.parser.sample_values(index) if parse_interval_code(value) is None]
    if not unknown:
        return
    header, value = table.mapping.header[index], unknown[0]
    column = quote_identifier(header)
    remedies = {
        f"If it is {interval!r}": wrap_revenue_query(
            table.settings,
            f"* replace (if({column} = {quote_literal(value)}, '{interval}', {column}) as {column})",
        )
        for interval in ("year", "6 months", "2 years", "quarter", "month", "once")
    }
    table.raise_error(f"column {header!r} has the interval {value!r}, which is not understood.", remedies)


def _get_default_months(table: TypedTable) -> float | None:
    setting = table.settings.billing_interval
    if setting and parse_months(setting) is None:
        raise UserError(
            f'billing_interval is {setting!r}. Set it to an interval such as "month" or "30 days".'
        )
    return parse_months(setting) if setting else None


def _get_count_unit(table: TypedTable, index: int, default: float | None) -> float:
    """The months in one unit of a column of bare numbers."""
    header, values = table.parser.header[index], table.parser.sample_values(index)
    if has_word(header, "days|months"):
        return MONTHS_PER_DAY if has_word(header, "days") else 1
    is_plausible = all(parse_months(value) in PLAUSIBLE_MONTH_COUNTS for value in values)
    if default is None and not is_plausible and all(parse_months(value) in CYCLE_DAYS for value in values):
        return MONTHS_PER_DAY
    if default is None and (not is_plausible or has_word(header, "frequency|count")):
        remedies: dict[str, Changes] = {
            f"If they are {unit}s": {"billing_interval": unit} for unit in ("day", "month")
        }
        remedies = dict(reversed(remedies.items())) if is_plausible else remedies
        column = quote_identifier(header)
        per_year = wrap_revenue_query(table.settings, f"* rename ({column} as payments_per_year)")
        table.raise_error(
            f"column {header!r} gives billing intervals with no unit: {', '.join(values[:5])}.",
            remedies | {"If they are payments per year": per_year},
        )
    return default or 1


def _snap_to_whole_months(months: str) -> str:
    return f"if(abs(({months}) / round({months}) - 1) < {WHOLE_MONTH_TOLERANCE}, round({months}), {months})"


def _reject_price_as_mrr(table: TypedTable) -> None:
    """Raise if the column that is read as MRR looks like a price for intervals other than a month."""
    header = table.get_header("mrr")
    if not header or has_word(header, MONTHLY_WORDS) or table.mapping.configured.get("interval") == "":
        return
    indexes = table.mapping.indexes
    name = next((name for name in ("interval", "interval_count") if name in table), "")
    candidates = [indexes[name]] if name else []
    if not name and table.shape == "periods":
        others = [*(index for index, _ in table.list_unused_columns()), indexes.get("term_months")]
        candidates = [index for index in others if index is not None and holds_intervals(table.parser, index)]
        candidates += [indexes["product"]] if "product" in table else []
    for index in candidates:
        values = [value for value in table.parser.sample_values(index) if name or not value.isdigit()]
        if not (intervals := [value for value in values if find_months(value) not in (None, 1)]):
            continue
        column, changes = table.mapping.header[index], map_revenue_columns(mrr=None, amount=header)
        if table.shape == "months":
            month = table.get_header("month")
            changes = map_revenue_columns(mrr=None, month=None, amount=header, payment_date=month)
        elif not name:
            changes = map_revenue_columns(mrr=None, amount=header, interval=column)
            changes["billing_interval"] = "month"
        table.raise_error(
            f"{header!r} is read as MRR, but column {column!r} has the interval {intervals[0]!r}.",
            {
                f"If {header!r} is the price for that interval": changes,
                "If it is per month in every row": map_revenue_columns(interval=""),
            },
        )


def _reject_contradicting_plans(table: TypedTable) -> None:
    """Raise if plans that are named annual have a monthly interval, but the price of a year."""
    if "product" not in table or table.is_configured("interval"):
        return
    plans = table.parser.sample_values(table.mapping.indexes["product"])
    months = {plan: find_months(plan) for plan in plans if not plan.isdigit()}
    annual, monthly = ([plan for plan in months if months[plan] == count] for count in (12, 1))
    if not (annual and monthly):
        return
    annual_price, monthly_price = (
        f"min({table['amount']}) filter ({table['product']} in {quote_list(names)})"
        for names in (annual, monthly)
    )
    is_monthly = f"{table['interval']} = 1 and {table['amount']} > 0"
    if table.parser.fetch_row(f"{annual_price} > {MIN_ANNUAL_PRICE_RATIO} * {monthly_price}", is_monthly)[0]:
        plan_header, header = table.get_header("product"), table.get_header("interval")
        table.raise_error(
            f"plans such as {annual[0]!r} are priced as for a year, but their interval is a month.",
            {
                "If the plan's name is right": map_revenue_columns(interval=plan_header, interval_count="")
                | {"billing_interval": "month"},
                "If the interval is right": map_revenue_columns(interval=header),
            },
        )
