"""History across runs: bridges, backfills, reruns, recovery and the upgrade from format 1."""

import gzip
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from clv_dagster.errors import UserError
from clv_dagster.pipeline.run_config import RunConfig

FORMAT_1 = Path(__file__).with_name("format_1.duckdb.gz")


def test_monthly_bridges_equal_an_independent_calculation(run_config, tmp_path, execute, published):
    config = RunConfig(run_config.data / "revenue.csv", tmp_path / "monthly", overrides={"trials": 1})
    forecasts = []
    for job, as_of in (("train", "2025-06"), ("score", "2025-07"), ("score", "2025-12")):
        execute(config, job, as_of=as_of)
        forecasts.append(
            pd.read_parquet(config.output_directory / "customer_clv.parquet").set_index("customer_id")
        )

    bridge = published(config.output_directory, "from clv_bridge")
    for row, earlier, later in zip(bridge.itertuples(), forecasts, forecasts[1:], strict=False):
        retained = earlier.index.intersection(later.index)
        multiple_before, multiple = ((each["clv"] / each["mrr"])[retained] for each in (earlier, later))
        expected = {
            "opening": earlier["clv"].sum(),
            "new": later["clv"].drop(retained).sum(),
            "churned": -earlier["clv"].drop(retained).sum(),
            "mrr_change": (later["mrr"] - earlier["mrr"])[retained] @ multiple_before,
            "outlook": later["mrr"][retained] @ (multiple - multiple_before),
            "settings": 0,
            "closing": later["clv"].sum(),
        }
        assert {name: getattr(row, name) for name in expected} == pytest.approx(expected, abs=0.5)
    assert len(bridge) == 2 and bridge["new"].sum() > 0 > bridge["churned"].sum()
    track_record = published(config.output_directory, "from forecast_track_record")
    assert track_record["months_seen"].tolist() == [6, 5]
    assert track_record["error"].abs().max() < 0.25


def test_rerun_moves_the_forecast_to_superseded(run_config, execute, published):
    directory = run_config.output_directory
    history, run_id = (
        published(directory, "from clv_history"),
        published(directory, "from state.runs")["run_id"],
    )
    execute(run_config, "train", segment_cut="80/20")

    superseded = published(directory, "from clv_history_superseded")
    assert superseded[history.columns].equals(history)
    assert set(superseded["run_id"]) == set(run_id)
    assert json.loads(published(directory, "from clv_history")["settings"][0])["segment_cut"] == "80/20"


def corrupt_file(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2 :: 1000] = bytes(len(content[len(content) // 2 :: 1000]))
    path.write_bytes(content)


def test_format_1_is_migrated_and_its_history_survives_a_damaged_database(
    run_config, execute, published, contents
):
    directory = run_config.data  # OUT may be DATA
    inputs = contents(directory)
    shutil.copytree(run_config.output_directory / ".clv/work", directory / ".clv/work")  # to skip training
    config = replace(run_config, output_directory=directory, overrides={"allow_shrinking": True})
    (directory / "clv.duckdb").write_bytes(gzip.decompress(FORMAT_1.read_bytes()))
    original = published(directory, "from clv_history")
    original_paths = published(directory, "from state.forecast_paths")
    execute(config, "train")

    history = published(directory, "from clv_history where as_of_month < '2025-12-01'")
    assert original["as_of_month"].dt.month.unique().tolist() == [9, 10]
    assert history[original.columns].equals(original)
    assert json.loads(history["settings"][0]) == {"discount_rate": 0.1, "horizon": 60, "margins": {}}
    paths = published(directory, "from forecast_path_history where as_of_month < '2025-12-01'")
    assert paths[original_paths.columns].equals(original_paths)
    assert published(directory, "from state.publication")["format_version"].item() == 2
    assert inputs.items() <= contents(directory).items()

    before = contents(directory)
    corrupt_file(directory / "clv.duckdb")
    with pytest.raises(UserError, match=r"damaged.*move it away"):
        execute(config, "train")
    (directory / "clv.duckdb").unlink()
    summary = execute(config, "train")["published_results"].metadata["summary"]

    assert "Recovered 3 months" in summary
    for name in ("clv_history.csv", "clv_bridge.csv", "forecast_track_record.csv"):
        assert contents(directory)[name] == before[name]
    assert len(published(directory, "from clv_bridge")) == 2


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("truncated")])
def test_history_that_cannot_be_recovered_stops_the_run(run_config, execute, contents, damage):
    directory = run_config.output_directory
    (directory / "clv.duckdb").unlink()
    damage(directory / "clv_history.parquet")
    before = contents(directory)

    with pytest.raises(UserError, match="cannot be recovered"):
        execute(run_config, "train")
    assert contents(directory) == before
