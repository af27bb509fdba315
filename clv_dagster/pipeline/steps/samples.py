"""Conversions between warehouse tables and the arrays and DataFrames of `modeling`."""

from collections.abc import Hashable
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from clv_dagster.modeling.contracts import Contracts
from clv_dagster.modeling.datasets import CustomerStates, Horizons, Snapshots
from clv_dagster.schemas import SCHEMAS
from clv_dagster.settings.forecast import MAX_HORIZON
from clv_dagster.warehouse.connection import Warehouse

STATE_TABLES = ("customer_features", "contract_schedules", "feature_screen")
SAMPLE_TABLES = (*STATE_TABLES, "customer_labels", "origins", "ultimate_parents")
# Columns that are not features start with an underscore, and users' columns with their table's name.
STATE_COLUMNS = """
    features.*, coalesce(schedule.term_months, 1) as _term_months,
    coalesce(schedule.months_to_renewal, 1) as _months_to_renewal, schedule.changes as _changes
"""
STATE_JOIN = (
    "customer_features as features left join contract_schedules as schedule using (customer_id, month)"
)


IS_CURRENT = "month = (select as_of_month from calendar)"
CURRENT_STATES = f"select {STATE_COLUMNS} from {STATE_JOIN} where {IS_CURRENT}"


def load_horizons(warehouse: Warehouse, purpose: str = "forecast") -> Horizons:
    ((short_months, long_months),) = warehouse.fetch_rows(
        "select short_horizon_months, horizon_months from origins where purpose = ?", purpose
    )
    return Horizons(short_months, max(short_months, long_months))


def load_sample(warehouse: Warehouse, sample: str) -> Snapshots:
    """`read_sample`, cached for consecutive steps until one of `SAMPLE_TABLES` is replaced."""
    return _read_cached_sample(warehouse, sample, tuple(map(warehouse.get_version, SAMPLE_TABLES)))


@lru_cache(maxsize=1)
def _read_cached_sample(warehouse: Warehouse, sample: str, table_versions: Hashable) -> Snapshots:
    return read_sample(warehouse, sample)


def clear_sample_cache() -> None:
    _read_cached_sample.cache_clear()


def read_sample(warehouse: Warehouse, sample: str) -> Snapshots:
    """The rows of `snapshots` in `sample`, without leaking features, ordered by a hash of the customer id."""
    table = warehouse.connection.sql(
        f"""
        select
            {STATE_COLUMNS},
            hash(customer_id) as _customer, hash(coalesce(parent_id, customer_id)) as _family,
            labels.observed_month_count as _observed_month_count, labels.weight as _weight,
            labels.monthly_values as _values, labels.monthly_mrr as _mrr, labels.monthly_usage as _usage,
            labels.assumed_churn as _assumed_churn
        from {STATE_JOIN}
        join customer_labels as labels using (customer_id, month)
        left join ultimate_parents using (customer_id)
        where labels.sample = ?
        order by _customer, month
        """,
        params=[sample],
    ).to_arrow_table()
    excluded = {feature for (feature,) in warehouse.fetch_rows("select feature from feature_screen")}
    values = to_padded_matrix(table["_values"].combine_chunks())
    mrr, usage = (
        None if table[name].null_count else to_padded_matrix(table[name].combine_chunks())
        for name in ("_mrr", "_usage")
    )
    return Snapshots(
        **vars(
            to_customer_states(table.select([name for name in table.column_names if name not in excluded]))
        ),
        monthly_mrr=values if mrr is None else mrr,
        monthly_usage=usage,
        monthly_values=values,
        customer_index=np.unique(table["_customer"].to_numpy(), return_inverse=True)[1],
        family_index=np.unique(table["_family"].to_numpy(), return_inverse=True)[1],
        observed_month_count=table["_observed_month_count"].to_numpy().astype(int),
        sample_weight=table["_weight"].to_numpy(),
        assumed_churn=float(table["_assumed_churn"].to_numpy().max(initial=0)),
    )


def to_customer_states(rows: pa.Table) -> CustomerStates:
    """From the columns of `STATE_COLUMNS`."""
    changes = rows["_changes"].combine_chunks()
    row = np.repeat(np.arange(len(rows)), changes.value_lengths().fill_null(0))
    months_ahead, *amounts = (field.to_numpy() for field in changes.flatten().flatten())
    is_kept = months_ahead <= MAX_HORIZON
    steps = (
        sparse.csr_array(
            (each[is_kept], (row[is_kept], months_ahead[is_kept] - 1)), shape=(len(rows), MAX_HORIZON)
        )
        for each in amounts
    )
    terms = (rows[name].to_numpy().astype(int) for name in ("_term_months", "_months_to_renewal"))
    features = rows.select([name for name in rows.column_names if not name.startswith("_")])
    return CustomerStates(features=to_feature_frame(features), contracts=Contracts(*terms, *steps))


def to_feature_frame(rows: pa.Table | pa.RecordBatch) -> pd.DataFrame:
    """Rows of `customer_features`, indexed by customer id."""
    features = rows.drop_columns(["customer_id", "month"]).to_pandas(strings_to_categorical=True)
    return features.set_axis(pd.Index(rows["customer_id"].to_pandas(), name="customer_id"))


def store_declared_columns(warehouse: Warehouse, table: str, frame: pd.DataFrame) -> None:
    """Store exactly the columns in the schema of `table`, in its order."""
    warehouse.store_frame(table, frame if frame.columns.empty else frame[list(SCHEMAS[table])])


def to_padded_matrix(lists: pa.ListArray) -> np.ndarray:
    """A row per list, padded with NaN to the longest."""
    lengths = lists.value_lengths().fill_null(0).to_numpy()
    matrix = np.full((len(lists), lengths.max(initial=1)), np.nan)
    matrix[np.arange(matrix.shape[1]) < lengths[:, None]] = lists.flatten().to_numpy()
    return matrix
