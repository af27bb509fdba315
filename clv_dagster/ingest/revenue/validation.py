"""Tests of the typed rows of revenue that show a wrong shape, with the settings that give the right one."""

import re
from typing import Any

from clv_dagster.errors import UserError
from clv_dagster.ingest.column_mapping import ColumnMapping
from clv_dagster.ingest.parsing.columns import MISSING, quote_list
from clv_dagster.ingest.parsing.intervals import find_months
from clv_dagster.ingest.parsing.names import has_word, normalize_words
from clv_dagster.ingest.remedies import map_revenue_columns, wrap_revenue_query
from clv_dagster.ingest.revenue.status_words import interpret_value
from clv_dagster.ingest.revenue.statuses import holds_movement_types
from clv_dagster.ingest.revenue.versions import has_plans, is_history, list_exit_plans
from clv_dagster.ingest.typed_table import TypedTable
from clv_dagster.warehouse.sql_models import quote_identifier, quote_literal

_CHANGE_VALUE = "(plan |price )?(upgrade|amendment|change)"
MIN_ERASED_ROWS = 3
MIN_SUMMED_CUSTOMERS = 4  # with fewer, a match is too likely to be chance
MAX_TRIAL_DAYS = 31
_LAGGING_PERIODS = (
    "its periods are one billing cycle late, "
    "as in a Stripe invoice's Period Start and Period End. Export invoice "
    "lines, or all columns of the invoices, which include Minimum Line Item Period Start (UTC)."
)


def reject_lagging_export(mapping: ColumnMapping) -> None:
    if mapping.get_header("period_start") in mapping.export.get("lagging_headers", ()):
        raise UserError(_LAGGING_PERIODS)


def validate_revenue(table: TypedTable, relation: str) -> None:
    """Raise `UserError` if the rows in `relation` contradict the shape in which they were read."""
    columns = table.parser.warehouse.get_columns(relation)
    keys = [name for name in ("customer_id", "product", "subscription_id", "item_id") if name in columns]
    is_included = "exclusion is null" if "exclusion" in columns else "true"
    included = f"(from {relation} where customer_id is not null and {is_included})"
    validators = {
        "months": (
            _reject_event_rows,
            _reject_snapshots,
            _reject_blank_product_totals,
            _reject_total_customer,
        ),
        "periods": (
            _reject_blank_prices,
            _reject_blank_intervals,
            _reject_erased_amounts,
            _reject_overlapping_periods,
            _reject_unsigned_reductions,
            _reject_overlapping_changes,
        ),
        "wide": (_reject_total_customer,),
        "payments": (_reject_monthly_rows,),
        "invoices": (_reject_subscription_rows, _reject_lagging_periods, _reject_overlapping_totals),
    }
    for validate in validators.get(table.shape, ()):
        validate(table, included, ", ".join(keys))


def _fetch_row(table: TypedTable, sql: str) -> tuple[Any, ...]:
    rows = table.parser.warehouse.fetch_rows(sql)
    return rows[0] if rows else ()


def _reject_event_rows(table: TypedTable, rows: str, key: str) -> None:
    """Rows that are typed as new or churn, and are not monthly, are events and not balances."""
    mapping = table.mapping
    indexes = [
        *mapping.unmapped_indexes,
        *(i for name, i in mapping.indexes.items() if name in ("status", "line_type")),
    ]
    is_typed = any(holds_movement_types(table, index) for index in indexes)
    if not is_typed or table.settings.trust_months:
        return
    name = table.amount_name
    is_sparse, has_zeros = _fetch_row(
        table,
        f"""select avg((gap > 1)::integer) > 0.5, bool_or({name} = 0) from (
            select {name}, date_diff('month', lag(month) over (partition by {key}
                order by month), month) as gap
            from {rows}
        )""",
    )
    if is_sparse:
        date, amount = table.get_header("month"), table.get_header(name)
        movements = map_revenue_columns(**{"month": None, name: None, "date": date, f"{name}_change": amount})
        log = map_revenue_columns(month=None, start_date=date, end_date="", **{name: amount})
        remedies = {
            f"If {amount!r} is the change": movements,
            f"If {amount!r} is the new total": log | {"overlapping_rows": "replace"},
        }
        problem = "its rows are events, such as new and churn, and not a balance for every month."
        table.raise_error(problem, dict(reversed(remedies.items())) if has_zeros else remedies)


