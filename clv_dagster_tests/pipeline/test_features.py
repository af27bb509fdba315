"""Features and labels against closed forms and a calculation in plain NumPy."""

import numpy as np
import pandas as pd
import pytest

from clv_dagster.errors import UserError
from clv_dagster.pipeline.direct import build
from clv_dagster.settings import Settings


def compute_symmetric_growth(current, previous):
    return (current - previous) / (current + previous)


def test_flat_mrr_label_equals_closed_form_and_censored_labels_are_null(build_from_mrr):
    labels = build_from_mrr(np.full((2, 62), 100.0), ["customer_labels"]).frame(
        "from customer_labels where sample = 'train'"
    )
    assert labels.query("observed_month_count >= 24")["value_short"].round(2).unique().tolist() == [2176.46]
    assert labels.query("observed_month_count >= 60")["value"].round(2).unique().tolist() == [4753.85]
    assert labels.query("observed_month_count < 24")["value_short"].isna().all()
    assert labels.query("observed_month_count < 60")["value"].isna().all()


def test_revenue_features_and_labels_equal_an_independent_calculation(build_from_mrr):
    rng = np.random.default_rng(1)
    mrr = (rng.integers(50, 60, (12, 50)) * (rng.random((12, 50)) < 0.8)).astype(float)
    mrr[6:, :20] = 0
    mrr[0, 10:] = mrr[1, 25:] = 0  # early churn, so that the export counts as complete
    rows = build_from_mrr(mrr, ["customer_features", "customer_labels"], short_horizon=6).frame(
        "from customer_features join customer_labels using (customer_id, month) where sample = 'train'"
    )
    assert len(rows) == np.count_nonzero(mrr[:, :-1])
    for row in rows.itertuples():
        series, current = mrr[int(row.customer_id[1:])], 49 - row.observed_month_count
        history = np.trim_zeros(series[: current + 1], "f")
        year = history[-12:]
        future = series[current + 1 : current + 7]
        expected = {
            "tenure_months": len(history),
            "mrr_mean_last_3m": history[-3:].mean(),
            "mrr_mean_last_36m": history[-36:].mean(),
            "mrr_growth_last_6m": compute_symmetric_growth(history[-1], history[-7])
            if len(history) > 6
            else np.nan,
            "mrr_volatility_last_12m": year.std() / year.mean(),
            "mrr_median_last_12m": np.median(year) / year.mean(),
            "paying_share_last_12m": (year > 0).mean(),
            "value_short": future @ 1.1 ** (-np.arange(1, 7) / 12) if len(future) == 6 else np.nan,
        }
        assert {name: getattr(row, name) for name in expected} == pytest.approx(expected, 1e-5, nan_ok=True)


def test_side_tables_are_read_as_of_each_snapshot(build_from_mrr):
    tables = {
        "usage": pd.DataFrame(
            {
                "customer_id": "c0000",
                "month": pd.date_range("2025-07", periods=6, freq="MS"),
                "logins": [1, 2, 3, 4, 5, 9],
            }
        ),
        "licenses": pd.DataFrame(
            {
                "customer_id": ["c0000"],
                "product": "all",
                "start_date": "2025-03-01",
                "end_date": "2026-02-28",
                "term_months": 12,
            }
        ),
        "firmographics": pd.DataFrame(
            {"customer_id": "c0000", "valid_from": ["2020-01-01", "2025-10-15"], "region": ["EMEA", "APAC"]}
        ),
    }
    features = build_from_mrr(np.full((1, 12), 100.0), ["customer_features"], tables=tables).frame(
        "from customer_features"
    )
    by_month = features.set_index(features["month"].dt.month).sort_index()
    assert by_month["firmographics:region"].tolist() == ["EMEA"] * 9 + ["APAC"] * 3
    assert by_month["usage:logins:level"].tolist() == pytest.approx(
        [np.nan] * 6 + [1, 1.5, 2, 3, 4, 6], nan_ok=True
    )
    assert by_month.loc[12, "usage:logins:growth_last_3m"] == pytest.approx(compute_symmetric_growth(6, 2))
    assert by_month["license_months_to_renewal"].tolist() == pytest.approx(
        [np.nan] * 2 + [*range(12, 2, -1)], nan_ok=True
    )


