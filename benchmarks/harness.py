"""What the accuracy benchmarks share: options, the cached paper baseline and printing."""

from argparse import ArgumentParser, Namespace

import numpy as np
import pandas as pd
from joblib import Memory
from scipy.stats import gmean

from clv_dagster.modeling.evaluation.comparison import Cohort
from clv_dagster.modeling.evaluation.paper_baseline import predict_paper_baseline
from clv_dagster.settings import Settings

RATIO, SHARE, SIGNED, MONEY = "{:.2f}x", "{:.1%}", "{:+.1%}", "{:,.0f}"


def create_parser(description: str | None) -> ArgumentParser:
    options = ArgumentParser(description=description)
    options.add_argument("--cache", default="data/recipe_cache", help="where the recipe's forecasts are kept")
    options.add_argument(
        "--skip-recipe", action="store_true", help="leave out the paper's recipe, which is slow"
    )
    return options


def forecast_paper_baseline(
    training_cohort: Cohort, features: pd.DataFrame, options: Namespace
) -> np.ndarray:
    """The cache is keyed by the data itself, so a change to the features invalidates it."""
    if options.skip_recipe:
        return np.full(len(features), np.nan)
    defaults, table = Settings(), training_cohort.lagged_features
    cached = Memory(options.cache, verbose=0).cache(predict_paper_baseline)
    return cached(
        table,
        training_cohort.actual_value,
        features[table.columns],
        trial_count=defaults.compare_trials,
        seed=defaults.seed,
    )[0]


def print_table(title: str, results: pd.DataFrame, formats: dict[str, str]) -> None:
    """A Markdown table of the columns in `formats`. In its last row, signed errors cannot cancel out."""
    table = results[list(formats)].dropna(axis=1, how="all")
    if table.empty:
        return
    means = {
        RATIO: lambda values: RATIO.format(gmean(values)),
        SHARE: lambda values: SHARE.format(values.mean()),
        SIGNED: lambda values: "±" + SHARE.format(values.abs().mean()),
        MONEY: lambda values: "",
    }
    rows = [
        ["Case", *table],
        ["---", *["---:"] * table.shape[1]],
        *([case, *(formats[name].format(row[name]) for name in table)] for case, row in table.iterrows()),
        ["Mean (geometric for ratios)", *(means[formats[name]](table[name]) for name in table)],
    ]
    print(f"\n### {title}\n", *(f"| {' | '.join(row)} |" for row in rows), sep="\n")
