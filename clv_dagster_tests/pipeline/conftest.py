import numpy as np
import pandas as pd
import pytest

from clv_dagster.pipeline.direct import build
from clv_dagster.settings import Settings


def make_customer_ids(count):
    return [f"c{number:04d}" for number in range(count)]


@pytest.fixture
def build_from_mrr(tmp_path):
    """Builds tables from a matrix of MRR by customer and month that ends in 2025-12.

    `attributes` become firmographics, `tables` other inputs, and the rest settings.
    """

    def build_tables(mrr, names, attributes=None, tables=None, **settings):
        months = pd.date_range(end="2025-12-01", periods=mrr.shape[1], freq="MS", name="month")
        mrr_by_month = pd.DataFrame(
            np.round(mrr, 2), pd.Index(make_customer_ids(len(mrr)), name="customer_id"), months
        )
        inputs = {"revenue": mrr_by_month.stack().rename("mrr").reset_index().query("mrr > 0")} | (
            tables or {}
        )
        if attributes:
            inputs["firmographics"] = pd.DataFrame({"customer_id": make_customer_ids(len(mrr)), **attributes})
        for name, table in inputs.items():
            table.to_parquet(tmp_path / f"{name}.parquet")
        return build(tmp_path, names, Settings(**{"trials": 1} | settings))

    return build_tables


@pytest.fixture(scope="session")
def simulate_mrr():
    """Simulates MRR (customers, months): a random start, a geometric random walk and a constant hazard."""

    def simulate_paths(customers, months, churn=0.0, growth=0.0, noise=0.0, seed=0):
        rng = np.random.default_rng(seed)
        shape = (customers, months)
        log_growth = np.log1p(np.reshape(growth, (-1, 1))) + noise * rng.standard_normal(shape) - noise**2 / 2
        tenure = np.arange(months) - rng.integers(-months, months - 1, (customers, 1)).clip(0)
        is_active = ((rng.random(shape) >= np.reshape(churn, (-1, 1))) | (tenure <= 0)).cumprod(axis=1) * (
            tenure >= 0
        )
        return (
            rng.lognormal(5, 0.5, (customers, 1))
            * np.exp((log_growth * (tenure > 0)).cumsum(axis=1))
            * is_active
        )

    return simulate_paths
