"""The last node: verifying that the work database is consistent, and publishing its results."""

from dataclasses import replace

from clv_dagster.errors import UserError
from clv_dagster.pipeline.graph import COMPARISON, PUBLISH, STATE_TABLES, load_graph
from clv_dagster.pipeline.run_context import RunContext
from clv_dagster.pipeline.step import Metadata
from clv_dagster.pipeline.summary import format_summary
from clv_dagster.report import render_report
from clv_dagster.schemas import PUBLISHED
from clv_dagster.settings import get_config_path
from clv_dagster.warehouse import model_card
from clv_dagster.warehouse.results_database import LAST_PUBLISHED, copy_tables

MAX_LISTED_TABLES = 5


def list_publication_nodes(run: RunContext) -> list[str]:
    """The nodes that must be current before `run` publishes, in build order."""
    graph = load_graph()
    names = [
        name for name in graph.select_nodes("score" if run.job == "score" else "train") if name != PUBLISH
    ]
    if run.is_backfill:
        targets = [*graph.staging_names, *STATE_TABLES, *graph.history_names, "portfolio"]
        required = set(graph.list_ancestors(targets))
        return [name for name in names if name in required]
    return names


def require_current_nodes(run: RunContext, names: list[str]) -> None:
    """Refuse to publish if one of `names` is stale, and name the assets that rebuild it."""
    graph = load_graph()
    stale = {name for name in names if not run.cache.is_current(graph[name])}
    if stale:
        assets = [name for name in names if not graph[name].is_ephemeral]
        listed = [name for name in assets if stale.intersection(graph.list_with_helpers([name]))] or sorted(
            stale
        )
        raise UserError(
            f"Cannot publish: {', '.join(listed[:MAX_LISTED_TABLES])} came from other settings or earlier "
            "inputs. Materialize them and their downstream assets, or choose Materialize all."
        )


def publish_results(run: RunContext) -> Metadata:
    """Publish the nodes of `list_publication_nodes`, which must be current, unless a blocking check fails."""
    graph, warehouse, last = load_graph(), run.warehouse, run.last_publication
    names = list_publication_nodes(run)
    warehouse.store_table(
        "check_warnings", "select unnest(?::varchar[]) as warning", _collect_warnings(run, names)
    )

    copy_tables(warehouse, "main", [name for name in PUBLISHED if name in graph.history_names])
    # The comparison is slow and seldom run, so the last one stays until another replaces it.
    comparison_nodes = graph.list_ancestors([COMPARISON], exclude=names)
    if run.job != "score" and all(run.cache.is_current(graph[name]) for name in comparison_nodes):
        copy_tables(warehouse, "main", [COMPARISON])
    as_of_month = warehouse.fetch_scalar("select as_of_month from calendar")
    publication = replace(last, run_id=run.run_id)
    if not run.is_backfill:
        publication = replace(publication, as_of_month=as_of_month, report=_stage_current_results(run))
    summary = format_summary(run)
    run.publisher.commit_staging(warehouse, publication, forecast_month=as_of_month)

    # This publication was made from these history tables, so publishing them again changes nothing.
    manifest = run.cache.manifest
    manifest.add_entry(LAST_PUBLISHED, replace(manifest[LAST_PUBLISHED], key=publication.version))
    if warehouse.settings.output_database:
        _write_output_database(run)
    months = warehouse.fetch_rows(
        "from (select distinct as_of_month from clv_history) order by as_of_month = ?", as_of_month
    )
    return {
        "summary": summary,
        "directory": str(run.config.output_directory.absolute()),
        "months": [str(month) for (month,) in months],
    }


def _write_output_database(run: RunContext) -> None:
    from clv_dagster.warehouse.output_database import OutputDatabase  # imports SQLAlchemy, which is slow

    run.warehouse.report_progress("writing to output_database")
    paths = {name: run.config.output_directory / f"{name}.parquet" for name in PUBLISHED}
    database = OutputDatabase(run.warehouse.settings, get_config_path(run.config.input_path).parent)
    database.write_tables({name: path for name, path in paths.items() if path.exists()}, run_id=run.run_id)


def _collect_warnings(run: RunContext, names: list[str]) -> list[str]:
    """The failures of non-blocking checks. A blocking failure that an earlier run met is raised again."""
    warnings = []
    for node in map(load_graph().__getitem__, names):
        for check in node.checks:
            if failure := run.cache.evaluate_check(node, check):
                if check.is_blocking:
                    raise UserError(failure)
                warnings.append(failure)
    return warnings


def _stage_current_results(run: RunContext) -> str:
    """Copy this run's results, state and model to the staging database, and return its report."""
    graph, warehouse = load_graph(), run.warehouse
    results = [name for name in graph[PUBLISH].inputs if name in PUBLISHED.keys() - graph.history_names]
    copy_tables(warehouse, "main", results)
    copy_tables(warehouse, "state", [*STATE_TABLES, "check_warnings"])
    if run.job != "score":
        lasting_settings = replace(run.config, run_overrides={}).load_settings()
        entries = {name: run.cache.manifest[name] for name in graph.trained_names}
        model_card.store_model_tables(
            warehouse, entries, run_id=run.run_id, lasting_settings=lasting_settings
        )
    with warehouse.open_cursor() as cursor:
        cursor.execute(f"use {LAST_PUBLISHED}")
        return render_report(lambda sql: cursor.execute(sql).df())
