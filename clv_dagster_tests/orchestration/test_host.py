"""Our definitions inside another Dagster project."""

import shutil

import dagster as dg
import pytest

from clv_dagster import ClvComponent, Settings, build_definitions
from clv_dagster.errors import UserError


@pytest.fixture
def merged(run_config, tmp_path):
    """A host that exports revenue and reads our result, with names and an executor of its own."""
    export = shutil.copy(run_config.data / "revenue.csv", tmp_path)

    @dg.asset
    def customers():
        shutil.copy(export, run_config.data)

    @dg.asset(deps=[dg.AssetKey(["clv", "published_results"])])
    def dashboard():
        assert (run_config.output_directory / "customer_clv.csv").exists()

    host = dg.Definitions(
        assets=[customers, dashboard],
        jobs=[
            dg.define_asset_job("train", [customers]),
            dg.define_asset_job("everything", dg.AssetSelection.assets(customers).downstream()),
            dg.define_asset_job("partial", ["clv/portfolio", "clv/segment_summary"]),
            dg.define_asset_job("checks", dg.AssetSelection.checks_for_assets("clv/customer_clv")),
        ],
        executor=dg.multiprocess_executor,
    )
    ours = build_definitions(
        run_config.data,
        run_config.output_directory,
        settings=Settings(segment_cut="80/20"),
        key_prefix="clv",
        upstream={"revenue": customers.key},
    )
    return dg.Definitions.merge(host, ours)


def test_merge_changes_nothing_of_the_host(merged):
    dg.Definitions.validate_loadable(merged)

    assert merged.resolve_job_def("train").executor_def is dg.multiprocess_executor
    assert merged.resolve_job_def("train").asset_layer.executable_asset_keys == {dg.AssetKey("customers")}
    assert merged.resolve_job_def("clv_train").executor_def is dg.in_process_executor
    assert {each.default_status.value for each in (*merged.schedules, *merged.sensors)} == {"STOPPED"}


def test_graph_runs_between_the_hosts_assets(merged, run_config, published, launchpad):
    for path in (run_config.data / "revenue.csv", run_config.output_directory / "customer_clv.csv"):
        path.unlink()
    result = merged.resolve_job_def("everything").execute_in_process(launchpad())

    order = [event.asset_key.to_user_string() for event in result.get_asset_materialization_events()]
    assert order[0] == "customers" and order[-1] == "dashboard" and "clv/customer_clv" in order
    segments = published(run_config.output_directory, "from customer_clv")["value_segment"]
    assert segments.str.startswith("high").mean() == pytest.approx(0.2, abs=0.02)


def test_hosts_job_over_some_assets_or_checks_keeps_the_work_database(merged, launchpad):
    result = merged.resolve_job_def("partial").execute_in_process(launchpad())
    keys = {event.asset_key.to_user_string() for event in result.get_asset_materialization_events()}
    assert {"clv/portfolio", "clv/segment_summary"} <= keys and "clv/short_horizon_model" not in keys

    result = merged.resolve_job_def("checks").execute_in_process(launchpad())
    assert not result.get_asset_materialization_events()
    assert {"values_are_sound", "quantiles_are_in_order"} <= {
        each.check_name for each in result.get_asset_check_evaluations() if each.passed
    }


def test_component_loads_from_yaml(tmp_path):
    component = ClvComponent.resolve_from_yaml(
        """
        data: exports
        output_directory: results
        key_prefix: finance
        settings: {scoring_cron: "0 7 5 * *"}
        upstream: {revenue: billing/mrr}
        """
    )
    definitions = component.build_defs(dg.ComponentTree.for_test().load_context)

    raw_revenue = definitions.resolve_asset_graph().get(dg.AssetKey(["finance", "raw_revenue"]))
    assert raw_revenue.parent_keys == {dg.AssetKey(["billing", "mrr"])}
    assert definitions.resolve_schedule_def("finance_scoring_schedule").cron_schedule == "0 7 5 * *"


def test_unknown_upstream_input_is_refused(tmp_path):
    with pytest.raises(UserError, match="The inputs are revenue"):
        build_definitions(tmp_path, tmp_path, upstream={"invoices": dg.AssetKey("invoices")})


def test_invalid_settings_file_does_not_stop_the_host_from_loading(tmp_path):
    (tmp_path / "clv.toml").write_text("horizn = 36")
    with pytest.warns(UserWarning, match="Unknown setting 'horizn'"):
        dg.Definitions.validate_loadable(build_definitions(tmp_path, tmp_path))
