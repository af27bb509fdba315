"""Out-of-time accuracy and coverage of the default forecast, on a directory of DATA directories."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from harness import MONEY, RATIO, SHARE, SIGNED, create_parser, forecast_paper_baseline, print_table

from clv_dagster import ingest
from clv_dagster.modeling.evaluation.metrics import compute_interval_metrics, compute_point_metrics
from clv_dagster.modeling.evaluation.paper_baseline import predict_lightgbm
from clv_dagster.pipeline.direct import build
from clv_dagster.pipeline.steps.comparison import load_cohorts
from clv_dagster.settings import load_settings

TABLES = {
    "Our error against the better of flat MRR and the trailing year, chosen in hindsight": {
        "RMSE / naive": RATIO,
        "MAE / naive": RATIO,
        "Our error of the total": SIGNED,
        "RMSE": MONEY,
        "MAE": MONEY,
        "Naive error of the total": SIGNED,
    },
    "Our error against the paper's recipe": {
        "RMSE / recipe": RATIO,
        "MAE / recipe": RATIO,
        "Recipe's error of the total": SIGNED,
        "Recipe's RMSE": MONEY,
        "Recipe's MAE": MONEY,
    },
    "Our 90% range against plain boosted quantiles": {
        "Our coverage": SHARE,
        "Boosted coverage": SHARE,
        "Interval score / boosted": RATIO,
    },
}


class Case(NamedTuple):
    panel: str
    origin: pd.Period
    months: int

    @classmethod
    def from_text(cls, text: str) -> "Case":
        panel, origin, months = text.split(":")
        return cls(panel, pd.Period(origin, "M"), int(months))

    def __str__(self) -> str:
        return f"`{self.panel}` from {self.origin}, {self.months} months"


def list_default_cases(panels: Path, origins: int) -> Iterator[Case]:
    """Each panel's latest origins, a year apart, with T′ of 24 months given six years of history, else 12."""
    for data in sorted(panels.iterdir()):
        if data.is_dir() and "revenue" in ingest.find_input_files(data):
            with build(data, [], load_settings(data)) as warehouse:
                history = pd.period_range(
                    *warehouse.fetch_rows("select first_month, last_month from calendar")[0], freq="M"
                )
            months = 24 if len(history) >= 72 else 12
            yield from (
                Case(data.name, origin, months) for origin in history[months:-months][::-12][:origins]
            )


def measure_accuracy(case: Case, options: Namespace) -> dict[str, float]:
    """As of T′ months after the origin, the backtest is the real forecast from that origin."""
    data = options.panels / case.panel
    settings = load_settings(data, as_of=str(case.origin + case.months), short_horizon=case.months)
    with build(data, ["backtest_forecasts", "comparison_snapshots"], settings) as warehouse:
        training_cohort, test_cohort = load_cohorts(warehouse)
        forecasts = (
            warehouse.frame("from backtest_forecasts")
            .set_index("customer_id")
            .loc[test_cohort.histories.index]
        )
    if len(test_cohort.discount_factors) != case.months:
        sys.exit(f"{case} has fewer than {case.months} months before its origin. Choose a later one.")
    forecasts["recipe"] = forecast_paper_baseline(training_cohort, test_cohort.lagged_features, options)
    actual, weight = test_cohort.actual_value, test_cohort.snapshots.sample_weight
    model, paper, flat, trailing = (
        compute_point_metrics(actual, forecasts[method].to_numpy(), weight)
        if forecasts[method].notna().all()
        else dict.fromkeys(["rmse", "mae", "total_error"], np.nan)
        for method in ("model", "recipe", "flat_mrr", "trailing_year")
    )
    quantile_parameters = {"objective": "quantile", "num_trees": 300}
    bounds = [
        predict_lightgbm(
            training_cohort.lagged_features,
            training_cohort.actual_value,
            test_cohort.lagged_features,
            parameters=quantile_parameters | {"alpha": a},
        )
        for a in (0.05, 0.95)
    ]
    boosted_interval = compute_interval_metrics(actual, *np.sort(bounds, axis=0), weights=weight)
    model_interval = compute_interval_metrics(
        actual, forecasts["p05"].to_numpy(), forecasts["p95"].to_numpy(), weights=weight
    )
    return {
        "RMSE / naive": model["rmse"] / min(flat["rmse"], trailing["rmse"]),
        "MAE / naive": model["mae"] / min(flat["mae"], trailing["mae"]),
        "RMSE": model["rmse"],
        "MAE": model["mae"],
        "Our error of the total": model["total_error"],
        "Naive error of the total": min(flat["total_error"], trailing["total_error"], key=abs),
        "RMSE / recipe": model["rmse"] / paper["rmse"],
        "MAE / recipe": model["mae"] / paper["mae"],
        "Recipe's error of the total": paper["total_error"],
        "Recipe's RMSE": paper["rmse"],
        "Recipe's MAE": paper["mae"],
        "Our coverage": model_interval["inside"],
        "Boosted coverage": boosted_interval["inside"],
        "Interval score / boosted": model_interval["interval_score"] / boosted_interval["interval_score"],
    }


def main() -> None:
    arguments = create_parser(__doc__)
    arguments.add_argument("panels", type=Path)
    arguments.add_argument("cases", nargs="*", type=Case.from_text, metavar="PANEL:YYYY-MM:MONTHS")
    arguments.add_argument("--origins", type=int, default=4, help="origins a panel, when no case is given")
    options = arguments.parse_args()
    results = {}
    for case in options.cases or list_default_cases(options.panels, options.origins):
        print(case, file=sys.stderr)
        results[str(case)] = measure_accuracy(case, options)
    for title, formats in TABLES.items():
        print_table(title, pd.DataFrame(results).T, formats)


if __name__ == "__main__":
    main()
