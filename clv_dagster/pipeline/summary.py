"""The lines that close a run."""

from clv_dagster.pipeline.run_context import RunContext
from clv_dagster.report import format_backtest_summary
from clv_dagster.warehouse.connection import Warehouse


def format_summary(run: RunContext) -> str:
    """The value with its range, the evidence for it, notes, warnings and where the results are."""
    warehouse, directory = run.warehouse, run.config.output_directory
    lines = _format_value(warehouse)
    if not run.is_backfill:
        lines.append(format_backtest_summary(warehouse.frame))
    if run.job == "score":
        trained_as_of = warehouse.fetch_scalar("select trained_as_of from model_card")
        lines.append(f"Scored with the model of {trained_as_of:%Y-%m}.")
    for table in ["input_notes"] if run.is_backfill else ["input_notes", "model_notes"]:
        # A line break in a user's column name must not start a line that looks like ours.
        notes = warehouse.fetch_rows(f"select note from {table}")
        lines += [f"Note: {' '.join(note.split())}" for (note,) in notes]
    lines += [f"Warning: {warning}" for (warning,) in warehouse.fetch_rows("from check_warnings")]
    if run.last_publication.recovered_month_count:
        months = _format_count(run.last_publication.recovered_month_count, "month")
        lines.append(f"Recovered {months} of history from the Parquet files in {directory}.")
    if run.is_backfill:
        month = run.last_publication.as_of_month
        lines.append(f"Added to clv_history in {directory}. The current results stay those of {month:%Y-%m}.")
    else:
        lines.append(f"Results are in {directory}: start with report.html or customer_clv.csv.")
    return "\n".join(lines)


def _format_value(warehouse: Warehouse) -> list[str]:
    total = warehouse.fetch_scalar("select portfolio from portfolio")
    unit = f" {total['currency']}" if total["currency"] else ""

    def format_range(column: str, months: int) -> str:
        mean, low, high = (total[column + suffix] for suffix in ("", "_p05", "_p95"))
        return (
            f"Value ({total['value_basis']}) over {_format_count(months, 'month')}: {mean:,.0f}{unit} "
            f"(90% range {low:,.0f} to {high:,.0f})"
        )

    rate = f"{total['discount_rate'] * 100:g}%"
    lines = [
        f"As of {total['as_of_month']:%Y-%m}: {_format_count(total['customers'], 'customer')}, "
        f"MRR {total['mrr']:,.0f}{unit}",
        f"{format_range('clv', total['horizon_months'])}, discounted at {rate} a year",
        f"  {total['backtested_share']:.0%} backtested, {total['fitted_share']:.0%} fitted but untested, "
        f"{total['extrapolated_share']:.0%} extrapolated",
    ]
    if total["short_horizon_months"] < total["horizon_months"]:
        lines.append(format_range("clv_short", total["short_horizon_months"]))
    for previous_month, change in warehouse.fetch_rows(
        "select previous_month, closing - opening from clv_bridge semi join calendar using (as_of_month)"
    ):
        lines.append(f"Change since the forecast of {previous_month:%Y-%m}: {change:+,.0f}{unit}")
    return lines


def _format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
