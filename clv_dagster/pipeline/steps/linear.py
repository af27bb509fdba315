"""The linear models: value drivers, their hit rates, and the likely top customers."""

from collections.abc import Iterable

import pandas as pd

from clv_dagster.modeling.drivers.coefficients import estimate_drivers
from clv_dagster.modeling.drivers.covariates import list_interpretable_features, resolve_feature_names
from clv_dagster.modeling.drivers.linear_model import LinearValueModel
from clv_dagster.modeling.evaluation.hit_rates import LINEAR_QUANTILES, compute_hit_rates, rank_top_customers
from clv_dagster.pipeline.step import Metadata, step
from clv_dagster.pipeline.steps.samples import store_declared_columns
from clv_dagster.warehouse.connection import Warehouse
from clv_dagster.warehouse.model_store import load_model, store_model
from clv_dagster.warehouse.sql_models import quote_identifier

TRAINING_TABLES = ("linear_samples", "customer_features", "feature_screen")


@step("evidence", *TRAINING_TABLES, trains=True)
def value_drivers(warehouse: Warehouse) -> Metadata:
    """Quantile regression coefficients of log T′ value. One row per covariate and quantile."""
    features = [
        name for name in warehouse.get_columns("customer_features") if name not in ("customer_id", "month")
    ]
    driver_names = resolve_feature_names(warehouse.settings.drivers, features)
    allowed, value = _load_training_rows(warehouse, "drivers", driver_names)
    drivers = estimate_drivers(allowed, value, driver_names or None)
    store_declared_columns(warehouse, "value_drivers", drivers)
    return {
        "customers": len(value),
        "covariates_with_findings": warehouse.fetch_scalar(
            "select count(distinct covariate) from value_drivers where is_finding"
        ),
    }


@step("evidence", *TRAINING_TABLES, "snapshots", trains=True)
def linear_backtest(warehouse: Warehouse) -> Metadata:
    """The linear models' forecasts of T′ value from the backtest's origin. One row per customer tested."""
    model = _fit_linear_model(warehouse, "backtest_train")
    warehouse.store_frame("linear_backtest", _predict_sample(warehouse, model, "backtest_test").reset_index())
    return {}


@step("evidence", *TRAINING_TABLES, trains=True, ephemeral=True)
def linear_rankers(warehouse: Warehouse) -> Metadata:
    """The linear models fitted on all history, for the top lists on which they won the backtest."""
    model = _fit_linear_model(warehouse, "train")
    store_model(warehouse, "linear_rankers", model)
    return {"covariates": len(model.covariates_)}


@step("evidence", "backtest_forecasts", "linear_backtest", trains=True)
def hit_rates(warehouse: Warehouse) -> Metadata:
    """How often each method found the true quartile, or the true top x%. One row per measure and method."""
    forecasts = warehouse.frame(
        """
        select weight, actual, model, flat_mrr, linear_backtest.*
        from backtest_forecasts join linear_backtest using (customer_id)
        order by customer_id
        """
    )
    rates = compute_hit_rates(forecasts, warehouse.settings.seed)
    store_declared_columns(warehouse, "hit_rates", rates)
    return dict(
        warehouse.fetch_rows(
            "select 'quartile_' || method, hit_rate from hit_rates where measure = 'quartile'"
        )
    )


@step("evidence", "customer_forecasts", "hit_rates", "linear_rankers", "customer_features", "snapshots")
def top_customers(warehouse: Warehouse) -> Metadata:
    """The likely top 1, 5, 10 and 20% by the ranking that won the backtest. One row per list and customer."""
    best_methods = dict(
        warehouse.fetch_rows("select top_percent, method from hit_rates where measure = 'top' and is_best")
    )
    forecasts = warehouse.frame(
        """
        select clv_short as model, features.mrr * features.margin as flat_mrr
        from snapshots
        join customer_features as features using (customer_id, month)
        join customer_forecasts using (customer_id)
        where sample = 'score'
        order by customer_id
        """
    )
    linear = _predict_sample(warehouse, load_model(warehouse, "linear_rankers"), "score")
    top = rank_top_customers(linear.assign(**forecasts.set_axis(linear.index)), best_methods)
    warehouse.store_frame("top_customers", top)
    return {
        f"top_{percent}%_by": method
        for percent, method in top.groupby("top_percent")["method"].first().items()
    }


def _fit_linear_model(warehouse: Warehouse, sample: str) -> LinearValueModel:
    return LinearValueModel(LINEAR_QUANTILES).fit(*_load_training_rows(warehouse, sample))


def _predict_sample(warehouse: Warehouse, model: LinearValueModel, sample: str) -> pd.DataFrame:
    used = [covariate.feature for covariate in model.covariates_]
    return model.predict(_load_rows(warehouse, "snapshots", sample, columns=used))


def _load_training_rows(
    warehouse: Warehouse, sample: str, driver_names: Iterable[str] = ()
) -> tuple[pd.DataFrame, pd.Series]:
    """The named or else the interpretable features, without leaking ones, and the realized T′ value."""
    excluded = {feature for (feature,) in warehouse.fetch_rows("select feature from feature_screen")}
    allowed = [
        name
        for name in driver_names or list_interpretable_features(warehouse.get_columns("customer_features"))
        if name not in excluded
    ]
    rows = _load_rows(warehouse, "linear_samples", sample, columns=["value_short", *allowed])
    return rows[allowed], rows["value_short"]


def _load_rows(warehouse: Warehouse, table: str, sample: str, *, columns: Iterable[str]) -> pd.DataFrame:
    selected = ", ".join(map(quote_identifier, dict.fromkeys(["customer_id", *columns])))
    sql = f"""
        select {selected} from {table} join customer_features using (customer_id, month)
        where sample = ? order by customer_id, month
    """
    return warehouse.frame(sql, sample).astype({"customer_id": "str"}).set_index("customer_id")
