"""Retention and cohorts against an independent calculation in pandas."""

import numpy as np
import pandas as pd
import pytest

from clv_dagster.pipeline.direct import build_missing_tables
from clv_dagster.schemas import PUBLISHED
from clv_dagster.warehouse.data_tests import get_data_tests, run_data_test

MONTHS = pd.date_range("2023-01-01", periods=30, freq="MS")
AS_OF = MONTHS[-3]
CUSTOMER_IDS = [f"c{index:03d}" for index in range(150)]
CUTS = ["all", "product", "value_segment", "Region", "tier", "crm_product"]
TABLES = ["customer_mrr", "retention", "cohorts"]


@pytest.fixture(scope="module")
def revenue():
    """Three products with late starts, expansion, contraction, churn, gaps and reactivation."""
    rng = np.random.default_rng(0)
    shape = (len(CUSTOMER_IDS), 3, len(MONTHS))
    start = rng.integers(-8, len(MONTHS), (shape[0], 1, 1)) + rng.integers(0, 3, (*shape[:2], 1))
    is_active = ((rng.random(shape) < 0.03).cumsum(axis=2) % 2 == 0) & (np.arange(len(MONTHS)) >= start)
    is_active &= (rng.random((shape[0], 1, shape[2])) < 0.02).cumsum(axis=2) == 0
    steps = rng.normal(0, 0.3, shape) * (rng.random(shape) < 0.2)
    mrr = (100 * np.exp(steps.cumsum(axis=2)) * is_active).round(2)
    index = pd.MultiIndex.from_product(
        [CUSTOMER_IDS, list("ABC"), MONTHS], names=["customer_id", "product", "month"]
    )
    return pd.DataFrame({"mrr": mrr.ravel()}, index).reset_index().query("mrr > 0")


@pytest.fixture(scope="module")
def actuals(revenue):
    return revenue[revenue["month"] <= AS_OF]


@pytest.fixture(scope="module")
def firmographics():
    rng = np.random.default_rng(1)
    count = len(CUSTOMER_IDS)
    return pd.DataFrame(
        {
            "customer_id": CUSTOMER_IDS,
            "Region": rng.choice(["EMEA", "Americas", None], count),
            "tier": rng.integers(1, 4, count),
            "product": rng.choice(["all", "other"], count),
            "employees": rng.integers(1, 10_000, count),
        }
    )


@pytest.fixture(scope="module")
def customer_clv(actuals):
    paying = actuals[actuals["month"] == AS_OF].groupby("customer_id")["mrr"].sum()
    return pd.DataFrame({"customer_id": paying.index, "value_segment": np.where(paying > 200, "high", "low")})


@pytest.fixture(scope="module")
def warehouse(build_tables, revenue, firmographics, customer_clv):
    inputs = {"revenue": revenue, "firmographics": firmographics}
    return build_tables(inputs, TABLES, {"customer_clv": customer_clv}, as_of=f"{AS_OF:%Y-%m}")


@pytest.fixture(scope="module")
def segmented(actuals, firmographics, customer_clv):
    """The actuals with one column per cut."""
    attributes = firmographics.rename(columns={"product": "crm_product"}).astype({"tier": str})
    return (
        actuals.merge(attributes, how="left")
        .merge(customer_clv, how="left")
        .fillna({"Region": "(blank)", "value_segment": "(former customers)"})
        .assign(all="all")
    )


def pivot_mrr(rows):
    wide = rows.pivot_table("mrr", "customer_id", "month", aggfunc="sum")
    return wide.reindex(columns=MONTHS[MONTHS <= AS_OF]).fillna(0)


def assert_cut_equals(warehouse, table, cut, expected_rows):
    actual = warehouse.frame(f"select * exclude (segment_by) from {table} where segment_by = ?", cut)
    expected = pd.DataFrame(expected_rows, columns=actual.columns)
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False, rtol=1e-9)


def test_tables_have_the_declared_columns_and_cuts(warehouse):
    for table in TABLES:
        declared = [(name, column.type.upper()) for name, column in PUBLISHED[table].items()]
        assert list(warehouse.get_columns(table).items()) == declared
    for table in ("retention", "cohorts"):
        assert set(warehouse.frame(f"from {table}")["segment_by"]) == set(CUTS)