def _reject_snapshots(table: TypedTable, rows: str, key: str) -> None:
    """Several dates in one month are snapshots or a cycle of days, unless few customers have them."""
    if table.settings.trust_months or table.settings.overlapping_rows or "version_key" in table:
        return
    if not _fetch_row(
        table, f"select count(*) > count(distinct last_day(month)) from (select distinct month from {rows})"
    )[0]:
        return
    name = table.amount_name
    snapshot_share, cycle_days = _fetch_row(
        table,
        f"""select max(snapshot_share), min(cycle_days) from (
            select
                if(count(*) > 1 or min(date_count) > 2, avg((date_count > 1
                    and cycle_days is null)::integer), 0) as snapshot_share,
                min(cycle_days) as cycle_days
            from (
                select
                    last_day(month) as month_end,
                    count(distinct month) as date_count,
                    if(date_count = 2 and max(month) - min(month) >= 28, max(month) - min(month),
                        null) as cycle_days
                from {rows} where {name} > 0 group by {key}, month_end
            )
            group by month_end
        )""",
    )
    date, amount = table.get_header("month"), table.get_header(name)
    separate = {"If they are separate subscriptions": {"overlapping_rows": "add"}}
    if (snapshot_share or 0) > 0.5:
        table.raise_error(
            f"customers have {amount!r} on many days of one month, and adding those up would multiply it.",
            {"If the rows are snapshots, of which the month's last counts": {"overlapping_rows": "replace"}}
            | separate,
        )
    if cycle_days and name == "mrr":
        changes = map_revenue_columns(month=None, mrr=None, payment_date=date, amount=amount)
        changes["billing_interval"] = "4 weeks" if cycle_days == 28 else "month"
        table.raise_error(
            f"some customers have two rows {cycle_days} days apart in one month, which would count twice.",
            {"If each row is a payment for one cycle": changes} | separate,
        )


def _reject_blank_prices(table: TypedTable, rows: str, key: str) -> None:
    """A live subscription with no price, such as a tiered one, would silently be left out."""
    if table.amount_name != "amount":
        return
    # In a log of plan changes, a plan such as "churn" has no price and ends the one before it.
    exit_plans = list_exit_plans(table)
    is_live = f"coalesce(product not in {quote_list(exit_plans)}, true)" if exit_plans else "true"
    count, first_row = _fetch_row(
        table, f"select count(*), min(input_row) from {rows} where amount is null and {is_live}"
    )
    if count:
        header = table.get_header("amount")
        changes = wrap_revenue_query(table.settings, "*", f"where {quote_identifier(header)} is not null")
        table.raise_error(
            f"column {header!r} is empty in {count} subscriptions, "
            f"such as row {first_row}. Tiered and metered "
            "prices have no unit amount: fill them in, or export invoice lines.",
            {"If these subscriptions are free": changes},
        )


def _reject_blank_intervals(table: TypedTable, rows: str, key: str) -> None:
    """A row with no interval is a one-off charge, which is doubtful if it is all that a customer has."""
    if "interval" not in table or table.settings.billing_interval:
        return
    example = _fetch_row(
        table,
        f"""select min(input_row) from {rows} where amount > 0 group by customer_id
        having count("interval") = 0 and bool_or(coalesce(end_date - start_date > 1, true))
        order by 1 limit 1""",
    )
    if example:
        table.raise_error(
            f"some subscriptions have no interval, such as row {example[0]}.",
            {
                "If they are monthly": {"billing_interval": "month"},
                "If they are one-off charges": {"billing_interval": "once"},
            },
        )


