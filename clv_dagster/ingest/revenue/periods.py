"""When a subscription or payment is in force, from its dates and its status."""

import re

from clv_dagster.ingest.parsing.columns import MISSING
from clv_dagster.ingest.parsing.names import has_word
from clv_dagster.ingest.remedies import map_revenue_columns
from clv_dagster.ingest.revenue.meanings import RowMeanings, get_configured_meanings
from clv_dagster.ingest.revenue.versions import has_plans, is_history
from clv_dagster.ingest.typed_table import TypedTable
from clv_dagster.warehouse.sql_models import quote_literal

# A trial that starts later than this after the subscription was added to one that already paid.
MAX_INITIAL_TRIAL_DELAY_DAYS = 3
# A payment that is this close to its due date renews the one before it.
RENEWAL_TOLERANCE_DAYS = 5
# Up to this share of active customers may have a renewal that is not yet recorded.
MAX_LAPSED_SHARE = 0.1
_MONTH_ONLY = r"\d{4}[-/]?\d\d?|\d\d?/\d{4}|[^\W\d]+\W*\d+"


def resolve_month_ends(table: TypedTable) -> None:
    """An end written as a month is inclusive if most ends then give whole years or adjoin a renewal."""
    start_name, end_name = (
        ("period_start", "period_end") if "period_end" in table else ("start_date", "end_date")
    )
    if end_name not in table:
        return
    values = table.parser.sample_values(table.mapping.indexes[end_name])
    if not values or not all(re.fullmatch(_MONTH_ONLY, value) for value in values):
        return
    customer, start, end = table["customer_id"], table[start_name], table[end_name]
    starts = f"(select ({customer}, {start}) from {table.parser.relation})"
    length = f"date_diff('month', {start}, {end})"
    inclusive_count, exclusive_count, end_count = table.parser.fetch_row(
        f"count_if({length} % 12 = 11 or {length} = 0 or ({customer}, last_day({end}) + 1) in {starts}), "
        f"count_if({length} > 0 and ({length} % 12 = 0 or ({customer}, {end}) in {starts})), count({end})"
    )
    if (inclusive_count or 0) > max(exclusive_count or 0, end_count / 2):
        table[end_name] = f"last_day({end})"


def resolve_periods(table: TypedTable, meanings: RowMeanings) -> None:
    """Set `end_date` to when each row stops being MRR, and narrow `meanings` to the rows that never are."""
    start = table["start_date"]
    latest_start = table.parser.fetch_row(f"max({start})", f"not {meanings.match_meanings('pending')}")[0]
    export_date = f"{quote_literal(latest_start)}::date"
    _resolve_cancellations(table, meanings)
    _resolve_late_trials(table, meanings)
    _resolve_interruptions(table, meanings, export_date)
    _resolve_lapsed_terms(table, meanings, export_date)
    if "ended" in meanings:
        months = f"coalesce({table['interval']}, {table['billing_months']}, 1)"
        paid_until = _add_months(table["last_payment_date"], months)
        last_known = f"coalesce({table['current_period_end']}, {paid_until}, {table['valid_from']})"
        table["end_date"] = (
            f"coalesce({table['end_date']}, if({meanings.match_meanings('ended')}, {last_known}, null))"
        )
        table["has_ended"] = meanings.match_meanings("ended")
        _reject_unmapped_end(table, meanings)
    if "linked_id" in table:
        _resolve_links(table)
    if "replaced" in meanings:
        _resolve_replacements(table, meanings)
    if "ended" in meanings or "non_renewing" in meanings:
        is_leaving = meanings.match_meanings("non_renewing")
        table["end_date"] = (
            f"coalesce({table['end_date']}, if({is_leaving}, {table['current_period_end']}, null))"
        )
        table["is_non_renewing"] = meanings.match_meanings("ended", "non_renewing")
        meanings.replace_meaning(
            "ended", f"{meanings.match_meanings('ended')} and {table['end_date']} is null"
        )
    if "pending" in meanings:
        # A pending row that starts in the future is backlog. One whose start has passed never began.
        table["is_pending"] = meanings.match_meanings("pending")
        meanings.replace_meaning("pending", f"{table['is_pending']} and {start} <= {export_date}")


