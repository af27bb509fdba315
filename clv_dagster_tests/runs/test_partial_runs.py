"""Reusing unchanged tables, and never publishing stale ones."""

import shutil

import pandas as pd
import pytest

from clv_dagster import Settings, compute_tables
from clv_dagster.errors import UserError
from clv_dagster.pipeline.graph import PUBLISH, load_graph
from clv_dagster.pipeline.run_context import open_run
from clv_dagster.warehouse.connection import Warehouse
from clv_dagster.warehouse.sql_models import load_sql_models


def test_rerun_reuses_tables_and_equals_a_fresh_build(run_config, execute, published):
    settings = {"quantiles": [0.25], "segment_cut": "80/20", "roi_target": 3}
    results = execute(run_config, "train", **settings)

    assert results["customer_features"].is_reused and not results["customer_clv"].is_reused
    for name, expected in compute_tables(run_config.data, settings=Settings(**settings)).items():
        pd.testing.assert_frame_equal(
            published(run_config.output_directory, f"from {name}"), expected, obj=name
        )


def test_stale_tables_are_never_published(run_config, execute, contents):
    before = contents(run_config.output_directory)
    revenue = pd.read_csv(run_config.data / "revenue.csv")
    revenue.assign(mrr=revenue["mrr"] + 1).to_csv(run_config.data / "revenue.csv", index=False)

    with pytest.raises(UserError, match="Cannot publish"):
        execute(run_config, "train", {PUBLISH})
    assert contents(run_config.output_directory) == before


def test_publishing_alone_repairs_files_unless_the_settings_differ(run_config, execute, contents):
    expected = contents(run_config.output_directory)["customer_clv.csv"]
    (run_config.output_directory / "customer_clv.csv").unlink()

    execute(run_config, "train", {PUBLISH})
    assert contents(run_config.output_directory)["customer_clv.csv"] == expected
    with pytest.raises(UserError, match=r"Cannot publish.*other settings"):
        execute(run_config, "train", {PUBLISH}, discount_rate=0.2)


def test_failed_blocking_check_cannot_be_bypassed_by_a_partial_run(run_config, execute, contents):
    before = contents(run_config.output_directory)
    revenue = pd.read_csv(run_config.data / "revenue.csv")
    revenue[revenue["month"] < "2025-10"].to_csv(run_config.data / "revenue.csv", index=False)

    for selection, message in ((None, "looks truncated"), ({PUBLISH}, "Cannot publish")):
        with pytest.raises(UserError, match=message):
            execute(run_config, "train", selection)
    assert contents(run_config.output_directory) == before


def test_missing_or_stale_ancestors_are_built_first(run_config, execute):
    shutil.rmtree(run_config.private_directory / "work")
    execute(run_config, "train", {"stg_usage", "mrr_bridge"})
    revenue = pd.read_csv(run_config.data / "revenue.csv")
    revenue.assign(mrr=2 * revenue["mrr"]).to_csv(run_config.data / "revenue.csv", index=False)
    results = execute(run_config, "train", {"mrr_bridge"})

    assert not results["stg_revenue"].is_reused and "customer_features" not in results


def test_step_reads_only_declared_inputs_and_settings_and_writes_only_its_table():
    with Warehouse(Settings()) as warehouse:
        warehouse.execute_sql("create table declared as select 1; create table other as select 2")
        with warehouse.restrict_to(["declared"], ["discount_rate"], "result"):
            assert warehouse.settings.discount_rate == 0.1
            with pytest.raises(AttributeError, match="margins"):
                warehouse.settings.margins  # noqa: B018
            warehouse.store_table("result", "from declared")
            with pytest.raises(Exception, match="other does not exist"):
                warehouse.fetch_rows("from other")
            with pytest.raises(RuntimeError, match="cannot write the table other"):
                warehouse.store_table("other", "from declared")
        assert warehouse.fetch_rows("from result, other") == [(1, 2)]
        assert warehouse.settings == Settings()


def test_sql_models_and_checks_read_only_declared_inputs(run_config, monkeypatch):
    from clv_dagster.warehouse import sql_models

    referenced = set()
    for function in ("ref", "source"):
        monkeypatch.setitem(sql_models._JINJA.globals, function, lambda name: referenced.add(name) or name)
    with open_run(run_config, "train", run_id="test") as run:
        for name, model in load_sql_models().items():
            if model.layer == "checks" or name in run.cache.manifest:
                referenced.clear()
                run.warehouse.render_sql(name)
                assert referenced <= set(model.inputs), name
    assert referenced
    assert {name for node in load_graph().values() for name in node.inputs} - load_graph().keys() == {
        "last_published"
    }