def _reject_erased_amounts(table: TypedTable, rows: str, key: str) -> None:
    """Some exports hold today's MRR, which is zero in every row that has ended."""
    if "has_ended" not in table:
        return
    name = table.amount_name
    is_erased, example = _fetch_row(
        table,
        f"""select count_if(has_ended) >= {MIN_ERASED_ROWS} and not bool_or(has_ended and amount > 0)
                and avg((amount > 0)::integer) filter (not has_ended) > 0.9,
            min(input_row) filter (has_ended)
        from (
            select input_row, has_ended, coalesce({name}, 0) as amount from {rows}
            where coalesce(end_date - start_date > {MAX_TRIAL_DAYS}, true)
        )""",
    )
    if is_erased:
        header = table.get_header(name)
        remedy = wrap_revenue_query(table.settings, "*", f"where {quote_identifier(header)} > 0")
        table.raise_error(
            f"column {header!r} is zero in every row that has ended, such as row {example}, so past MRR "
            "and churn would be too low. Export what each subscription paid before it ended.",
            {"To read only the live subscriptions, with an assumed churn rate": remedy},
        )


def _reject_blank_product_totals(table: TypedTable, rows: str, key: str) -> None:
    """A row with no product that equals the sum of the customer's other rows is their subtotal."""
    if "product" not in table or table.settings.overlapping_rows == "add":
        return
    name = table.amount_name
    (share,) = _fetch_row(
        table,
        f"""select avg((abs(blank - named) < 0.015)::integer) from (
            select sum({name}) filter (product is null) as blank,
                sum({name}) filter (product is not null) as named
            from {rows} semi join (from {rows} where product is null) using (customer_id)
            group by customer_id, month
        )""",
    )
    if (share or 0) > 0.9:
        header = table.get_header("product")
        remedy = wrap_revenue_query(table.settings, "*", f"where {quote_identifier(header)} is not null")
        table.raise_error(
            f"rows with no {header!r} equal the sum of the customer's other rows.",
            {"If they are subtotals": remedy, "If they add up": {"overlapping_rows": "add"}},
        )


def _reject_total_customer(table: TypedTable, rows: str, key: str) -> None:
    """A customer whose amounts equal those of all the others together is their total, whatever its name."""
    example = _fetch_row(
        table,
        f"""select arg_max(customer_id, total) from (
            select customer_id, sum({table.amount_name}) as total from {rows} group by all
        )
        having count_if(total > 0) > {MIN_SUMMED_CUSTOMERS}
            and abs(2 * max(total) / sum(total) - 1) < 1e-4""",
    )
    if example and table.settings.overlapping_rows != "add":
        column = quote_identifier(table.get_header("customer_id"))
        remedy = wrap_revenue_query(
            table.settings, "*", f"where {column}::varchar != {quote_literal(example[0])}"
        )
        table.raise_error(
            f"the amounts of {example[0]!r} equal the sum of all other customers.",
            {"If it is their total": remedy, "If it is a customer": {"overlapping_rows": "add"}},
        )


