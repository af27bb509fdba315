"""The query that turns the cells of revenue into `raw_revenue`."""

from clv_dagster.ingest.parsing.columns import MISSING
from clv_dagster.ingest.revenue.amounts import compute_amounts
from clv_dagster.ingest.revenue.audit import audit_unused_columns
from clv_dagster.ingest.revenue.audit.parallel_rows import reject_parallel_rows
from clv_dagster.ingest.revenue.intervals import resolve_interval
from clv_dagster.ingest.revenue.meanings import RowMeanings
from clv_dagster.ingest.revenue.periods import resolve_month_ends, resolve_payments, resolve_periods
from clv_dagster.ingest.revenue.statuses import classify_rows
from clv_dagster.ingest.revenue.subtotals import find_subtotals
from clv_dagster.ingest.revenue.units import (
    collect_measure_labels,
    convert_units,
    resolve_annual_amounts,
    resolve_converted_currency,
)
from clv_dagster.ingest.revenue.versions import resolve_versions
from clv_dagster.ingest.revenue.wide import resolve_months
from clv_dagster.ingest.shapes import AMOUNT_COLUMNS
from clv_dagster.ingest.typed_table import TypedTable
from clv_dagster.warehouse.sql_models import quote_identifier

STATUS_PREFIX = "status:"
# The meanings that keep a row out of MRR, by priority. They are the codes of macros/exclusions.sql.
EXCLUSIONS = (
    "subtotal",
    "test",
    "deleted",
    "void",
    "pending",
    "unpaid",
    "paused",
    "ended",
    "trial",
    "tax",
    "usage",
)
# Revenue can be very large, so raw_revenue gets only those of these columns that the input provides.
RAW_COLUMNS = (
    *(
        "customer_id",
        "month",
        "date",
        "start_date",
        "end_date",
        "period_start",
        "period_end",
        *AMOUNT_COLUMNS,
    ),
    *("interval", "billing_months", "product", "currency", "included_tax", "usage_amount", "exclusion"),
    *(
        "line_id",
        "item_id",
        "subscription_id",
        "invoice_id",
        "other_ids",
        "version_key",
        "version",
        "version_date",
    ),
    *("trial_end", "term_months", "signed_date", "notice_date", "invoice_date"),
    *("is_proration", "is_non_renewing", "has_ended", "is_pending"),
)


def build_revenue_query(table: TypedTable) -> str:
    """Raises `UserError` for anything that could change MRR and is not understood."""
    table.parse_columns()
    if table.shape == "wide":
        resolve_months(table)
    resolve_month_ends(table)
    collect_measure_labels(table)
    resolve_annual_amounts(table)
    resolve_converted_currency(table)
    convert_units(table)
    resolve_interval(table)
    meanings = classify_rows(table)
    compute_amounts(table, meanings)
    find_subtotals(table, meanings)
    if table.shape == "periods":
        table.values.setdefault("end_date", "null::date")
        resolve_periods(table, meanings)
    resolve_versions(table)
    if ("change_date" in table) != ("new_amount" in table):
        table.discard_columns("change_date", "new_amount")
    audit_unused_columns(table)
    _set_exclusions(table, meanings)
    reject_parallel_rows(table)
    if table.shape == "payments":
        resolve_payments(table)
    return _select_rows(table)


def _set_exclusions(table: TypedTable, meanings: RowMeanings) -> None:
    has_periods = table.shape in ("invoices", "payments")
    codes = {meaning: meaning for meaning in EXCLUSIONS}
    if table.shape != "periods":
        codes |= {"ended": "void" if has_periods else "inactive", "paused": "inactive"}
    cases = [
        f"when {meanings.match_meanings(meaning)} then '{code}'"
        for meaning, code in codes.items()
        if meaning in meanings
    ]
    # Stripe types a proration as a one-off item, so the more specific meaning comes first.
    if "proration" in meanings:
        cases.append(
            f"when {meanings.match_meanings('proration')} then {'null' if has_periods else repr('proration')}"
        )
    if "one_off" in meanings:
        cases.append(f"when {meanings.match_meanings('one_off')} then 'one_off'")
    if cases:
        table["exclusion"] = f"case {' '.join(cases)} end"
    table.values.pop("is_proration", None)
    if has_periods:
        table["is_proration"] = meanings.match_meanings("proration")
        table["is_non_renewing"] = meanings.match_meanings("non_renewing")


def _select_rows(table: TypedTable) -> str:
    parser = table.parser
    columns = [
        "input_row::bigint as input_row",
        *table.select_values([name for name in RAW_COLUMNS if name in table]),
    ]
    columns += [
        f"{parser.get_text(parser.header.index(header), MISSING)} as "
        f"{quote_identifier(STATUS_PREFIX + header)}"
        for header in table.statuses
    ]
    query = f"select {', '.join(columns)} from {parser.relation}"
    if table.shape == "wide":
        return f"from ({query}) where {table.amount_name} is not null"
    if "change_date" not in table:
        return query
    # A price change in the same row becomes a second period.
    name = table.amount_name
    extra = ", ".join(table.select_values(["change_date", "new_amount"]))
    return f"""
        with periods as (
            select *, coalesce(
                new_amount is not null and change_date between start_date
                    and coalesce(end_date - 1, 'infinity'), false
            ) as has_change
            from (select {", ".join(columns)}, {extra} from {parser.relation})
        )
        select * exclude (change_date, new_amount, has_change) from (
            select * replace (if(has_change, change_date, end_date) as end_date) from periods
            union all
            select * replace (change_date as start_date, new_amount as {name}) from periods where has_change
        )"""
