"""Scoring with the stored model, and the checks between runs."""

import json
import shutil
from dataclasses import replace

import duckdb
import pandas as pd
import pytest

from clv_dagster.errors import UserError
from clv_dagster.pipeline.steps import batches


def edit_csv(path, transform):
    transform(pd.read_csv(path)).to_csv(path, index=False)


def get_summary(results):
    return results["published_results"].metadata["summary"]


def change_library_version(config):
    with duckdb.connect(config.output_directory / "clv.duckdb") as connection:
        connection.execute("update model.model_card set libraries = ?", [json.dumps({"lightgbm": "0.1"})])


def test_scoring_gives_the_results_of_the_training_run(run_config, first_run, execute, contents):
    assert execute(run_config, "score")["customer_features"].is_reused
    shutil.rmtree(run_config.private_directory / "work")
    results = execute(run_config, "score")

    before, after = contents(first_run / "out"), contents(run_config.output_directory)
    assert after.keys() == before.keys()
    changed = [name for name in before if name.endswith(".csv") and before[name] != after[name]]
    assert changed == []
    assert "Scored with the model of 2025-12" in get_summary(results)
    assert not {"short_horizon_model", "customer_labels"} & results.keys()


def test_new_scenario_reuses_the_forecast(run_config, execute):
    results = execute(
        replace(run_config, overrides=run_config.overrides | {"scenarios": {"rise": {"price": 0.05}}}),
        "score",
    )

    rebuilt_steps = [
        name for name, result in results.items() if result.node.kind == "step" and not result.is_reused
    ]
    assert rebuilt_steps == ["scenario_changes"]
    assert "rise" in pd.read_csv(run_config.output_directory / "scenarios.csv")["scenario"].tolist()


def test_restated_history_and_drift_warn_and_publish(run_config, execute):
    edit_csv(
        run_config.data / "revenue.csv",
        lambda rows: rows.assign(mrr=rows["mrr"] + (rows["month"] == "2024-02-01")),
    )
    edit_csv(run_config.data / "usage.csv", lambda rows: rows.assign(active_seats=rows["active_seats"] * 100))
    summary = get_summary(execute(run_config, "score"))

    assert "Warning: Past months differ" in summary and "month '2024-02'" in summary
    assert "Warning: Features have drifted" in summary and "usage:active_seats" in summary


@pytest.mark.parametrize(
    ("change", "settings", "cause", "options"),
    [
        (None, {"horizon": 48}, "horizon = 60, not 48", " --horizon 48"),
        (None, {"margins": {"Projects": 0.5}}, "margins", ""),
        (None, {"as_of": "2025-06"}, "has seen data up to 2025-12", " --as-of 2025-06"),
        (lambda config: (config.data / "usage.csv").unlink(), {}, "columns have changed", ""),
        (change_library_version, {}, "needs lightgbm 0.1", ""),
        (lambda config: (config.output_directory / "clv.duckdb").unlink(), {}, "no stored model", ""),
    ],
)
def test_incompatible_model_is_refused_with_the_training_command(
    run_config, execute, contents, change, settings, cause, options
):
    if change:
        change(run_config)
    before = contents(run_config.output_directory)

    with pytest.raises(UserError, match=cause) as refusal:
        execute(run_config, "score", **settings)
    assert str(refusal.value).endswith(
        f"clv run {run_config.data} --out {run_config.output_directory}{options}"
    )
    assert contents(run_config.output_directory) == before


def test_scoring_inherits_an_option_but_not_a_launchpad_value(run_config, execute, published):
    config = replace(run_config, overrides={"discount_rate": 0.2}, run_overrides={"discount_rate": 0.1})
    execute(config, "train")
    assert published(config.output_directory, "from portfolio")["discount_rate"].item() == 0.1

    execute(run_config, "score")
    assert published(config.output_directory, "from portfolio")["discount_rate"].item() == 0.2


def test_scoring_in_many_batches_gives_the_same_results(run_config, first_run, execute, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ROWS", 16)
    monkeypatch.setattr(batches, "CONCURRENT_BATCHES", 2)
    shutil.rmtree(run_config.private_directory / "work")
    execute(run_config, "score")

    for table in ("customer_clv", "cross_sell", "parent_clv", "revenue_forecast"):
        actual, expected = (
            pd.read_csv(directory / f"{table}.csv")
            for directory in (run_config.output_directory, first_run / "out")
        )
        pd.testing.assert_frame_equal(actual, expected, atol=0.011)
