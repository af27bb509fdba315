"""Leakage detection: the features that no model may use, with reasons."""

import pandas as pd

from clv_dagster.modeling.validation.leakage_detection import detect_leakage
from clv_dagster.pipeline.step import Metadata, step
from clv_dagster.warehouse.connection import Warehouse

SIDE_TABLES = ("firmographic_features", "license_features", "usage_features")
SURVIVORSHIP_BIAS = "Which customers have a row in its table depends on who has left, so it gives churn away."


@step("features", "screen_snapshots", *SIDE_TABLES, trains=True)
def feature_screen(warehouse: Warehouse) -> Metadata:
    """Features that leak information from after the snapshot, which models exclude. One row per feature."""
    snapshots = warehouse.frame("from screen_snapshots")
    reasons = detect_leakage(snapshots, [name for name in snapshots if ":" in name or name in SIDE_TABLES])
    for table in SIDE_TABLES:
        if reasons.pop(table, None):
            features = warehouse.get_columns(table).keys() - {"customer_id", "month"}
            reasons |= dict.fromkeys(features, SURVIVORSHIP_BIAS)
    excluded = pd.DataFrame(sorted(reasons.items()), columns=["feature", "reason"])
    warehouse.store_frame("feature_screen", excluded)
    return {"excluded": len(excluded), "features": excluded}
