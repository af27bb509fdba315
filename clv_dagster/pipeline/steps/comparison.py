"""The full model comparison. It is slow, so only `clv compare` and its job run it."""

from clv_dagster.errors import UserError
from clv_dagster.modeling.datasets import compute_discount_factors
from clv_dagster.modeling.evaluation.comparison import Cohort, compare_models
from clv_dagster.modeling.extras import require_extras
from clv_dagster.pipeline.step import Metadata, step
from clv_dagster.pipeline.steps.samples import (
    SAMPLE_TABLES,
    load_horizons,
    load_sample,
    read_sample,
    store_declared_columns,
)
from clv_dagster.settings import Settings
from clv_dagster.warehouse.connection import Warehouse
from clv_dagster.warehouse.sql_models import list_sql_ancestors

MIN_CUSTOMERS = 10


@step(
    "comparison",
    "backtest_forecasts",
    "comparison_snapshots",
    *list_sql_ancestors(SAMPLE_TABLES),
    settings=tuple(Settings.model_fields),
)
def model_comparison(warehouse: Warehouse) -> Metadata:
    """Every family and loss, auto-ARIMA, the paper's method, the default model and the baselines, on the same
    customers. One row per evaluation, sample and method."""
    require_extras(warehouse.settings, comparing=True)
    training_cohort, test_cohort = load_cohorts(warehouse)
    forecasts = warehouse.frame("select customer_id, model from backtest_forecasts").set_index("customer_id")
    table = compare_models(
        load_sample(warehouse, "backtest_train"),
        training_cohort,
        test_cohort,
        backtest_forecast=forecasts["model"].loc[test_cohort.histories.index].to_numpy(),
        settings=warehouse.settings,
        report_progress=warehouse.report_progress,
    )
    store_declared_columns(warehouse, "model_comparison", table)
    overall = table.query("evaluation == 'out_of_time' and sample == 'all'").set_index("method")
    return {"best_out_of_time": overall["rmse"].idxmin(), "model_rmse_index": overall["rmse_index"]["model"]}


def load_cohorts(warehouse: Warehouse) -> tuple[Cohort, Cohort]:
    """The training cohort, one test window before the backtest's origin, and the origin's test cohort."""
    counts = [n for (n,) in warehouse.fetch_rows("select count(*) from comparison_snapshots group by sample")]
    if len(counts) < 2 or min(counts) < MIN_CUSTOMERS:
        raise UserError(
            f"There is too little data to compare models: that needs three months of history, and "
            f"{MIN_CUSTOMERS} customers paying both one and two test windows before the as-of month. Try a "
            "shorter --short-horizon, or use `clv run`, which needs neither."
        )
    # Training subsamples each month, but the paper's baseline needs one complete month. So the feature and
    # label queries run again, into temporary tables that shadow the usual ones.
    shadowed_tables = [
        name for name in list_sql_ancestors(SAMPLE_TABLES) if "snapshots" in list_sql_ancestors([name])
    ]
    try:
        for name in shadowed_tables:
            sql = (
                "select * exclude (history) from comparison_snapshots"
                if name == "snapshots"
                else warehouse.render_sql(name)
            )
            warehouse.execute_sql(f"create temporary table {name} as\n{sql}")
        return _read_cohort(warehouse, "backtest_train"), _read_cohort(warehouse, "backtest_test")
    finally:
        for name in shadowed_tables:
            warehouse.execute_sql(f"drop table if exists temp.{name}")


def _read_cohort(warehouse: Warehouse, sample: str) -> Cohort:
    snapshots, horizons = read_sample(warehouse, sample), load_horizons(warehouse, "backtest")
    rows = warehouse.frame("select customer_id, history from comparison_snapshots where sample = ?", sample)
    histories = rows.set_index("customer_id")["history"].loc[snapshots.features.index]
    return Cohort(
        snapshots,
        histories,
        compute_discount_factors(horizons.short_months, warehouse.settings.discount_rate),
    )
