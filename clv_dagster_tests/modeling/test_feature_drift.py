import numpy as np
import pandas as pd
import pytest

from clv_dagster.modeling.validation.feature_drift import build_profile, measure_drift


def simulate_features(count, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "seats": rng.poisson(3, count).astype("float32"),
            "logins": np.where(rng.random(count) < 0.2, np.nan, rng.lognormal(size=count)),
            "region": rng.choice(["north", "south", "west"], count),
            "empty": np.nan,
        }
    )


@pytest.mark.parametrize("count", [30, 300, 3000])
def test_sample_from_same_distribution_has_no_drift(count):
    reference = build_profile(simulate_features(count, 0))

    assert all(measure_drift(reference, simulate_features(count, seed)).empty for seed in range(1, 6))


@pytest.mark.parametrize(
    ("feature", "change"),
    [
        ("seats", lambda seats: seats * 3),
        ("logins", lambda logins: logins * np.nan),
        ("region", lambda r: r.str.upper()),
    ],
)
def test_changed_unit_null_column_and_renamed_categories_are_detected(feature, change):
    current = simulate_features(1000, 1)
    current[feature] = change(current[feature])

    assert measure_drift(build_profile(simulate_features(1000, 0)), current).index.tolist() == [feature]
