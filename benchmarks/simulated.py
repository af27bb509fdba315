"""The default forecast against the truth, on simulated companies whose futures can be replayed."""

import sys
from argparse import Namespace
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from harness import RATIO, SHARE, SIGNED, create_parser, forecast_paper_baseline, print_table

from clv_dagster.modeling.datasets import compute_discount_factors
from clv_dagster.modeling.evaluation.metrics import compute_decile_calibration, compute_interval_metrics
from clv_dagster.modeling.evaluation.paper_baseline import add_lag_features
from clv_dagster.pipeline.direct import build
from clv_dagster.pipeline.steps.comparison import load_cohorts
from clv_dagster.pipeline.steps.samples import load_horizons, to_feature_frame
from clv_dagster.sample import Company

SHAPES = ("60x9", "300x14", "1000x36", "2000x72", "10000x72")
TABLES = {
    "Expected values against the best possible forecast": {
        "T′ distance / recipe's": RATIO,
        "T′ distance / mean value": SHARE,
        "Error of the T′ total": SIGNED,
        "Error of the five-year total": SIGNED,
    },
    "Ranges and churn against the truth": {
        "T′ coverage": SHARE,
        "Five-year coverage": SHARE,
        "T′ coverage of the total": SHARE,
        "Five-year coverage of the total": SHARE,
        "T′ interval score / best": RATIO,
        "Five-year interval score / best": RATIO,
        "Largest decile gap in churn": SHARE,
    },
}


def measure_accuracy(company: Company, options: Namespace) -> dict[str, float]:
    ids = company.active_ids
    with TemporaryDirectory() as directory:
        company.write(directory, "parquet")
        with build(directory, ["portfolio", "comparison_snapshots"]) as warehouse:
            horizons, (_, latest) = load_horizons(warehouse), load_cohorts(warehouse)
            forecasts = warehouse.frame("from customer_forecasts").set_index("customer_id").loc[ids]
            total = warehouse.frame("from portfolio").iloc[0]
            current = warehouse.connection.sql(
                "from customer_features where month = (select as_of_month from calendar) order by customer_id"
            )
            features = to_feature_frame(current.to_arrow_table()).loc[ids]
            histories = warehouse.frame(
                "select customer_id, list(monthly_value order by month) as history "
                "from customer_months group by all"
            ).set_index("customer_id")["history"]
    paper = forecast_paper_baseline(latest, add_lag_features(features, histories), options)

    replays = [
        (
            *(
                mrr[:, :months] @ compute_discount_factors(months, 0.1)
                for months in (horizons.short_months, horizons.long_months)
            ),
            mrr[:, 11] == 0,
        )
        for mrr in company.futures(horizons.long_months, options.replays)
    ]
    short, long, churned = np.stack(replays, axis=1)
    best = short.mean(axis=0)
    distance = np.abs(forecasts["clv_short"] - best).mean()
    churn = compute_decile_calibration(
        churned.mean(axis=0), forecasts["churn_probability"].to_numpy(), np.ones(len(ids))
    )
    results = {
        "T′ distance / recipe's": distance / np.abs(paper - best).mean(),
        "T′ distance / mean value": distance / best.mean(),
        "Error of the T′ total": forecasts["clv_short"].sum() / best.sum() - 1,
        "Error of the five-year total": forecasts["clv"].sum() / long.mean(axis=0).sum() - 1,
        "Largest decile gap in churn": (churn["forecast"] - churn["actual"]).abs().max(),
    }
    for label, column, outcomes in (("T′", "clv_short", short), ("Five-year", "clv", long)):
        model_interval, oracle_interval = (
            compute_interval_metrics(outcomes, *bounds, weights=np.ones(outcomes.shape))
            for bounds in (
                forecasts[[f"{column}_p05", f"{column}_p95"]].to_numpy().T,
                np.quantile(outcomes, [0.05, 0.95], axis=0),
            )
        )
        results[f"{label} coverage"] = model_interval["inside"]
        totals = pd.Series(outcomes.sum(axis=1))
        results[f"{label} coverage of the total"] = totals.between(
            *total[[f"{column}_p05", f"{column}_p95"]]
        ).mean()
        results[f"{label} interval score / best"] = (
            model_interval["interval_score"] / oracle_interval["interval_score"]
        )
    return results


def main() -> None:
    arguments = create_parser(__doc__)
    arguments.add_argument("shapes", nargs="*", default=SHAPES, metavar="CUSTOMERSxMONTHS")
    arguments.add_argument("--seeds", type=int, default=3, help="companies of each shape")
    arguments.add_argument("--replays", type=int, default=400, help="futures of each company")
    options = arguments.parse_args()
    results = {}
    for shape in options.shapes:
        customers, months = map(int, shape.split("x"))
        for seed in range(options.seeds):
            print(case := f"{customers:,} accounts, {months} months, seed {seed}", file=sys.stderr)
            results[case] = measure_accuracy(Company(customers, months, seed), options)
    for title, formats in TABLES.items():
        print_table(title, pd.DataFrame(results).T, formats)


if __name__ == "__main__":
    main()