def _resolve_cancellations(table: TypedTable, meanings: RowMeanings) -> None:
    """A churn date ends a row. A cancellation date is notice if an end follows it, and else the end."""
    if "churn_date" in table:
        table["end_date"] = f"least({table['end_date']}, {table['churn_date']})"
        meanings.add_meaning("ended", f"{table['churn_date']} is not null")
    if "cancel_date" not in table:
        return
    cancelled, end = table["cancel_date"], table["end_date"]
    _reject_ambiguous_cancellations(table)
    is_live = meanings.match_meanings("active", "renewing", "non_renewing")
    paid_until = f"if({is_live}, {table['current_period_end']}, null)"
    table["end_date"] = (
        f"coalesce({end}, if({cancelled} is not null, coalesce({paid_until}, {cancelled}), null))"
    )
    table["notice_date"] = (
        f"coalesce({table['notice_date']}, if({cancelled} < {table['end_date']}, {cancelled}, null))"
    )
    meanings.add_meaning("ended", f"{cancelled} is not null")


def _reject_ambiguous_cancellations(table: TypedTable) -> None:
    """Where live rows have end dates too, an end is that of the term, and a cancellation may precede it."""
    cancelled, end, header = table["cancel_date"], table["end_date"], table.get_header("cancel_date")
    has_term_ends, has_early_cancellations = table.parser.fetch_row(
        f"avg(({end} is not null)::integer) filter ({cancelled} is null) > 0.5, "
        f"bool_or({end} - {cancelled} > 31)"
    )
    if has_term_ends and has_early_cancellations:
        table.raise_error(
            f"some rows have {header!r} months before {table.get_header('end_date')!r}.",
            {
                "If MRR stops at the cancellation": map_revenue_columns(cancel_date=None, churn_date=header),
                "If it runs until the end date": map_revenue_columns(cancel_date=None, notice_date=header),
            },
        )


def _resolve_late_trials(table: TypedTable, meanings: RowMeanings) -> None:
    """A trial that is added to a live subscription does not erase the months paid before it."""
    if "trial_start" not in table:
        return
    is_late = (
        f"coalesce({table['trial_start']} > {table['start_date']} + {MAX_INITIAL_TRIAL_DELAY_DAYS}, false)"
    )
    table["trial_end"] = f"if({is_late}, null, {table['trial_end']})"
    if "trial" in meanings:
        is_trial = meanings.match_meanings("trial")
        table["end_date"] = f"if({is_late} and {is_trial}, {table['trial_start']}, {table['end_date']})"
        meanings.replace_meaning("trial", f"{is_trial} and not {is_late}")


def _resolve_interruptions(table: TypedTable, meanings: RowMeanings, export_date: str) -> None:
    """A paused or unpaid subscription was MRR until its pause date or the start of its current period."""
    stopped = f"coalesce({table['pause_date']}, {table['current_period_start']})"
    for meaning in (meaning for meaning in ("paused", "unpaid") if meaning in meanings):
        is_match, end = meanings.match_meanings(meaning), table["end_date"]
        has_paid_past = f"{stopped} is not null"
        if meaning == "paused":
            # A row that follows another is the pause itself. Any other row with a past end paid until then.
            ends = (
                f"select ({table['customer_id']}, {end}) from {table.parser.relation} where {end} is not null"
            )
            is_successor = f"({table['customer_id']}, {table['start_date']}) in ({ends})"
            has_paid_past += f" or coalesce({end} <= {export_date} and not {is_successor}, false)"
        table["end_date"] = f"if({is_match}, least({end}, {stopped}), {end})"
        meanings.replace_meaning(meaning, f"{is_match} and not ({has_paid_past})")


def _resolve_lapsed_terms(table: TypedTable, meanings: RowMeanings, export_date: str) -> None:
    """A customer's last row may be active though its end has passed. If `renewing`, it runs on."""
    if "renewing" not in meanings and not ("active" in meanings and "ended" in meanings):
        return
    end, customer = table["end_date"], table["customer_id"]
    last_end = table.parser.fetch_row(f"max({end})", meanings.match_meanings("ended"))[0]
    last_ends = (
        f"select ({customer}, max({end})) from {table.parser.relation} "
        f"group by {customer} having count({end}) = count(*)"
    )
    cutoff = f"least({export_date}, {quote_literal(last_end)}::date)"
    is_last = f"({customer}, {end}) in ({last_ends})"
    is_lapsed = f"coalesce({end} < {cutoff} and {is_last}, false)"
    if "renewing" in meanings:
        is_due = f"{end} < last_day({cutoff}) and {is_last}"
        table["end_date"] = f"if({meanings.match_meanings('renewing')} and {is_due}, null, {end})"
    statuses = (item for words in table.statuses.values() for item in words.items())
    values = [value for value, meaning in statuses if meaning == "active" and has_word(value, "active|live")]
    if not values or get_configured_meanings(table, values):
        return
    lapsed_count, active_count = table.parser.fetch_row(
        f"count(distinct {customer}) filter ({is_lapsed}), count(distinct {customer})",
        f"{meanings.match_meanings('active')} and not {meanings.match_meanings('ended')}",
    )
    if lapsed_count > MAX_LAPSED_SHARE * active_count:
        table.raise_error(
            f"{lapsed_count} customers are called {values[0]!r}, but their last end date has passed.",
            {
                "If they renewed automatically": {"statuses": dict.fromkeys(values, "renewing")},
                "If the end dates are right": {"statuses": dict.fromkeys(values, "active")},
            },
        )


