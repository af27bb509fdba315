"""The default forecast against contract sheets, cohort curves and the truth, beside its targets.

Distance is the RMSE from the true expected value. The product is read only through published tables.
"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from forecast_baselines import compute_interval_score
from forecast_cases import (
    COMPANIES,
    PANEL_CASES,
    SHORT_HORIZON,
    PanelCase,
    SimulatedCase,
    Truth,
    discount_paths,
    load_panel_case,
    load_simulated_case,
)
from harness import RATIO, SHARE, SIGNED, print_table
from scipy.stats import gmean

from clv_dagster.pipeline.direct import compute_tables
from clv_dagster.sample.market import LAST_MONTH
from clv_dagster.settings import Settings

GROUPS = {
    "contracts": ["enterprise", "enterprise_unbroken"],
    "kinds": [name for name in COMPANIES if not name.startswith("large") and name != "enterprise_unbroken"],
    "intervals": ["large_default", "large_enterprise"],
    "stability": ["default", "enterprise"],
}
# A table lists the cases that have its first column.
TABLES = {
    "Simulated companies, over five years": {
        "Distance / cohort curves": RATIO,
        "Churn error / constant": RATIO,
        "Error of the total": SIGNED,
        "Cohort curves' error": SIGNED,
        "Error of 12 months' revenue": SIGNED,
        "Coverage": SHARE,
        "Coverage of the total": SHARE,
    },
    "Companies that export signed lines": {
        "Distance / contract sheet": RATIO,
        "Distance / sheet with upsells": RATIO,
        "p05 below signed": SHARE,
    },
    "Intervals against the best possible": {
        "T′ interval score / best": RATIO,
        "Interval score / best": RATIO,
    },
    "Another seed": {"Segments changed": SHARE, "Values moved by 10%": SHARE},
    "Real panels against a retention curve": {
        "RMSE / curve": RATIO,
        "MAE / curve": RATIO,
        "Error of the total": SIGNED,
        "Curve's error": SIGNED,
        "Coverage": SHARE,
    },
}


def compute_mean_magnitude(errors: pd.Series) -> float:
    return errors.abs().mean()


class Target(NamedTuple):
    title: str
    cases: list[str]
    column: str
    aggregate: Callable[[pd.Series], float]
    goal: str


CONTRACTS, KINDS, LARGE, STABILITY = GROUPS.values()
TARGETS = [
    Target("Contract-heavy", CONTRACTS, "Distance / contract sheet", gmean, "0.50x"),
    Target("Contract-heavy", CONTRACTS, "Distance / sheet with upsells", gmean, ""),
    Target("No broken terms", ["enterprise_unbroken"], "p05 below signed", np.max, "3%"),
    Target("Contract-heavy, mean", CONTRACTS, "Error of 12 months' revenue", compute_mean_magnitude, "4%"),
    Target("Kinds of business", KINDS, "Distance / cohort curves", gmean, "0.75x"),
    Target("Kinds of business", KINDS, "Churn error / constant", gmean, "0.65x"),
    Target("Kinds of business, mean", KINDS, "Error of the total", compute_mean_magnitude, "5%"),
    Target("Kinds of business, lowest", KINDS, "Coverage", np.min, "at least 85%"),
    Target("Real panels at T′", ["short"], "RMSE / curve", gmean, "0.90x"),
    Target("Real panels at T′", ["short"], "MAE / curve", gmean, "0.90x"),
    Target("Real panels beyond T′", ["long"], "RMSE / curve", gmean, "0.95x"),
    Target("Real panels beyond T′", ["long"], "MAE / curve", gmean, "0.95x"),
    Target(
        "Real panels, mean", ["short", "long"], "Error of the total", compute_mean_magnitude, "the curve's"
    ),
    Target("Real panels, mean", ["short", "long"], "Curve's error", compute_mean_magnitude, ""),
    Target("Large companies", LARGE, "T′ interval score / best", gmean, "1.10x"),
    Target("Large companies", LARGE, "Interval score / best", gmean, "1.10x"),
    Target("Another seed, highest", STABILITY, "Segments changed", np.max, "5%"),
    Target("Another seed, highest", STABILITY, "Values moved by 10%", np.max, "1%"),
]


def compute_rmse(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))


def run_forecast(case: SimulatedCase, **settings: int) -> dict[str, pd.DataFrame]:
    names = ["customer_clv", "portfolio", "revenue_forecast"]
    tables = compute_tables(case.inputs, names, Settings(as_of=str(LAST_MONTH), **settings))
    return tables | {"customer_clv": tables["customer_clv"].set_index("customer_id").loc[case.customer_ids]}


def measure_accuracy(tables: dict[str, pd.DataFrame], case: SimulatedCase, truth: Truth) -> dict[str, float]:
    clv, expected = tables["customer_clv"]["clv"].to_numpy(), truth.values.mean(axis=0)
    churn_months = tables["portfolio"]["churn_months"].item()
    true_churn = truth.churn_probability[:, churn_months - 1]
    churn_error = compute_rmse(tables["customer_clv"]["churn_probability"].to_numpy() - true_churn)
    distance = compute_rmse(clv - expected)
    results = {
        "Distance / cohort curves": distance / compute_rmse(case.cohort_value - expected),
        "Churn error / constant": churn_error / compute_rmse(case.constant_churn[churn_months] - true_churn),
        "Error of the total": clv.sum() / expected.sum() - 1,
        "Cohort curves' error": case.cohort_value.sum() / expected.sum() - 1,
    }
    for name, value in case.contract_sheet_values.items():
        results[f"Distance / {name}"] = distance / compute_rmse(value - expected)
    if case.contract_sheet_values:
        is_below = tables["customer_clv"]["clv_p05"].to_numpy() < 0.999 * case.signed_value
        results["p05 below signed"] = is_below[case.signed_value > 0].mean()
    year = tables["revenue_forecast"].query("segment_by == 'all'").nsmallest(12, "month")
    revenue = year["expected_mrr"].sum() + year["expected_usage_revenue"].sum()
    results["Error of 12 months' revenue"] = revenue / truth.revenue_next_12m - 1
    return results


def measure_intervals(tables: dict[str, pd.DataFrame], truth: Truth) -> dict[str, float]:
    customers, portfolio = tables["customer_clv"], tables["portfolio"].iloc[0]

    def compute_score_ratio(column: str, outcomes: np.ndarray) -> float:
        score = compute_interval_score(outcomes, *customers[[f"{column}_p05", f"{column}_p95"]].to_numpy().T)
        return score / compute_interval_score(outcomes, *np.quantile(outcomes, [0.05, 0.95], axis=0))

    totals = pd.Series(truth.values.sum(axis=1))
    results = {
        "Coverage": compute_coverage(truth.values, customers, "clv"),
        "Coverage of the total": totals.between(portfolio["clv_p05"], portfolio["clv_p95"]).mean(),
        "Interval score / best": compute_score_ratio("clv", truth.values),
    }
    if portfolio["short_horizon_months"] == SHORT_HORIZON:
        results["T′ interval score / best"] = compute_score_ratio("clv_short", truth.short_values)
    return results


def compute_coverage(outcomes: np.ndarray, customers: pd.DataFrame, column: str) -> float:
    """An outcome within rounding error of a bound, as signed revenue can be, counts as covered."""
    lower, upper = customers[[f"{column}_p05", f"{column}_p95"]].to_numpy().T
    return float(np.isclose(outcomes, outcomes.clip(lower, upper), rtol=1e-5, atol=0.01).mean())


def measure_stability(first: pd.DataFrame, second: pd.DataFrame) -> dict[str, float]:
    return {
        "Segments changed": (first["value_segment"] != second["value_segment"]).mean(),
        "Values moved by 10%": ((second["clv"] - first["clv"]).abs() > 0.1 * first["clv"]).mean(),
    }


def evaluate_companies(options: Namespace) -> Iterator[dict]:
    selected = {name for key in options.only for name in GROUPS.get(key, [key])}
    for name in filter(selected.__contains__, COMPANIES):
        for seed in options.seed:
            print(label := f"`{name}`, seed {seed}", file=sys.stderr)
            case, truth = load_simulated_case(
                replace(COMPANIES[name], seed=seed), options.replays, options.cache
            )
            tables = run_forecast(case)
            results = measure_accuracy(tables, case, truth) | measure_intervals(tables, truth)
            if "stability" in options.only and name in STABILITY:
                results |= measure_stability(
                    tables["customer_clv"], run_forecast(case, seed=1)["customer_clv"]
                )
            yield {"label": label, "case": name, **results}


def evaluate_panels(options: Namespace) -> Iterator[dict]:
    for case in options.panel_cases:
        if not options.panels or not {"panels", case.panel} & set(options.only):
            continue
        print(label := f"`{case.panel}` from {case.as_of}", file=sys.stderr)
        inputs, actual_mrr, curve_mrr = load_panel_case(options.panels, case)
        horizons = {"short": ("clv_short", case.short_horizon)}
        settings = {"as_of": case.as_of, "short_horizon": case.short_horizon}
        if case.horizon > case.short_horizon:
            horizons["long"], settings["horizon"] = ("clv", case.horizon), case.horizon
        customers = compute_tables(inputs, ["customer_clv"], Settings(**settings))["customer_clv"]
        customers = customers.set_index("customer_id").loc[actual_mrr.index]
        for name, (column, months) in horizons.items():
            actual = discount_paths(actual_mrr.to_numpy()[:, :months])
            errors, curve_errors = (
                customers[column].to_numpy() - actual,
                discount_paths(curve_mrr[:, :months]) - actual,
            )
            yield {
                "label": f"{label}, {months} months",
                "case": name,
                "RMSE / curve": compute_rmse(errors) / compute_rmse(curve_errors),
                "MAE / curve": np.abs(errors).mean() / np.abs(curve_errors).mean(),
                "Error of the total": errors.sum() / actual.sum(),
                "Curve's error": curve_errors.sum() / actual.sum(),
                "Coverage": compute_coverage(actual, customers, column),
            }


def print_targets(results: pd.DataFrame) -> None:
    print(
        "\n### Targets\n", "| Cases | Measure | Result | Target | Runs |", "|---|---|--:|--:|--:|", sep="\n"
    )
    for target in TARGETS:
        values = results.loc[results["case"].isin(target.cases), target.column].dropna()
        if len(values):
            result = (RATIO if target.aggregate is gmean else SHARE).format(target.aggregate(values))
            print(f"| {target.title} | {target.column} | {result} | {target.goal} | {len(values)} |")


def parse_options() -> Namespace:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("panels", nargs="?", type=Path, help="a directory of real panels, in Parquet")
    parser.add_argument("--only", nargs="+", default=[*GROUPS, "panels"], help="groups, companies or panels")
    parser.add_argument("--seed", nargs="+", type=int, default=[0], help="seeds of the simulated companies")
    parser.add_argument("--replays", type=int, default=300, help="futures of each company")
    parser.add_argument("--cache", type=Path, help="a directory for simulated inputs, truths and baselines")
    parser.add_argument(
        "--panel-cases", nargs="+", type=PanelCase.from_text, default=PANEL_CASES, metavar="PANEL:AS_OF:T′:T"
    )
    options = parser.parse_args()
    panel_names = ["panels", *dict.fromkeys(case.panel for case in options.panel_cases)]
    if invalid := set(options.only) - {*GROUPS, *COMPANIES, *panel_names}:
        parser.error(
            f"--only got {sorted(invalid)}. Choose from {', '.join([*GROUPS, *COMPANIES, *panel_names])}."
        )
    if not options.panels and set(options.only) <= set(panel_names):
        parser.error("--only names only real panels, so the `panels` directory is required.")
    return options


def main() -> None:
    options = parse_options()
    columns = ["label", "case", *{column for formats in TABLES.values() for column in formats}]
    results = pd.DataFrame([*evaluate_companies(options), *evaluate_panels(options)], columns=columns)
    for title, formats in TABLES.items():
        print_table(title, results.set_index("label").dropna(subset=next(iter(formats))), formats)
    print_targets(results)


if __name__ == "__main__":
    main()