def _reject_overlapping_periods(table: TypedTable, rows: str, key: str) -> None:
    """Overlapping rows of one subscription and product may be versions of it, or items that add up."""
    has_end = table.mapping.indexes.keys() & {"end_date", "cancel_date", "churn_date"}
    identifier = next((name for name in ("item_id", "subscription_id", "line_id") if name in table), "")
    # An update time orders only the rows that share a start.
    is_ordered = "updated_at" in table
    is_resolved = "version_key" in table and (not is_ordered or is_history(table))
    if table.settings.overlapping_rows or is_resolved or (has_end and not identifier):
        return
    is_product = not has_plans(table) and "product" in table
    series = f"{key}, {identifier}" if has_end else "customer_id" + ", product" * is_product
    name = table.amount_name
    # Rows with their own ids and their own ends are separate items.
    is_open = "lag(end_date) over series is null"
    overlaps = f"({is_open} or lag(end_date) over series > start_date + 1)"
    overlaps = is_open if "line_id" in table and identifier != "line_id" else overlaps
    example = _fetch_row(
        table,
        f"""select customer_id, input_row from {rows}
        where {name} >= 0 {f"and {identifier} is not null" if has_end else ""}
        window series as (partition by {series} order by start_date, end_date, input_row)
        qualify lag({name}) over series > 0 and if(
            lag(start_date) over series < start_date,
            {overlaps},
            {not is_ordered} and lag({name}) over series = {name}
                and lag(end_date) over series is distinct from end_date
        )
        order by input_row limit 1""",
    )
    if example:
        table.raise_error(
            f"rows of one subscription overlap, such as row {example[1]} of customer {example[0]!r}.",
            {
                "If each row replaces the one before it": {"overlapping_rows": "replace"},
                "If they add up": {"overlapping_rows": "add"},
            },
        )


def _reject_unsigned_reductions(table: TypedTable, rows: str, key: str) -> None:
    """A positive row that is typed as a downgrade must not add to the row that it reduces."""
    index = table.mapping.indexes.get("line_type")
    if index is None or table.settings.overlapping_rows or "version_key" in table:
        return
    values = [v for v in table.parser.sample_values(index) if interpret_value(v, "movement") == "decrease"]
    if not values:
        return
    if _overlaps_earlier_rows(table, rows, f"{table.parser.get_text(index)} in {quote_list(values)}"):
        table.raise_error(
            f"rows of type {values[0]!r} have positive amounts, and would add to the rows that they overlap.",
            {
                "If the amount is the reduction": {"statuses": dict.fromkeys(values, "credit")},
                "If each row replaces the one before it": {"overlapping_rows": "replace"},
                "If they add up": {"overlapping_rows": "add"},
            },
        )


def _reject_overlapping_changes(table: TypedTable, rows: str, key: str) -> None:
    """A row that is called an upgrade, or gives the previous amount, may replace the row that it overlaps."""
    if table.settings.overlapping_rows or "version_key" in table:
        return
    parser = table.parser
    typed = [(index, "") for index, role in table.roles.items() if role == "line_type"]
    for index, header in table.list_unused_columns() + typed:
        values = parser.sample_values(index)
        if has_word(header, "(previous|prior|old) (mrr|arr|amount|price|plan)"):
            condition = f"{parser.get_text(index, (*MISSING, '0', '0.0', '0.00'))} is not null"
        elif changes := [value for value in values if re.fullmatch(_CHANGE_VALUE, normalize_words(value))]:
            condition = f"{parser.get_text(index)} in {quote_list(changes)}"
        else:
            continue
        if _overlaps_earlier_rows(table, rows, condition):
            table.raise_error(
                f"rows that column {table.mapping.header[index]!r} marks as changes overlap earlier rows.",
                {
                    "If each row replaces the one before it": {"overlapping_rows": "replace"},
                    "If they add up": {"overlapping_rows": "add"},
                },
            )


def _overlaps_earlier_rows(table: TypedTable, rows: str, condition: str) -> bool:
    """Whether nearly all positive rows that meet `condition` start before one of their customer's ends."""
    (share,) = _fetch_row(
        table,
        f"""select avg(is_overlapping::integer) from (
            select input_row, coalesce(max(coalesce(end_date, 'infinity')) over (
                partition by customer_id order by start_date, input_row
                rows unbounded preceding exclude current row
            ) > start_date + 1, false) as is_overlapping
            from {rows} where {table.amount_name} > 0
        ) semi join (select input_row from {table.parser.relation} where {condition}) using (input_row)""",
    )
    return (share or 0) > 0.9


