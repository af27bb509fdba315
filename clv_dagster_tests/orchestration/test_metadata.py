"""What Dagster and the terminal are given to show."""

import re
from base64 import b64decode
from xml.etree import ElementTree

import dagster as dg
import pandas as pd
import pytest

from clv_dagster.orchestration.instance import use_dagster_home
from clv_dagster.orchestration.metadata import create_metadata
from clv_dagster.orchestration.naming import NO_PREFIX
from clv_dagster.orchestration.specs import find_asset_parents
from clv_dagster.pipeline.executor import NodeResult
from clv_dagster.pipeline.graph import load_graph
from clv_dagster.pipeline.run_context import open_run

MARKUP = "![x](y) <b>`z`</b>"
IMAGE = r"!\[chart\]\(data:image/svg\+xml;base64,([\w+/=]+)\)"


def extract_chart_text(markdown):
    assert re.fullmatch(f"({IMAGE} ?)+", markdown.value)
    charts = [ElementTree.fromstring(b64decode(encoded)) for encoded in re.findall(IMAGE, markdown.value)]
    return [text for chart in charts for text in chart.itertext()]


def test_command_line_run_leaves_metadata_for_the_ui(run_config, published):
    with use_dagster_home(run_config), dg.DagsterInstance.get() as instance:
        [run] = instance.get_runs()
        events = instance.get_latest_materialization_events(list(map(dg.AssetKey, find_asset_parents())))
    materializations = {key.path[0]: event.asset_materialization for key, event in events.items() if event}
    metadata = {name: each.metadata for name, each in materializations.items()}
    customers = published(run_config.output_directory, "from customer_clv")

    assert run.is_success and run.job_name == "train"
    assert find_asset_parents().keys() - metadata.keys() == {"model_comparison"}
    assert metadata["customer_clv"]["dagster/row_count"].value == len(customers)
    assert len(metadata["customer_clv"]["preview"].records) == 5
    assert metadata["portfolio"]["clv"].value == pytest.approx(customers["clv"].sum())
    assert {"dagster/code_version", "dagster/data_version"} <= materializations["customer_clv"].tags.keys()
    # Traced through the ephemeral models between the two assets.
    lineage = metadata["stg_revenue"]["dagster/column_lineage"].column_lineage.deps_by_column
    assert dg.TableColumnDep(dg.AssetKey("raw_revenue"), "customer_id") in lineage["customer_id"]
    assert len(metadata["short_horizon_model"]["trials"].records) == 8
    assert "Optuna trials" in extract_chart_text(metadata["short_horizon_model"]["charts"])
    assert "Value against uncertainty" in extract_chart_text(metadata["customer_clv"]["charts"])


def test_users_text_reaches_markdown_only_inside_an_image(run_config):
    reported = {"split": MARKUP, "sides": pd.DataFrame({MARKUP: [MARKUP]}), "score": float("nan")}
    with open_run(run_config, "train", run_id="test") as run:
        for table in ("marketing_roi", "projected_value"):
            run.warehouse.execute_sql(f"update {table} set segment = ?", MARKUP)
        metadata = create_metadata(run, NodeResult(load_graph()["marketing_roi"], reported), NO_PREFIX)

    assert [name for name, value in metadata.items() if isinstance(value, dg.MarkdownMetadataValue)] == [
        "charts"
    ]
    assert MARKUP in extract_chart_text(metadata["charts"])
    assert metadata["split"] == MARKUP and "score" not in metadata
    assert metadata["sides"].records[0].data == {MARKUP: MARKUP}
    assert metadata["preview"].records[0].data["segment"] == MARKUP


@pytest.mark.parametrize("name", ["![x](http://127.0.0.1/x)", "`<b>` \n# x"])
def test_column_name_cannot_leave_its_code_span(run_config, execute, name):
    usage = pd.read_csv(run_config.data / "usage.csv").rename(columns={"active_seats": name})
    usage.to_csv(run_config.data / "usage.csv", index=False)
    result = execute(run_config, "train", {"raw_usage", "stg_usage"})["stg_usage"]
    with open_run(run_config, "train", run_id="test") as run:
        columns = create_metadata(run, result, NO_PREFIX)["dagster/column_schema"].columns

    descriptions = [column.description or "" for column in columns]
    assert all(re.fullmatch(r"(From `[^`\n]+`\.)?", text) for text in descriptions)
    assert any("x" in text.lower() for text in descriptions)
