"""Explaining each paying customer's value and risk of churn, against the average of today's customers."""

from functools import partial

import pandas as pd

from clv_dagster.modeling.datasets import CustomerStates
from clv_dagster.modeling.forecast.explanations import AblationExplainer
from clv_dagster.modeling.forecast.forecaster import Forecaster
from clv_dagster.modeling.forecast.valuation import create_value_predictor
from clv_dagster.modeling.planning.risk_reasons import explain_risks
from clv_dagster.pipeline.step import Metadata, step
from clv_dagster.pipeline.steps.batches import store_batches
from clv_dagster.pipeline.steps.samples import CURRENT_STATES, to_customer_states
from clv_dagster.pipeline.steps.scoring import SCORING_INPUTS, load_published_forecaster
from clv_dagster.warehouse.connection import Warehouse

REFERENCE_SAMPLE = f"{CURRENT_STATES} order by hash(customer_id), customer_id limit 500"


@step("forecast", *SCORING_INPUTS, ephemeral=True)
def customer_reasons(warehouse: Warehouse) -> Metadata:
    """What most moves a customer's value and raises its churn hazard. One row per paying customer."""
    forecaster = load_published_forecaster(warehouse)
    sample = to_customer_states(warehouse.connection.sql(REFERENCE_SAMPLE).to_arrow_table())
    explainer = AblationExplainer().fit(create_value_predictor(forecaster, sample), sample.features)
    explain = partial(_explain_batch, forecaster, explainer, sample.features.filter(regex="^usage:").median())
    store_batches(
        warehouse, "customer_reasons", CURRENT_STATES, lambda rows: partial(explain, to_customer_states(rows))
    )
    return {"topics": ", ".join(explainer.reference_values_)}


def _explain_batch(
    forecaster: Forecaster, explainer: AblationExplainer, usage_medians: pd.Series, customers: CustomerStates
) -> pd.DataFrame:
    features = customers.features
    risk_factors = explain_risks(forecaster.compute_hazard_effects(customers), features, usage_medians)
    reasons = explainer.explain_predictions(create_value_predictor(forecaster, customers), features)
    return risk_factors.reset_index(name="risk_factors").assign(reasons=reasons)
