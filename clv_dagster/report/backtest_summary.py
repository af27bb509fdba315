"""The backtest's result, as the report and the run summary both state it."""

from dataclasses import dataclass
from statistics import fmean
from typing import Any

from clv_dagster.report.formatting import format_count, format_error, format_label, format_percent
from clv_dagster.report.source import Read

OUTCOME_VERBS = {"beat": "beat", "tied": "tied with", "lost": "lost to"}


@dataclass(frozen=True)
class BacktestSummary:
    """The result at one horizon.

    `comparisons` are the rows of `backtest_comparison` for each measure's best baseline. `total_errors` are
    the model's relative errors of the total, one per origin.
    """

    horizon_months: int
    comparisons: list[Any]
    total_errors: list[float]

    def format_outcome(self) -> str:
        """Such as "tied with the best baseline", or with each measure named if their outcomes differ."""
        first, last = self.comparisons[0], self.comparisons[-1]
        phrase = f"{OUTCOME_VERBS[first.outcome]} the best baseline"
        if first.outcome != last.outcome:
            phrase += f" on {first.measure.upper()}, and"
            phrase += f" {OUTCOME_VERBS[last.outcome]} it on {last.measure.upper()}"
        return phrase

    def format_baselines(self) -> str:
        labels = dict.fromkeys(format_label(row.baseline) for row in self.comparisons)
        return " and ".join(f'"{label}"' for label in labels)

    def format_total_error(self) -> str:
        """Such as "4.4% too high" or "off by 3.1% on average, and at worst 6.0% too low"."""
        worst = format_error(max(self.total_errors, key=abs))
        if len(self.total_errors) == 1:
            return worst
        mean = format_percent(fmean(map(abs, self.total_errors)), 1)
        return f"off by {mean} on average, and at worst {worst}"


def summarize_backtest(read: Read) -> list[BacktestSummary]:
    """One summary per tested horizon, shortest first. Outcomes come only from `backtest_comparison`."""
    comparisons = read(
        """
        from backtest_comparison where is_best_baseline
        qualify row_number() over (partition by horizon_months, measure order by baseline) = 1
        order by horizon_months, measure
        """
    )
    origins = read("from backtest_origins where method = 'model' order by origin_month")
    return [
        BacktestSummary(
            horizon_months=int(months),
            comparisons=list(comparisons[comparisons["horizon_months"] == months].itertuples()),
            total_errors=list(origins.loc[origins["horizon_months"] == months, "total_error"]),
        )
        for months in comparisons["horizon_months"].unique()
    ]


def format_backtest_summary(read: Read) -> str:
    """The run summary's line on the backtest, at its shortest horizon."""
    summaries = summarize_backtest(read)
    if not summaries:
        return "Backtest: none, because the history is too short."
    summary = summaries[0]
    ratios = " and ".join(f"{row.measure.upper()} {row.ratio:.2f}x" for row in summary.comparisons)
    return (
        f"Backtest over {format_count(summary.horizon_months, 'month')}, from "
        f"{format_count(len(summary.total_errors), 'origin')}: {summary.format_outcome()} ({ratios} "
        f"that of {summary.format_baselines()}). "
        f"The total was {summary.format_total_error()}."
    )
