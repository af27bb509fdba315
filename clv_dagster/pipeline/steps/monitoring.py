"""The model card and feature profile, which later runs check the stored model against."""

from clv_dagster.modeling.validation.feature_drift import build_profile, measure_drift
from clv_dagster.pipeline.step import Metadata, step
from clv_dagster.warehouse.connection import Warehouse
from clv_dagster.warehouse.model_card import write_model_card
from clv_dagster.warehouse.results_database import LAST_PUBLISHED

# MRR and the user's own columns. Growth and tenure are excluded, because they change with the calendar.
MONITORED_FEATURES_SQL = """
    select columns(lambda name: name = 'mrr' or (name like '%:%' and name not like '%:growth_last_%'))
    from customer_features
    where month = (select as_of_month from calendar)
    order by hash(customer_id), customer_id
    limit 10000
"""


@step("history", "customer_features", "calendar", "origins", "backtest", trains=True)
def model_card(warehouse: Warehouse) -> Metadata:
    """The month, settings, features, library versions and backtest error that the model is stored with."""
    write_model_card(warehouse)
    error = warehouse.fetch_scalar("select error_against_flat_mrr from model_card")
    return {} if error is None else {"error_against_flat_mrr": error}


@step("history", "customer_features", "calendar", trains=True, ephemeral=True)
def feature_profile(warehouse: Warehouse) -> Metadata:
    """The distribution of each monitored feature in the training month: the reference for drift."""
    warehouse.store_frame("feature_profile", build_profile(warehouse.frame(MONITORED_FEATURES_SQL)))
    return {}


def check_feature_drift(warehouse: Warehouse) -> str | None:
    """Feature distributions are close to those of the stored model's training month."""
    reference = warehouse.frame(
        f"""from {LAST_PUBLISHED}.model.feature_profile
        where (select trained_as_of from {LAST_PUBLISHED}.model.model_card)
            <= (select as_of_month from calendar)"""
    )
    if reference.empty or (shifts := measure_drift(reference, warehouse.frame(MONITORED_FEATURES_SQL))).empty:
        return None
    examples = ", ".join(f"{name!r} by {shift:.0%} of customers" for name, shift in shifts.head(5).items())
    return (
        f"Features have drifted since the last training: {examples}. "
        "Check that those inputs are complete, and retrain if the change is real."
    )
