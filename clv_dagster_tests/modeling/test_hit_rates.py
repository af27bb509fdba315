import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.contingency_tables import mcnemar as reference_mcnemar

from clv_dagster.modeling.drivers.linear_model import format_quantile_column
from clv_dagster.modeling.evaluation.hit_rates import (
    LINEAR_QUANTILES,
    compute_hit_rates,
    compute_mcnemar_p_value,
    rank_top_customers,
)


def make_forecasts(count=200):
    """Values 1 to `count`. The model is exact, OLS is reversed, and flat MRR is 10 too high."""
    actual = np.arange(1.0, count + 1)
    linear = {format_quantile_column(tau): actual[::-1] for tau in LINEAR_QUANTILES} | {"linear_p90": actual}
    simple = {"ols": actual[::-1], "flat_mrr": actual + 10, "naive": (count + 1) / 2}
    return pd.DataFrame({"actual": actual, "weight": 1.0, "model": actual} | linear | simple)


def test_quartiles_are_cut_at_true_values():
    rates = compute_hit_rates(make_forecasts()).query("measure == 'quartile'").set_index("method")["hit_rate"]
    assert dict(rates) == {"model": 1, "quantile_regression": 0, "ols": 0, "flat_mrr": 0.85, "naive": 0.25}


def test_quantile_regression_ranks_the_top_x_by_its_quantile_at_one_minus_x():
    top = compute_hit_rates(make_forecasts()).query("measure == 'top' and method == 'quantile_regression'")
    assert list(top.loc[top["hit_rate"] == 1, "top_percent"]) == [10]
    assert list(top["customers"]) == list(2 * top["top_percent"])
    assert list(top.loc[top["p_against_model"] == 1, "top_percent"]) == [10]


def test_naive_hit_rate_equals_chance_in_any_row_order():
    naive = compute_hit_rates(make_forecasts(20_000)[::-1]).query("measure == 'top' and method == 'naive'")
    assert list(naive["hit_rate"]) == pytest.approx(list(naive["top_percent"] / 100), abs=0.02)


def test_highest_hit_rate_is_best_and_ties_go_to_the_model():
    assert set(compute_hit_rates(make_forecasts()).query("is_best")["method"]) == {"model"}
    best = compute_hit_rates(make_forecasts().assign(model=lambda rows: rows["ols"])).query("is_best")
    assert dict(best["method"].value_counts()) == {"flat_mrr": 8, "quantile_regression": 1}


def test_weights_are_equivalent_to_repeated_rows():
    rng = np.random.default_rng(0)
    rows = make_forecasts(2000).assign(weight=[3.0] * 1000 + [1.0] * 1000)
    rows["model"] += rng.normal(0, 200, len(rows))
    repeated = rows.loc[rows.index.repeat(rows["weight"])].assign(weight=1.0).reset_index(drop=True)
    weighted, unweighted = (
        compute_hit_rates(each).query("method == 'model'")["hit_rate"] for each in (rows, repeated)
    )
    assert list(weighted) == pytest.approx(list(unweighted), abs=0.002)


def test_mcnemar_matches_statsmodels():
    first, second = np.random.default_rng(0).random((2, 300)) < [[0.6], [0.5]]
    expected = reference_mcnemar(pd.crosstab(first, second), exact=False).pvalue
    assert compute_mcnemar_p_value(pd.Series(first), pd.Series(second), np.ones(300)) == pytest.approx(
        expected
    )


def test_no_forecasts_give_an_empty_table():
    assert compute_hit_rates(make_forecasts(0)).empty


def test_each_top_list_uses_its_best_method():
    top = rank_top_customers(make_forecasts(30), best_methods={5: "ols"})
    lists = top.groupby(["top_percent", "method"])["customer_id"].agg(list)
    assert dict(lists) == {
        (1, "model"): [29],
        (5, "ols"): [0, 1],
        (10, "model"): [29, 28, 27],
        (20, "model"): [29, 28, 27, 26, 25, 24],
    }