def test_each_of_many_usage_measures_has_its_own_features(build_from_mrr):
    months = pd.date_range(end="2025-12", periods=6, freq="MS")
    measures = {f"m{n}": [n] * 3 + [2 * n + 1] * 3 for n in range(1, 24)}
    usage = pd.DataFrame({"customer_id": "c0000", "month": months, **measures})
    features = build_from_mrr(np.full((1, 6), 100.0), ["customer_features"], tables={"usage": usage})
    current = features.frame("from customer_features where month = '2025-12-01'").squeeze()
    for n in range(2, 24):
        actual = [current[f"usage:m{n}:{name}"] for name in ("level", "growth_last_3m", "per_first_measure")]
        assert actual == pytest.approx([2 * n + 1, compute_symmetric_growth(2 * n + 1, n), (2 * n + 1) / 3])


def test_constant_usage_has_exactly_zero_growth(build_from_mrr):
    months = pd.date_range(end="2025-12", periods=24, freq="MS")
    usage = pd.DataFrame({"customer_id": "c0000", "month": months, "hours": 0.7})
    features = build_from_mrr(np.full((1, 24), 100.0), ["customer_features"], tables={"usage": usage})
    assert (features.frame("select columns('usage.*growth') from customer_features").abs().max() == 0).all()


def test_margins_apply_by_product(tmp_path):
    months = pd.date_range("2025-01", periods=3, freq="MS")
    revenue = [("a", month, product, 100) for month in months for product in ("core", "services")]
    pd.DataFrame(revenue, columns=["customer_id", "month", "product", "mrr"]).to_csv(
        tmp_path / "revenue.csv", index=False
    )
    settings = Settings(margins={"services": 0.25}, discount_rate=0)
    labels = build(tmp_path, ["customer_labels"], settings).frame("from customer_labels")
    assert set(labels["value_short"].dropna()) == {125}


@pytest.mark.parametrize(("months", "short"), [(2, 1), (9, 3), (14, 6), (25, 12), (49, 24)])
def test_short_history_shrinks_the_short_horizon_only(build_from_mrr, months, short):
    origins = build_from_mrr(np.full((3, months), 10.0), ["origins"])
    assert origins.fetch_rows(
        "select short_horizon_months, horizon_months from origins where purpose = 'forecast'"
    ) == [(short, 60)]


def test_explicit_short_horizon_requires_one_complete_label(build_from_mrr):
    origins = build_from_mrr(np.full((3, 13), 10.0), ["origins"], short_horizon=12)
    assert origins.fetch_rows("select short_horizon_months from origins order by purpose") == [(6,), (12,)]
    with pytest.raises(UserError, match="longest_short_horizon_that_works 12"):
        build_from_mrr(np.full((3, 13), 10.0), ["origins"], short_horizon=13)


def test_auto_horizon_is_one_over_monthly_churn(build_from_mrr, simulate_mrr):
    origins = build_from_mrr(simulate_mrr(3000, 20, churn=0.025), ["origins"], horizon="auto")
    assert origins.fetch_scalar(
        "select horizon_months from origins where purpose = 'forecast'"
    ) == pytest.approx(40, abs=3)


def test_priority_sample_keeps_large_accounts_and_totals(build_from_mrr):
    mrr = np.random.default_rng(0).lognormal(5, 1.5, (4000, 1)).round(2) * np.ones(31)
    sample = build_from_mrr(mrr, ["snapshots"]).frame(
        "select weight, mrr::double as mrr from snapshots "
        "join customer_months using (customer_id, month) where sample = 'train'"
    )
    assert len(sample) < 4000 * 30
    assert (sample["mrr"] == mrr.max()).sum() == 30
    assert sample["weight"].sum() == pytest.approx(4000 * 30, rel=0.02)
    assert sample["weight"] @ sample["mrr"] == pytest.approx(mrr[:, 1:].sum(), rel=0.01)