def _resolve_replacements(table: TypedTable, meanings: RowMeanings) -> None:
    """A row with no end and a status such as 'upgraded' stops at the next start of its product."""
    start = table["start_date"]
    series = table["customer_id"] + ("" if has_plans(table) else f", {table['product']}")
    next_start = (
        f"min({start}) filter (not {meanings.match_meanings('void', 'test', 'deleted')}) over (partition by "
        f"{series} order by {start} "
        "range between interval 1 day following and unbounded following)"
    )
    table["end_date"] = (
        f"coalesce({table['end_date']}, if({meanings.match_meanings('replaced')}, {next_start}, null))"
    )


def _resolve_links(table: TypedTable) -> None:
    """Of two rows of which one names the other as replaced or replacing, the earlier stops at the later."""
    name = next((name for name in ("subscription_id", "line_id") if name in table), "")
    if not name:
        table.discard_columns("linked_id")
        return
    own, linked, start = table[name], table["linked_id"], table["start_date"]
    is_successor_named = has_word(table.get_header("linked_id"), "by|next|new|successor")
    named, key = (own, linked) if is_successor_named else (linked, own)
    successor = table.parser.join_relation(
        f"select {named} as key, min({start}) as value from {table.parser.relation} "
        f"where {own} is distinct from {linked} group by 1",
        key,
    )
    table["end_date"] = f"least({table['end_date']}, if({successor} >= {start}, {successor}, null))"


def _reject_unmapped_end(table: TypedTable, meanings: RowMeanings) -> None:
    """Raise if ended rows have no end, and another column has a date after their start that may be it."""
    parser, is_ended = table.parser, meanings.match_meanings("ended")
    is_undated = f"{is_ended} and not {meanings.match_meanings('replaced')} and {table['end_date']} is null"
    if table.mapping.configured.get("end_date") == "" or not parser.has_rows(is_undated):
        return
    columns = table.list_unused_columns()
    if "updated_at" in table and not is_history(table):
        columns.append((table.mapping.indexes["updated_at"], table.get_header("updated_at")))
    for index, header in columns:
        text = parser.get_text(index, (*MISSING, "0"))
        if (
            parser.holds_dates(index)
            and not has_word(header, "created|sign ?up|birth|synced|loaded")
            and parser.has_rows(f"{is_undated} and {text} is not null")
        ):
            # The end of the current period stops only the rows that have ended.
            remedies = {f"If they stopped on {header!r}": map_revenue_columns(current_period_end=header)}
            if has_word(header, r"last|latest") and has_word(
                header, r"pa(id|yment)|invoiced?|bill\w*|charged?"
            ):
                payment = map_revenue_columns(last_payment_date=header)
                remedies = {f"If they stopped one billing interval after {header!r}": payment} | remedies
            table.raise_error(
                "some rows have ended but have no end_date, so it is not known in which months they paid.",
                remedies | {"To leave them out of every month": table.get_ignoring_changes(index)},
            )


def _add_months(date: str, months: str) -> str:
    length = (
        f"if({months} = round({months}), to_months({months}::integer), "
        f"to_days(round({months} * 365 / 12)::integer))"
    )
    return f"({date} + {length})::date"


def resolve_payments(table: TypedTable) -> None:
    """Turn each payment into an invoice line for one interval, which ends at the payment that renews it."""
    start, months = table.values.pop("payment_date"), table["interval"]
    due = _add_months(start, months)
    series = ", ".join(table[name] for name in ("customer_id", "product", "subscription_id", "exclusion"))
    renewal = (
        f"lead({start}) over (partition by {series}, sign({table['amount']}) order by {start}, input_row)"
    )
    is_renewed = f"abs({renewal} - {due}) <= least({RENEWAL_TOLERANCE_DAYS}, 10 * {months})"
    table["period_start"] = start
    table["period_end"] = f"if({is_renewed}, {renewal}, {due})"
