"""Fitting, testing and scoring the probability that a customer adds a product."""

from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from clv_dagster.modeling.planning.cross_sell import DROPPED, HELD, NEVER_HELD, Holdings
from clv_dagster.modeling.planning.cross_sell_offers import CrossSellModel
from clv_dagster.pipeline.step import Metadata, step
from clv_dagster.pipeline.steps.batches import store_batches
from clv_dagster.warehouse.connection import Warehouse
from clv_dagster.warehouse.model_store import load_model, store_model

MAX_PRODUCTS = 250
SAMPLE_ROWS = 20_000
INPUTS = ("product_holdings", "customer_features")
SNAPSHOTS = "from product_holdings join customer_features using (customer_id, month)"
# Features that identify the snapshot's date describe a period, not a customer.
NON_FEATURES = ("month", "weight", "window_months", "age_months", "holdings", "calendar_month")
PRODUCTS_ON_SALE = """
    select holding.product
    from (select unnest(holdings) as holding from product_holdings where age_months = 0)
    where holding.is_held group by all order by count(*) desc, holding.product limit ?
"""


@step("planning", *INPUTS, "feature_screen", trains=True)
def cross_sell_model(warehouse: Warehouse) -> Metadata:
    """For each product, a model of who adds it, shrunk toward the base rate as its backtest requires."""
    products = [product for (product,) in warehouse.fetch_rows(PRODUCTS_ON_SALE, MAX_PRODUCTS)]
    screened = [feature for (feature,) in warehouse.fetch_rows("select feature from feature_screen")]
    training, current = (
        warehouse.connection.sql(f"{SNAPSHOTS} {clause}").to_arrow_table().drop_columns(screened)
        for clause in (
            "where age_months > 0 order by customer_id, month",
            f"where age_months = 0 order by hash(customer_id), customer_id limit {SAMPLE_ROWS}",
        )
    )
    model = None
    if len(training):
        model = CrossSellModel.fit(
            _read_holdings(training, products),
            _read_holdings(current, products),
            products=products,
            window_months=training["window_months"][0].as_py(),
        )
    store_model(warehouse, "cross_sell_model", model)
    return {"products": len(products), "snapshots": len(training)}


@step("planning", "cross_sell_model", trains=True)
def cross_sell_backtest(warehouse: Warehouse) -> Metadata:
    """Out-of-time accuracy of the cross-sell probabilities against the base rate. One row per product."""
    model = load_model(warehouse, "cross_sell_model")
    rows = model.backtest if model else []
    warehouse.store_frame("cross_sell_backtest", pd.DataFrame(rows).round(6))
    return {"products_with_a_model": sum(row["model_weight"] > 0 for row in rows)}


@step("planning", "cross_sell_model", *INPUTS, ephemeral=True)
def cross_sell_scores(warehouse: Warehouse) -> Metadata:
    """Each paying customer's likeliest additions. One row per customer and product."""
    warehouse.store_frame("cross_sell_scores", pd.DataFrame())
    if model := load_model(warehouse, "cross_sell_model"):
        store_batches(
            warehouse,
            "cross_sell_scores",
            f"{SNAPSHOTS} where age_months = 0",
            lambda rows: partial(model.predict, _read_holdings(rows, model.products)),
        )
    return {}


def _read_holdings(rows: pa.Table, products: list[str]) -> Holdings:
    """Rows of `SNAPSHOTS` as arrays with one column for each of `products`."""
    lists = rows["holdings"].combine_chunks()
    items = lists.flatten().to_pandas(types_mapper=pd.ArrowDtype).struct.explode()
    items = items.assign(
        row=pc.list_parent_indices(lists),
        column=pd.Index(products, dtype="str").get_indexer(items["product"]),
    ).query("column >= 0")
    cells = items["row"].to_numpy(int), items["column"].to_numpy(int)
    state = np.full((len(rows), len(products)), NEVER_HELD, np.int8)
    state[cells] = np.select(items[["is_held", "was_held"]].to_numpy(bool).T, [HELD, DROPPED], NEVER_HELD)
    added_mrr = np.zeros(state.shape, np.float32)
    added_mrr[cells] = items["added_mrr"].to_numpy(float)
    features = rows.select([name for name in rows.column_names if name not in NON_FEATURES]).to_pandas()
    return Holdings(
        features.set_index("customer_id"),
        state,
        added_mrr,
        weight=rows["weight"].to_numpy(),
        age_months=rows["age_months"].to_numpy(),
    )