def test_customer_mrr_equals_the_input_through_the_as_of_month(warehouse, actuals):
    actual = warehouse.frame("from customer_mrr")
    pd.testing.assert_frame_equal(actual, actuals.reset_index(drop=True), check_dtype=False)


@pytest.mark.parametrize("cut", CUTS)
def test_retention_equals_pandas(warehouse, segmented, cut):
    expected = []
    for segment, rows in segmented.groupby(cut):
        mrr = pivot_mrr(rows)
        year_before = mrr.shift(12, axis=1, fill_value=0)
        for month in mrr:
            opening = year_before[month][year_before[month] > 0]
            closing = mrr[month][opening.index]
            rates = [np.nan] * 3
            if len(opening):
                capped = np.minimum(closing, opening)
                rates = [closing.sum() / opening.sum(), capped.sum() / opening.sum(), (closing > 0).mean()]
            if len(opening) or mrr[month].any():
                totals = 12 * mrr[month].sum(), (mrr[month] > 0).sum()
                expected.append([segment, month, *totals, *rates, 12 * opening.sum(), len(opening)])
    assert_cut_equals(warehouse, "retention", cut, expected)


@pytest.mark.parametrize("cut", CUTS)
def test_cohorts_equal_pandas(warehouse, segmented, cut):
    mrr = pivot_mrr(segmented)
    first_rows = segmented.sort_values(["month", "mrr", "product"], ascending=[True, False, True])
    first_rows = first_rows.drop_duplicates("customer_id").query("month > @MONTHS[0]")
    expected = []
    for (segment, cohort), members in first_rows.groupby([cut, "month"]):
        history = mrr.loc[members["customer_id"], cohort:].to_numpy()
        counts, totals = (history > 0).sum(axis=0), history.sum(axis=0)
        for tenure, (count, total) in enumerate(zip(counts, totals, strict=True)):
            rates = count / counts[0], total / totals[0]
            expected.append([segment, cohort, tenure, count, *rates, total, counts[0], totals[0]])
    assert_cut_equals(warehouse, "cohorts", cut, expected)


def test_attribute_of_current_customers_only_has_totals_but_no_rates(
    build_tables, revenue, firmographics, customer_clv
):
    inputs = {"revenue": revenue, "firmographics": firmographics.merge(customer_clv[["customer_id"]])}
    warehouse = build_tables(inputs, TABLES, {"customer_clv": customer_clv}, as_of=f"{AS_OF:%Y-%m}")
    for table in ("retention", "cohorts"):
        counts = (
            warehouse.frame(f"from {table}").groupby("segment_by")[["customers", "logo_retention"]].count()
        )
        assert set(counts.query("customers > 0").index) == set(CUTS)
        assert set(counts.query("logo_retention > 0").index) == {"all", "product", "value_segment"}


@pytest.mark.parametrize("table", ["retention", "cohorts"])
def test_missing_segment_fails_the_check(warehouse, table):
    warehouse.execute_sql(f"begin; delete from {table} where segment = 'EMEA'")
    (check,) = get_data_tests(table)
    failure = run_data_test(warehouse, check)
    warehouse.execute_sql("rollback")
    assert "segment_by 'Region'" in failure


def test_periods_with_incomplete_history_have_no_cohorts_or_rates(build_tables, revenue, customer_clv):
    warehouse = build_tables({"revenue": revenue}, [], {"customer_clv": customer_clv})
    warehouse.execute_sql(
        "update calendar set is_censored_until = '2023-06-01', churn_observed_from = '2024-01-01'"
    )
    build_missing_tables(warehouse, ["retention", "cohorts"])
    first_months = warehouse.fetch_rows(
        """
        select strftime(unnest([
            (select min(cohort) from cohorts),
            (select min(cohort) from cohorts where logo_retention is not null),
            (select min(month) from retention where nrr is not null)
        ]), '%Y-%m')
        """
    )
    assert first_months == [("2023-07",), ("2023-12",), ("2024-12",)]
