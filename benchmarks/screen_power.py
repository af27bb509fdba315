"""How often the leak screen excludes a leak-free feature, and how often it detects simulated leaks.

Run with `python benchmarks/screen_power.py [COMPANIES]`. All data are simulated.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from clv_dagster.pipeline.direct import build_missing_tables, stage_inputs
from clv_dagster.pipeline.steps.screening import feature_screen
from clv_dagster.sample import Company
from clv_dagster.settings import Settings
from clv_dagster.warehouse.connection import Warehouse

SHAPES = ((60, 9), (300, 14), (300, 48), (2000, 48))
SIDE_TABLES = {"firmographics": "firmographics:", "licenses": "license", "usage": "usage:"}


def list_excluded_features(tables: dict[str, pd.DataFrame]) -> list[str]:
    with TemporaryDirectory() as directory, Warehouse(Settings()) as warehouse:
        for name, table in tables.items():
            table.to_parquet(Path(directory, f"{name}.parquet"))
        stage_inputs(warehouse, Path(directory))
        build_missing_tables(warehouse, feature_screen.inputs)
        feature_screen.run(warehouse)
        return [feature for (feature,) in warehouse.fetch_rows("select feature from feature_screen")]


def run_trial(company: Company) -> dict[str, bool]:
    """Whether each kind of column was dropped."""
    tables, rng = company.tables(), np.random.default_rng(company.seed)
    firmographics = tables["firmographics"]
    is_active = firmographics["customer_id"].isin(company.active_ids)
    mrr = tables["revenue"].groupby(["customer_id", "month"])["mrr"].sum()
    last_mrr = firmographics["customer_id"].map(mrr.groupby("customer_id").last())
    leaks = {
        "Status": np.where(is_active, "a", "b"),
        "Churn reason, for 70% of churned customers": np.where(
            ~is_active & (rng.random(len(is_active)) < 0.7), "price", None
        ),
        "Health, 2.5 standard deviations lower if churned": rng.normal(2.5 * is_active),
        "Latest MRR": last_mrr,
        "Latest MRR, with 20% noise": last_mrr * rng.lognormal(0, 0.2, len(is_active)),
        "Latest MRR, in five bands": pd.qcut(last_mrr, 5).astype(str),
    }
    columns = {f"column_{number}": leak for number, leak in enumerate(leaks.values())}
    excluded = list_excluded_features(tables | {"firmographics": firmographics.assign(**columns)})
    current = {
        name: tables[name][tables[name]["customer_id"].isin(company.active_ids)] for name in SIDE_TABLES
    }
    survivors = list_excluded_features(tables | current)
    return (
        {"Any leak-free feature": any("column_" not in feature for feature in excluded)}
        | {name: f"firmographics:{column}" in excluded for name, column in zip(leaks, columns, strict=True)}
        | {
            f"Only current customers in `{name}`": any(feature.startswith(prefix) for feature in survivors)
            for name, prefix in SIDE_TABLES.items()
        }
    )


def main(companies: int = 20) -> None:
    shares = pd.DataFrame(
        {
            f"{customers:,} × {months}": pd.DataFrame(
                run_trial(Company(customers, months, seed)) for seed in range(companies)
            ).mean()
            for customers, months in SHAPES
        }
    )
    print("| Dropped |", " | ".join(shares), "|\n" + "|---" * (1 + len(SHAPES)) + "|")
    for name, row in shares.iterrows():
        print(f"| {name} |", " | ".join(f"{share:.0%}" for share in row), "|")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
