"""What each stage and each tuned constant of the forecast earns: errors without it, over errors with it.

Ratios above 1 mean that it earns its place. A variant refits only its own stage, so a change to the baseline
is judged on the baseline alone, and a change to the ranges on the interval score alone.
"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from forecast_baselines import compute_interval_score
from forecast_cases import PanelCase, discount_paths, load_panel_case, load_simulated_case
from scipy.stats import gmean, norm
from threadpoolctl import threadpool_limits

from clv_dagster.modeling import priors
from clv_dagster.modeling.contracts import Contracts
from clv_dagster.modeling.datasets import CustomerStates, Horizons, Snapshots
from clv_dagster.modeling.forecast.baseline import BaselineModel
from clv_dagster.modeling.forecast.churn import ChurnModel
from clv_dagster.modeling.forecast.forecaster import Forecaster, fit_later_stages, predict_training_paths
from clv_dagster.modeling.forecast.inputs import Preprocessor
from clv_dagster.modeling.forecast.intervals import QuantileModel
from clv_dagster.modeling.forecast.valuation import summarize_values
from clv_dagster.pipeline.direct import build
from clv_dagster.pipeline.steps import samples
from clv_dagster.sample import Company
from clv_dagster.settings import Settings

COMPANIES = [
    Company(500, 48, 101, "default"),
    Company(500, 60, 102, "enterprise"),
    Company(600, 30, 103, "self_serve"),
    Company(400, 36, 104, "metered"),
    Company(500, 18, 105, "young"),
    Company(60, 9, 106, "default"),
    Company(100, 6, 107, "young"),
]
PANELS = [
    "opencollective:2017-09:9:21",
    "opencollective:2018-06:12:12",
    "sf_lobbying:2012-09:12:60",
    "sf_lobbying:2015-05:12:24",
    "sf_lobbying:2016-09:12:12",
    "eia861_annual:2013-12:6:12",
    "eia861m:2013-12:12:36",
    "calderdale_suppliers:2013-08:12:12",
]
# Each constant's neutral value, or values on both sides where none is neutral.
BASELINE_VARIANTS = {
    "No prior trend": {"MAX_PRIOR_GROWTH": 0},
    "No limit on extrapolated growth": {"MAX_EXTRAPOLATED_GROWTH": 1e6},
    "No size weights in growth": {"SIZE_WEIGHT_EXPONENT": 0},
    "No size prior on the hazard": {"HAZARD_SIZE_EFFECT": (0, 0.1)},
    "No size prior on growth": {"GROWTH_SIZE_EFFECT": (0, 0.007)},
    "Normal prior on effects": {"EFFECT_DEGREES_OF_FREEDOM": 1000},
    "No empirical Bayes scale": {"SCALE_PRIOR_COUNT": 1e6},
    "No covariates": {"COVARIATE_SD_SHARE": 1e-5},
    "No winsorizing of growth": {"WINSORIZED_FRACTION": 0},
    "Effects decay twice as slowly": {"FAST_DECAY_MONTHS": 8, "SLOW_DECAY_MONTHS": 48},
}
CORRECTION_VARIANTS = {
    "No winsorizing of targets": {"WINSORIZED_FRACTION": 0},
}
INTERVAL_VARIANTS = {
    "No systematic error": {"SYSTEMATIC_ERROR_SD": 1e-6},
    "No extrapolation error": {"EXTRAPOLATION_SD": 0},
    "No widening beyond history": {"DISPERSION_GROWTH_EXPONENT": 0},
    "No cap on the upper tail": {"MAX_MEAN_RATIO": 1e6},
    "No size weights on errors": {"SIZE_WEIGHT_EXPONENT": 0},
    "Errors from the longest window": {"DISPERSION_HISTORY_SHARE": 1},
}


@dataclass
class Case:
    kind: str
    training: Snapshots
    customers: CustomerStates
    horizons: Horizons
    outcomes: np.ndarray  # discounted values over T, of shape (replays, customers)
    churn_probability: np.ndarray | None = None

    def measure_errors(self, revenue: np.ndarray, active: np.ndarray) -> dict[str, float]:
        errors = discount_paths(revenue[:, : self.horizons.long_months]) - self.outcomes.mean(axis=0)
        results = {"RMSE": np.sqrt(np.mean(errors**2)), "MAE": np.abs(errors).mean()}
        if self.churn_probability is not None:
            results["churn"] = np.sqrt(np.mean((1 - active[:, 11] - self.churn_probability) ** 2))
        return results

    def measure_baseline(
        self, preprocessor: Preprocessor, churn: ChurnModel, baseline: BaselineModel
    ) -> dict[str, float]:
        inputs = preprocessor.transform(self.customers)
        paths = baseline.predict(inputs, churn.hazard, 60)
        return self.measure_errors(paths.expected_revenue, churn.predict_active(inputs, paths.scheduled))

    def refit_baseline(self) -> dict[str, float]:
        preprocessor = Preprocessor.fit(self.training, self.horizons)
        data = preprocessor.build_training_data(self.training)
        return self.measure_baseline(preprocessor, ChurnModel.fit(data), BaselineModel.fit(data))

    def measure_forecaster(self, forecaster: Forecaster) -> dict[str, float]:
        forecast = forecaster.predict(self.customers)
        values = summarize_values(forecast, discount_rate=0.1, levels=[0.05, 0.95])
        # The portfolio's range, in the normal approximation.
        total_sd = np.hypot(np.linalg.norm(values["clv_sd"]), values["clv_shared_sd"].sum())
        total_bounds = values["clv"].sum() + norm.ppf([0.05, 0.95]) * total_sd
        return self.measure_errors(forecast.monthly_values, forecast.predict_active()) | {
            "interval": compute_interval_score(self.outcomes, *values[["clv_p05", "clv_p95"]].to_numpy().T),
            "total interval": compute_interval_score(self.outcomes.sum(axis=1), *total_bounds),
        }

    def remove_contracts(self) -> "Case":
        training, customers = (
            replace(each, contracts=Contracts.create_month_to_month(len(each)))
            for each in (self.training, self.customers)
        )
        return replace(self, training=training, customers=customers)


def read_states(
    inputs: dict, customer_ids: np.ndarray, **settings: object
) -> tuple[Snapshots, CustomerStates, Horizons]:
    with build(inputs, samples.SAMPLE_TABLES, Settings(**settings)) as warehouse:
        customers = samples.to_customer_states(
            warehouse.connection.sql(samples.CURRENT_STATES).to_arrow_table()
        )
        customers = customers.select_rows(customers.features.index.get_indexer(customer_ids))
        return samples.read_sample(warehouse, "train"), customers, samples.load_horizons(warehouse)


def load_cases(options: Namespace) -> Iterator[Case]:
    for company in COMPANIES:
        case, truth = load_simulated_case(company, options.replays, options.cache)
        yield Case(
            "Simulated",
            *read_states(case.inputs, case.customer_ids),
            truth.values,
            truth.churn_probability[:, 11],
        )
    for panel in map(PanelCase.from_text, PANELS if options.panels else []):
        inputs, actual, _ = load_panel_case(options.panels, panel)
        states = read_states(
            inputs, actual.index, as_of=panel.as_of, short_horizon=panel.short_horizon, horizon=panel.horizon
        )
        yield Case("Real", *states, discount_paths(actual.to_numpy())[None])


def run_variants(
    variants: dict[str, dict], measure: Callable[[], dict], reference: dict
) -> Iterator[tuple[str, dict, dict]]:
    for name, constants in variants.items():
        with patch.multiple(priors, **constants):
            yield name, measure(), reference


def ablate_case(case: Case) -> Iterator[tuple[str, dict, dict]]:
    """Each variant's name and errors, and the errors that they are compared with."""
    settings = Settings()
    full = Forecaster.fit(case.training, case.horizons, settings)
    first_stages = full.preprocessor, full.churn_model, full.baseline_model
    data = full.preprocessor.build_training_data(case.training).thinned
    paths = predict_training_paths(data, *first_stages[1:])

    def refit_corrections(settings: Settings = settings, is_tuned: bool = False) -> dict[str, float]:
        return case.measure_forecaster(
            Forecaster(*first_stages, *fit_later_stages(data, paths, settings, is_tuned=is_tuned))
        )

    def refit_intervals() -> dict[str, float]:
        quantiles = QuantileModel.fit(data, paths, full.short_horizon_model.period_effect_sd_)
        errors = case.measure_forecaster(replace(full, quantile_model=quantiles))
        return {name: errors[name] for name in ("interval", "total interval")}

    tuned, untuned, baseline = (
        case.measure_forecaster(full),
        refit_corrections(),
        case.measure_baseline(*first_stages),
    )
    prior_mapper = copy(full.horizon_mapper)
    prior_mapper.estimator_ = None
    if case.customers.contracts.has_term.any():
        yield "No contracts", case.remove_contracts().refit_baseline(), baseline
    yield "No T′ model or mapper", baseline, tuned
    yield "No LightGBM", refit_corrections(Settings(families=["lasso"])), untuned
    yield "No Optuna or segment split", untuned, tuned
    yield "No fitted mapper", case.measure_forecaster(replace(full, horizon_mapper=prior_mapper)), tuned
    yield from run_variants(BASELINE_VARIANTS, case.refit_baseline, baseline)
    yield from run_variants(CORRECTION_VARIANTS, refit_corrections, untuned)
    yield from run_variants(INTERVAL_VARIANTS, refit_intervals, refit_intervals())


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("panels", nargs="?", type=Path, help="a directory of real panels, in Parquet")
    parser.add_argument("--replays", type=int, default=150, help="futures of each company")
    parser.add_argument("--cache", type=Path, help="a directory for simulated inputs and truths")
    records = []
    for index, case in enumerate(list(load_cases(parser.parse_args())), 1):
        print(f"case {index}", file=sys.stderr)
        with threadpool_limits(1):
            records += [
                (name, f"{case.kind} {measure}", error / reference[measure])
                for name, errors, reference in ablate_case(case)
                for measure, error in errors.items()
            ]
    ratios = pd.DataFrame(records, columns=["variant", "measure", "ratio"])
    table = ratios.pivot_table("ratio", "variant", "measure", gmean, sort=False)
    print("\n### Errors of each variant over the default's (geometric means)\n")
    print(table.to_string(float_format="{:.3f}".format, na_rep=""))


if __name__ == "__main__":
    main()
