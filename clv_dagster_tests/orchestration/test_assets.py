"""The graph as the Dagster UI runs it."""

from dataclasses import replace
from graphlib import TopologicalSorter
from itertools import pairwise

import dagster as dg
import pandas as pd
import pytest

from clv_dagster import compute_tables
from clv_dagster.orchestration.factory import create_definitions
from clv_dagster.orchestration.specs import MAIN_CHAIN, assign_checks, find_asset_parents
from clv_dagster.pipeline.graph import PUBLISH, load_graph
from clv_dagster.pipeline.run_config import RunConfig
from clv_dagster.schemas import PUBLISHED
from clv_dagster.warehouse.sql_models import load_sql_models


def list_materialized(result):
    return [event.asset_key.to_user_string() for event in result.get_asset_materialization_events()]


def test_definitions_load_with_descriptions_versions_and_freshness(tmp_path):
    definitions = create_definitions(RunConfig(None, tmp_path))
    dg.Definitions.validate_loadable(definitions)

    specs = {spec.key.to_user_string(): spec for spec in definitions.resolve_all_asset_specs()}
    assert PUBLISHED.keys() <= specs.keys() and "snapshot_months" not in specs
    assert all(spec.description and spec.group_name != "default" for spec in specs.values())
    assert specs["customer_clv"].code_version != specs["portfolio"].code_version
    assert specs["customer_clv"].freshness_policy.fail_window.days == 31 + 7
    assert specs["short_horizon_model"].freshness_policy.fail_window.days == 92 + 7
    assert not list(tmp_path.iterdir())


def test_reduced_edges_keep_every_dependency_and_connect_the_main_chain():
    graph, parents = load_graph(), find_asset_parents()
    ancestors = {}
    for name in TopologicalSorter(parents).static_order():
        ancestors[name] = {name}.union(*(ancestors[parent] for parent in parents[name]))
        assert ancestors[name] == {each for each in graph.list_ancestors([name]) if each in parents}
    assert all(parent in parents[child] for parent, child in pairwise(MAIN_CHAIN[5:]))


def test_every_data_test_is_an_asset_check():
    reported = [check.name for checks in assign_checks().values() for _, check in checks]
    tests = [name for name, model in load_sql_models().items() if model.layer == "checks"]
    assert all(reported.count(name) == 1 for name in tests)


def test_groups_form_no_cycle():
    graph, groups = load_graph(), TopologicalSorter()
    for name, parents in find_asset_parents().items():
        groups.add(graph[name].group, *{graph[parent].group for parent in parents} - {graph[name].group})
    expected = ["inputs", "staging", "features", "model", "marts", "publishing"]
    assert [group for group in groups.static_order() if group in expected] == expected


def test_launchpad_rejects_an_impossible_value_before_a_run_starts(tmp_path, launchpad):
    job = create_definitions(RunConfig(None, tmp_path)).resolve_job_def("train")
    dg.validate_run_config(job, launchpad(discount_rate=0.15, horizon="auto", margins={"Projects": 0.8}))

    with pytest.raises(dg.DagsterError) as rejection:
        dg.validate_run_config(job, launchpad(discount_rate=15))
    assert "0.10 for 10%" in str(rejection.value.__cause__)
    for settings in ({"trials": "many"}, {"database": "sqlite://"}):
        with pytest.raises(dg.DagsterInvalidConfigError):
            dg.validate_run_config(job, launchpad(**settings))


def test_dagster_python_and_the_command_line_give_equal_values(first_run, tmp_path, published, launchpad):
    """`first_run` ran as the command line does. Here the same revenue is in cents, which clv.toml says.

    `test_rerun_reuses_tables_and_equals_a_fresh_build` compares every table with `compute_tables`.
    """
    data = tmp_path / "data"
    data.mkdir()
    frames = {path.stem: pd.read_csv(path) for path in (first_run / "data").glob("*.csv")}
    for name, frame in frames.items():
        in_cents = frame.assign(mrr=(100 * frame["mrr"]).round().astype(int)) if name == "revenue" else frame
        in_cents.to_csv(data / f"{name}.csv", index=False)
    (data / "clv.toml").write_text('amount_units = "cents"')
    job = create_definitions(RunConfig(data, tmp_path / "out")).resolve_implicit_global_asset_job_def()
    result = job.execute_in_process(launchpad())

    assert set(list_materialized(result)) == {*find_asset_parents(), "monthly_forecasts"} - {
        "model_comparison"
    }
    assert len(result.get_asset_check_evaluations()) > 30
    expected = published(first_run / "out", "from customer_clv")
    pd.testing.assert_frame_equal(published(tmp_path / "out", "from customer_clv"), expected)
    for inputs in (data, frames):
        bridge = compute_tables(inputs, ["mrr_bridge"])["mrr_bridge"]
        pd.testing.assert_frame_equal(bridge, published(first_run / "out", "from mrr_bridge"))


def test_failed_check_of_a_helper_is_reported_on_its_asset(run_config, launchpad):
    revenue = pd.read_csv(run_config.data / "revenue.csv")
    revenue[revenue["month"] < "2025-10"].to_csv(run_config.data / "revenue.csv", index=False)
    job = create_definitions(run_config).resolve_job_def("train")
    result = job.execute_in_process(launchpad(), raise_on_error=False)

    failed = [each.check_name for each in result.get_asset_check_evaluations() if not each.passed]
    assert not result.success and failed == ["revenue_is_not_cut_short"]
    assert not {"short_horizon_model", PUBLISH} & {*list_materialized(result)}


def test_backfill_adds_a_partition_and_leaves_the_current_month_current(
    run_config, published, contents, launchpad
):
    directory = run_config.output_directory
    before = contents(directory)
    job = create_definitions(replace(run_config, overrides={"trials": 1})).resolve_job_def("backfill")
    with dg.DagsterInstance.ephemeral() as instance:
        result = job.execute_in_process(launchpad(), instance=instance, partition_key="2025-03-01")
        partitions = instance.get_materialized_partitions(dg.AssetKey("monthly_forecasts"))

    assert partitions == {"2025-03-01", "2025-12-01"}
    assert set(list_materialized(result)) <= {*load_graph().history_names, "monthly_forecasts"}
    changed = {
        name.partition(".")[0]
        for name, content in contents(directory).items()
        if content != before[name] and not name.endswith((".parquet", ".duckdb"))
    }
    assert {"clv_history", "clv_bridge"} <= changed <= load_graph().history_names
    assert published(directory, "from clv_history")["as_of_month"].dt.month.unique().tolist() == [3, 12]
    assert published(directory, "from model.model_card")["trained_as_of"].item().month == 12
