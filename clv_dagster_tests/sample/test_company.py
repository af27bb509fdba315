import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

from clv_dagster.errors import UserError
from clv_dagster.sample import Company

COMPANY = Company(customers=5000, months=48)


@pytest.fixture(scope="module")
def tables():
    return COMPANY.tables()


@pytest.fixture(scope="module")
def mrr(tables):
    """Customers by months."""
    return tables["revenue"].groupby(["customer_id", "month"])["mrr"].sum().round(2).unstack(fill_value=0)


@pytest.fixture(scope="module")
def first_licenses(tables):
    return tables["licenses"].drop_duplicates("customer_id").set_index("customer_id")


def test_output_depends_only_on_the_seed():
    company, other = Company(60, 9), Company(60, 9)
    future = next(company.futures(6, 1))
    other_tables = other.tables()
    for name, table in company.tables().items():
        pd.testing.assert_frame_equal(table, other_tables[name])
    assert np.array_equal(future, next(other.futures(6, 1)))
    assert not np.array_equal(future, next(other.futures(6, 1, seed=1)))
    assert not other_tables["revenue"].equals(Company(60, 9, seed=1).tables()["revenue"])


@pytest.mark.parametrize(("format", "read"), [("csv", pd.read_csv), ("parquet", pd.read_parquet)])
def test_written_files_equal_the_tables(tmp_path, format, read):
    company = Company(60, 9)
    company.write(tmp_path / "data", format)
    for name, table in company.tables().items():
        written = read(tmp_path / "data" / f"{name}.{format}")
        pd.testing.assert_frame_equal(written.astype(table.dtypes), table)


@pytest.mark.parametrize(("customers", "months"), [(60, 9), (300, 14), (2000, 72)])
def test_customer_and_month_counts_match_the_arguments(customers, months):
    company = Company(customers, months)
    revenue = company.tables()["revenue"]
    assert revenue["month"].nunique() == months
    assert list(company.active_ids) == list(revenue.query("month >= '2025-12-01'")["customer_id"].unique())
    assert len(company.active_ids) == pytest.approx(customers, rel=0.15)


@pytest.mark.parametrize("arguments", [{"customers": 10**9}, {"preset": "retail"}])
def test_invalid_argument_raises_user_error(arguments):
    with pytest.raises(UserError, match=next(iter(arguments))):
        Company(**arguments)


def test_churn_falls_with_account_size(mrr):
    now, later = mrr.to_numpy()[:, :-12], mrr.to_numpy()[:, 12:]
    now, later = now[now > 0], later[now > 0]
    churn = pd.Series(later == 0).groupby(pd.qcut(now, 4)).mean()
    assert churn.is_monotonic_decreasing
    assert churn.iloc[0] > 1.5 * churn.iloc[-1]