def _reject_monthly_rows(table: TypedTable, rows: str, key: str) -> None:
    """Rows with a longer interval that recur every month are not payments for that interval."""
    (share,) = _fetch_row(
        table,
        f"""select avg((gap between 28 and 31)::integer) from (
            select period_start - lag(period_start) over (partition by {key} order by period_start) as gap
            from {rows} where amount > 0 and "interval" > 1
        )""",
    )
    if (share or 0) <= 0.5 or table.settings.overlapping_rows == "add":
        return
    date, amount, interval = map(table.get_header, ("payment_date", "amount", "interval"))
    monthly = map_revenue_columns(payment_date=None, amount=None, month=date, mrr=amount, interval="")
    remedies = {f"If {amount!r} is per month": monthly, "If each is a payment": {"overlapping_rows": "add"}}
    if interval and "interval_count" not in table.roles.values():
        values = table.parser.sample_values(table.mapping.indexes["interval"])
        cases = " ".join(f"when {quote_literal(value)} then {find_months(value) or 1:g}" for value in values)
        price = quote_identifier(amount)
        columns = f"* replace (round({price} / case {quote_identifier(interval)} {cases} end, 4) as {price})"
        changes = monthly | wrap_revenue_query(table.settings, columns)
        remedies = {f"If {amount!r} is the price in force for each interval": changes} | remedies
    table.raise_error("rows with an interval of several months recur every month.", remedies)


def _reject_subscription_rows(table: TypedTable, rows: str, key: str) -> None:
    """Rows that are open-ended, or span several of their own intervals, are subscriptions."""
    is_total = has_word(table.get_header("amount"), "total contract|tcv")
    months = "billing_months" if "billing_months" in table and not is_total else "null"
    (share,) = _fetch_row(
        table,
        f"""select avg(coalesce(period_end is null
            or period_end - period_start > 50 * {months}, false)::integer)
        from {rows} where period_start is not null and amount > 0""",
    )
    if (share or 0) > 0.3 and "invoice_id" not in table and not table.mapping.configured.get("period_start"):
        start, end, amount = map(table.get_header, ("period_start", "period_end", "amount"))
        price = {"amount": amount} if "billing_months" in table else {"amount": None, "mrr": amount}
        table.raise_error(
            "its rows look like subscriptions and not invoice lines: many have no end, "
            "or outlast their interval.",
            {
                f"If {amount!r} is a recurring price": map_revenue_columns(
                    start_date=start, end_date=end, **price
                ),
                "If it is the total for the period": map_revenue_columns(period_start=start),
            },
        )


def _reject_lagging_periods(table: TypedTable, rows: str, key: str) -> None:
    """In a lagging export, the first invoice has an empty period, and the second has the first's."""
    (share,) = _fetch_row(
        table,
        f"""select avg(is_lagging::integer) from (
            select bool_or(next.amount is not null) as is_lagging
            from (from {rows} where amount > 0) as line
            left join (from {rows} where period_start = period_end) as next
                using (customer_id, period_start, amount)
            where line.period_end > line.period_start
            group by customer_id
        )""",
    )
    if (share or 0) > 0.5:
        raise UserError(_LAGGING_PERIODS)


def _reject_overlapping_totals(table: TypedTable, rows: str, key: str) -> None:
    """Overlapping invoices hold lines of different periods, so their totals cannot be spread evenly."""
    if not table.mapping.export.get("has_totals") or table.settings.overlapping_rows == "add":
        return
    series = f"{table['customer_id']}, {table['is_recurring']}"
    example = _fetch_row(
        table,
        f"""select input_row from {table.parser.relation} semi join {rows} using (input_row)
            where {table["amount"]} > 0
        qualify {table["period_start"]} + 3 < lag({table["period_end"]}) over (
            partition by {series} order by {table["period_start"]}, {table["period_end"]}
        ) order by 1 limit 1""",
    )
    if example:
        raise UserError(
            f"invoices of one subscription have overlapping periods, "
            f"such as row {example[0]}. Their totals mix "
            "prorations or usage in arrears with the recurring charge. Export invoice lines or MRR per "
            "subscriber."
        )
