"""A scenario that cannot be applied is an error before any model is fitted."""

import pandas as pd
import pytest

from clv_dagster.errors import UserError
from clv_dagster.settings import load_settings
from clv_dagster.settings.planning import Scenario, parse_condition
from clv_dagster.warehouse.data_tests import get_data_tests, run_data_test


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("segment = Self-serve", ("segment", "=", "Self-serve")),
        ("Account Owner=='Dara O'Neill'", ("account owner", "=", "Dara O'Neill")),
        ("size != <50", ("size", "!=", "<50")),
        ("employees>=1000", ("employees", ">=", 1000.0)),
    ],
)
def test_condition_is_parsed(text, expected):
    assert parse_condition(text) == expected


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("[scenarios.a]\nchurn = -1.5", "scenarios.a.churn"),
        ("[scenarios.a]\nprice = 5", "scenarios.a.price.*0.05 for 5%"),
        ("[scenarios.a]\nprice = -1", "scenarios.a.price"),
        ("[scenarios.a]\nexpansion = nan", "scenarios.a.expansion"),
        ("[scenarios.a]\ndiscount_rate = 12", "scenarios.a.discount_rate"),
        ("[scenarios.a]\nchrun = 0.1", "scenarios.a.chrun"),
        ("[scenarios.a]\nwhere = 'EMEA'", "not a condition"),
        ("[scenarios.a]\nwhere = 'employees > many'", "takes a number"),
        ("[scenarios.a]\nwhere = 'contract_status = gone'", "one of month_to_month"),
        ("[scenarios.Base]\nprice = 0.1", "other than 'base'"),
    ],
)
def test_impossible_value_fails_when_settings_load(tmp_path, lines, message):
    (tmp_path / "clv.toml").write_text(lines)
    with pytest.raises(UserError, match=message):
        load_settings(tmp_path)


@pytest.fixture(scope="module")
def inputs():
    customer_ids = pd.DataFrame({"customer_id": ["a", "b"]})
    months = pd.DataFrame({"month": pd.date_range("2025-01-01", periods=3, freq="MS")})
    return {
        "revenue": customer_ids.merge(months, how="cross").assign(product="Core", mrr=100),
        "firmographics": customer_ids.assign(Region=["EMEA", "APAC"], employees=[10, 2000]),
    }


def test_unknown_column_fails_in_staging(build_tables, inputs):
    with pytest.raises(
        UserError, match=r"'regoin = EMEA', known_columns 'customer_id, Region, employees, product"
    ):
        build_tables(inputs, [], scenarios={"a": {"where": "regoin = EMEA"}})


def test_only_conditions_that_match_no_customer_fail(build_tables, inputs):
    warehouse = build_tables(inputs, [])
    (check,) = get_data_tests("customer_attributes")
    expected_failures = {
        "region = emea": None,
        "employees >= 1000": None,
        "employees = 10": None,
        "product = core": None,
        "mrr > 5": None,
        "region = Europe": "known_values 'APAC, EMEA'",
        "region != Europe": "known_values 'APAC, EMEA'",
        "region = it's": "known_values 'APAC, EMEA'",
        "region > 3": "known_values 'APAC, EMEA'",
        "product = Pro": "known_values 'Core'",
    }
    for where, expected in expected_failures.items():
        warehouse.settings = warehouse.settings.model_copy(update={"scenarios": {"a": Scenario(where=where)}})
        failure = run_data_test(warehouse, check)
        assert expected in failure if expected else failure is None


def test_scoring_adds_a_scenario_without_retraining_or_changing_history(run_config, execute, published):
    tables = ("customer_clv", "clv_history", "clv_history_superseded")
    before = [published(run_config.output_directory, f"from {table}") for table in tables]
    results = execute(run_config, "score", scenarios={"price_rise": {"price": 0.05}})
    assert "short_horizon_model" not in results
    for table, expected in zip(tables, before, strict=True):
        pd.testing.assert_frame_equal(published(run_config.output_directory, f"from {table}"), expected)
    clv = published(run_config.output_directory, "from scenarios where segment_by = 'all'")["clv"]
    assert 1 < clv[1] / clv[0] < 1.05
