"""scikit-learn's estimator checks on the public estimators. docs/drivers.md lists the exceptions."""

import pytest
from sklearn.utils.estimator_checks import check_estimator

from clv_dagster.modeling.drivers.linear_model import LinearValueModel
from clv_dagster.modeling.estimators.quantile_forest import QuantileForest
from clv_dagster.modeling.quantile_regression import QuantileRegression


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    ("estimator", "expected_failures"),
    [
        (QuantileRegression((0.25, 0.75)), {"check_estimators_empty_data_messages"}),
        (LinearValueModel((0.25, 0.75)), set()),
        (QuantileForest(n_estimators=3), {"check_sample_weight_equivalence_on_dense_data"}),
    ],
)
def test_public_estimator_passes_scikit_learn_checks(estimator, expected_failures):
    results = check_estimator(estimator, on_fail=None)
    failures = {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"}
    assert len(results) > 30
    assert failures.keys() == expected_failures, failures