def test_mrr_is_heavy_tailed(mrr):
    current_mrr = mrr.iloc[:, -1].loc[lambda values: values > 0]
    assert current_mrr.nlargest(len(current_mrr) // 100).sum() > 0.18 * current_mrr.sum()
    assert current_mrr.max() > 100 * current_mrr.median()


def test_acquisition_grows_and_some_customers_reactivate(mrr):
    paying = mrr.to_numpy() > 0
    arrivals = np.bincount(paying.argmax(axis=1))
    assert arrivals[0] > 10 * arrivals[1]
    assert arrivals[-12:].sum() > 1.3 * arrivals[1:13].sum()
    reactivated = (paying[:, 1:] & ~paying[:, :-1] & np.maximum.accumulate(paying, axis=1)[:, :-1]).any(
        axis=1
    )
    assert 0.005 < reactivated.mean() < 0.05


def test_product_count_grows_with_tenure(tables, first_licenses):
    product_count = tables["revenue"].query("month >= '2025-12-01'").groupby("customer_id").size()
    count_by_cohort = product_count.groupby(first_licenses["start_date"].dt.year).mean()
    assert count_by_cohort[2025] < 1.06 < 1.12 < count_by_cohort[2022]


def test_monthly_prices_rise_in_january(mrr, first_licenses):
    monthly = mrr[(first_licenses["term_months"] == 1) & (mrr["2024-12-01"] > 0)]
    assert (monthly["2025-01-01"] / monthly["2024-12-01"]).median() == pytest.approx(1.04, abs=0.001)
    assert (monthly["2025-02-01"] / monthly["2025-01-01"]).median() == 1


def test_usage_starts_late_and_predicts_churn(tables, mrr):
    assert tables["usage"]["month"].nunique() == 20
    usage = (
        tables["usage"]
        .query("'2024-12-01' <= month < '2025-01-01' and active_seats > 0")
        .set_index("customer_id")
    )
    churned = mrr.loc[usage.index, "2025-12-01"] == 0
    churn = churned.groupby(pd.qcut(usage["sessions"] / usage["active_seats"], 3)).mean()
    assert 1.2 < churn.iloc[0] / churn.iloc[-1] < 4


def test_firmographics_list_every_customer_and_some_parents(tables, mrr):
    firmographics = tables["firmographics"]
    assert list(firmographics["customer_id"]) == list(mrr.index)
    assert 0.04 < firmographics["parent_id"].notna().mean() < 0.12
    assert set(firmographics["parent_id"].dropna()) <= set(
        firmographics.loc[firmographics["parent_id"].isna(), "customer_id"]
    )


def test_purchases_equal_new_customers(tables, mrr, first_licenses):
    marketing = tables["marketing"]
    first_month = (mrr > 0).idxmax(axis=1)
    acquired = first_licenses.groupby([first_month, "channel"]).size()["2022-02":]
    purchases = marketing.groupby([marketing["date"].dt.to_period("M"), "channel"])["purchases"].sum()
    # A customer who churned before history and reactivated appears new, but is not a purchase.
    excess = acquired.to_numpy() - purchases["2022-02":].to_numpy()
    assert excess.min() == 0
    assert excess.sum() < 0.01 * acquired.sum()
    assert (marketing["purchases"] <= marketing["signups"]).all()


def test_new_customers_differ_in_value():
    new = COMPANY.new_customers(10_000)
    for group in ["channel", "region", "product", pd.qcut(new["employees"], 3)]:
        value = new.groupby(group)["clv"].mean()
        assert value.max() > 1.3 * value.min()


def test_new_customers_match_the_last_cohorts_first_year_revenue(mrr):
    year = mrr.loc[(mrr > 0).idxmax(axis=1) == "2024-12-01", "2024-12-01":"2025-11-01"]
    new = COMPANY.new_customers(5000, months=12, discount_rate=0)
    assert ks_2samp(year.sum(axis=1), new["clv"] / 1.04).pvalue > 0.01


def test_futures_continue_from_the_last_month(mrr):
    first, second = COMPANY.futures(months=3, replays=2)
    current_mrr = mrr.loc[COMPANY.active_ids].iloc[:, -1].to_numpy()
    assert first.shape == (len(current_mrr), 3)
    assert np.mean(np.abs(first[:, 0] / current_mrr - 1) < 0.05) > 0.85
    assert not np.array_equal(first, second)


def test_add_on_purchases_depend_on_industry(tables, first_licenses):
    eligible = first_licenses.index[first_licenses["product"] != "Helpdesk"]
    buyers = tables["revenue"].query("product == 'Helpdesk'")["customer_id"]
    industry = tables["firmographics"].set_index("customer_id")["industry"]
    rate = pd.Series(eligible.isin(buyers), eligible).groupby(industry).mean()
    assert rate["Retail"] > 2 * rate["Manufacturing"]


def test_each_owner_has_one_region_and_sales_segment(tables):
    by_owner = tables["firmographics"].groupby("account_owner")[["region", "sales_segment"]].nunique()
    assert len(by_owner) == 18
    assert (by_owner == 1).all(axis=None)


def test_licenses_are_in_force_exactly_in_months_with_revenue(tables):
    licenses = tables["licenses"].merge(tables["revenue"][["month"]].drop_duplicates(), how="cross")
    month_end = licenses["month"] + pd.offsets.MonthEnd()
    in_force = licenses[(licenses["start_date"] <= month_end) & ~(licenses["end_date"] < month_end)]
    key = ["customer_id", "month", "product"]
    pd.testing.assert_frame_equal(
        in_force[key].sort_values(key, ignore_index=True),
        tables["revenue"][key].sort_values(key, ignore_index=True),
    )


def test_licenses_mix_terms_and_hold_notices_and_early_renewals(tables):
    licenses = tables["licenses"]
    assert set(licenses["term_months"]) == {1, 12, 24, 36}
    assert (licenses["start_date"] > "2025-12-31").sum() > 50
    assert (licenses["notice_date"].notna() & (licenses["end_date"] > "2025-12-31")).sum() > 20
    assert licenses[["signed_date", "notice_date"]].max().max() <= pd.Timestamp("2025-12-31")
