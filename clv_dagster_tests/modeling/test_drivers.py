import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from clv_dagster.errors import UserError
from clv_dagster.modeling.drivers import coefficients
from clv_dagster.modeling.drivers.coefficients import estimate_drivers
from clv_dagster.modeling.drivers.covariates import resolve_feature_names
from clv_dagster.modeling.drivers.linear_model import LinearValueModel


def simulate_customers(count=3000, seed=0):
    """Value is in proportion to MRR. The Retail industry has the same median and three times the log sd."""
    rng = np.random.default_rng(seed)
    features = pd.DataFrame(
        {
            "mrr": rng.lognormal(6, 0.5, count),
            "product_count": 1.0,
            "firmographics:industry": rng.choice(["Retail", "Other"], count, p=[0.4, 0.6]),
            **{f"firmographics:noise_{n}": rng.random(count) for n in range(15)},
            "firmographics:score": np.where(rng.random(count) < 0.1, np.nan, rng.normal(50, 10, count)),
        }
    )
    log_sd = np.where(features["firmographics:industry"] == "Retail", 0.3, 0.1)
    effect = 0.02 * (features["firmographics:score"].fillna(50) - 50)
    return features, 20 * features["mrr"] * np.exp(rng.normal(effect, log_sd))


def test_known_effects_are_selected_and_recovered():
    features, value = simulate_customers()
    value[:60] = 0.01  # keeps the offset negligible, and below the quantiles tested
    table = estimate_drivers(features, value).set_index(["covariate", "quantile"])
    assert table.index.get_level_values("covariate").nunique() == 13
    assert table.loc[("MRR (log)", 0.5), "coefficient"] == pytest.approx(0.5, abs=0.02)
    assert table.loc[("account score", 0.5), "coefficient"] == pytest.approx(0.2, abs=0.02)
    retail = table.loc["account industry = Retail"].loc[[0.25, 0.5, 0.9]]
    assert list(retail["coefficient"]) == pytest.approx(0.2 * norm.ppf(retail.index), abs=0.04)
    assert list(retail["is_finding"]) == [True, False, True]
    assert "product count" not in table.index


def test_selection_among_noise_columns_does_not_inflate_false_positives():
    features, value = simulate_customers(1000)
    noise = pd.DataFrame(np.random.default_rng(1).random((1000, 150))).add_prefix("license:noise_")
    table = estimate_drivers(features.join(noise), value)
    assert table.loc[table["covariate"].str.contains("noise"), "is_finding"].mean() < 0.1


def test_the_currency_changes_only_the_intercept_and_offset():
    features, value = simulate_customers(300)
    dollars, cents = estimate_drivers(features, value), estimate_drivers(features, 100 * value)
    assert cents["log_offset"][0] == 100 * dollars["log_offset"][0]
    np.testing.assert_allclose(cents["coefficient"][19:], dollars["coefficient"][19:], atol=1e-5)


def test_inestimable_named_driver_has_a_note():
    features, value = simulate_customers(300)
    features["arr"] = 12 * np.log(features["mrr"])
    table = estimate_drivers(features, value, ["mrr", "arr", "product_count", "status"]).query(
        "quantile == 0.5"
    )
    assert dict(zip(table["feature"][2:], table["note"][2:], strict=True)) == {
        "arr": coefficients.COLLINEAR,
        "product_count": coefficients.NO_VARIATION,
        "status": coefficients.LEAKING,
    }
    assert list(table["is_finding"]) == [False, True, False, False, False]


def test_quantiles_in_point_mass_at_zero_are_not_findings():
    features, value = simulate_customers(1000)
    value[:320] = 0
    size = estimate_drivers(features, value, ["mrr"]).query("feature == 'mrr'").set_index("quantile")
    assert set(size.loc[:0.3, "note"]) == {coefficients.POINT_MASS_AT_ZERO}
    assert size.loc[:0.3, "coefficient"].isna().all()
    assert size.loc[0.5:, "is_finding"].all()
    assert not estimate_drivers(features, 0 * value)["is_finding"].any()


def test_rare_category_is_estimated_only_at_central_quantiles():
    features, value = simulate_customers(300)
    features["tier"] = ["gold"] * 20 + ["plain"] * 280
    table = (
        estimate_drivers(features, value, ["mrr", "tier"])
        .query("feature == 'tier'")
        .dropna(subset="coefficient")
    )
    assert (table["quantile"].min(), table["quantile"].max()) == (0.25, 0.75)


def test_too_few_customers_give_an_empty_table():
    few, enough = estimate_drivers(*simulate_customers(5)), estimate_drivers(*simulate_customers(30))
    assert few.empty and not enough.empty


def test_linear_interval_has_nominal_coverage_out_of_sample():
    model = LinearValueModel([0.05, 0.95]).fit(*simulate_customers())
    features, value = simulate_customers(seed=1)
    forecast = model.predict(features)
    assert value.between(forecast["linear_p05"], forecast["linear_p95"]).mean() == pytest.approx(
        0.9, abs=0.025
    )


def test_driver_names_resolve_without_prefix_and_typos_get_suggestions():
    features = ["mrr", "tenure_months", "firmographics:region", "usage:logins:level"]
    assert resolve_feature_names(["region", "logins", "mrr", "mrr"], features) == [*features[2:], "mrr"]
    with pytest.raises(UserError, match=r"'drivers' names 'tenure_month'.*such as 'tenure_months'"):
        resolve_feature_names(["tenure_month"], features)
