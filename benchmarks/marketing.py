"""Acquisition CLV and the spend curve against the truth, on simulated companies.

Run with `python benchmarks/marketing.py [SEEDS] [CUSTOMERSxMONTHS ...]`.
"""

import sys
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from clv_dagster.pipeline.direct import build
from clv_dagster.sample import Company

SHAPES = ("300x14", "1000x36", "2000x72")
GROUPS = ("product", "channel", "region")


def compute_true_values() -> pd.Series:
    """By group, the value of a new customer. Seeds differ only in random draws, the economy's included."""
    new_customers = pd.concat(Company(seed=seed).new_customers(3000) for seed in range(200)).assign(all="all")
    return pd.concat({name: new_customers.groupby(name)["clv"].mean() for name in ("all", *GROUPS)})


def measure_errors(company: Company, truth: pd.Series) -> dict[str, float]:
    with TemporaryDirectory() as directory:
        company.write(directory, "parquet")
        with build(directory, ["acquisition_clv", "marketing_roi"]) as warehouse:
            values = warehouse.frame("from acquisition_clv").set_index(["segment_by", "segment"])
            roi = warehouse.frame("from marketing_roi").set_index("channel")
    values = values.join(truth.rename("true").rename_axis(values.index.names), how="inner")
    slope = company.marketing_response.set_index("channel")["slope"]
    true_a = slope * truth["channel"]
    true_roi = (true_a * np.log1p(1 / roi["spend"]))[roi.index]
    return {
        "value": (values["acquisition_clv"] / values["true"])["all", "all"] - 1,
        "value_coverage": values["true"].between(values["mean_p05"], values["mean_p95"]).mean(),
        "slope": (roi["a"] / roi["acquisition_clv"] / slope).mean() - 1,
        "a": (roi["a"] / true_a).mean() - 1,
        "roi_coverage": true_roi.between(roi["marginal_roi_low"], roi["marginal_roi_high"]).mean(),
        "unclear": (roi["advice"] == "unclear").mean(),
        "wrong": (roi["advice"] == np.where(true_roi < roi["target"], "increase", "decrease")).mean(),
    }


def main(seeds: str = "24", *shapes: str) -> None:
    truth = compute_true_values()
    print(
        "| Company | Error of acquisition CLV | Its 90% range held | Error of the response | Error of `a` "
        f"| ROI's 95% interval held | Unclear | Wrong advice |\n|---|{'---:|' * 7}"
    )
    for shape in shapes or SHAPES:
        customers, months = map(int, shape.split("x"))
        runs = pd.DataFrame(
            measure_errors(Company(customers, months, seed), truth) for seed in range(int(seeds))
        )
        cells = [
            f"{values.mean():+.0%} ± {values.std():.0%}"
            if name in ("value", "slope", "a")
            else f"{values.mean():.0%}"
            for name, values in runs.items()
        ]
        print(f"| {customers:,} customers, {months} months | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
