"""Running a job, or a selection of its assets, on an output directory."""

from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import AbstractContextManager

from clv_dagster.errors import UserError
from clv_dagster.pipeline.executor import Executor, NodeResult
from clv_dagster.pipeline.graph import COMPARISON, FEATURES, PUBLISH, Job, load_graph
from clv_dagster.pipeline.publishing import list_publication_nodes, publish_results, require_current_nodes
from clv_dagster.pipeline.run_config import RunConfig
from clv_dagster.pipeline.run_context import RunContext
from clv_dagster.warehouse import model_card
from clv_dagster.warehouse.connection import translate_storage_errors
from clv_dagster.warehouse.manifest import ManifestEntry
from clv_dagster.warehouse.results_database import LAST_PUBLISHED


def execute_job(
    config: RunConfig,
    job: Job,
    *,
    open_context: Callable[[RunConfig, Job], AbstractContextManager[RunContext]],
    selection: Collection[str] | None = None,
) -> Generator[tuple[RunContext, NodeResult], None, None]:
    """Build the assets in `selection`, by default all of the job's, and yield each node's result.

    Scoring that finds no usable model starts again as training if `retrain_if_needed` is set.
    """
    try:
        with translate_storage_errors(config.output_directory), open_context(config, job) as run:
            for result in _execute_selection(run, selection):
                yield run, result
    except model_card.IncompatibleModelError as error:
        if not config.load_settings().retrain_if_needed:
            raise UserError(f"{error} Retrain with: {config.format_training_command()}") from None
        yield from execute_job(config, "train", open_context=open_context)


def _execute_selection(run: RunContext, selection: Collection[str] | None) -> Iterator[NodeResult]:
    graph, required = load_graph(), list_publication_nodes(run)
    if selection is None or set(selection).issuperset(graph.select_assets(run.job)):
        # History is built on the latest publication, even where that came from these same tables.
        version = run.last_publication.version
        run.cache.manifest.add_entry(LAST_PUBLISHED, ManifestEntry(version, version))
        comparison = graph.list_ancestors([COMPARISON], exclude=required) if run.job == "compare" else []
        yield from _execute_nodes(run, required + comparison)
    else:
        # Publishing reads the inputs again, to find which tables are stale.
        inputs = [name for name in required if graph[name].kind == "input" and PUBLISH in selection]
        restored = graph.trained_names if run.job == "score" else ()
        targets = set(graph.list_ancestors({*selection, *inputs} - {PUBLISH}, exclude=restored))
        yield from _execute_nodes(run, [name for name in graph.build_order if name in targets], selection)
        if PUBLISH not in selection:
            return
        assets = [name for name in required if not graph[name].is_ephemeral]
        ancestors = graph.list_ancestors(assets, exclude=restored)
        require_current_nodes(run, ancestors)
        yield from _execute_nodes(run, [name for name in required if name not in ancestors])
    run.warehouse.report_progress("publishing")
    yield NodeResult(graph[PUBLISH], publish_results(run))


def _execute_nodes(run: RunContext, names: list[str], rebuild: Collection[str] = ()) -> Iterator[NodeResult]:
    executor = Executor(run.warehouse, run.config.input_path, run.cache)
    for index, name in enumerate(names, 1):
        run.warehouse.report_progress(f"{index}/{len(names)} {name}")
        yield from executor.execute_nodes([load_graph()[name]], rebuild=rebuild)
        if name == FEATURES and run.job == "score":
            model_card.validate_scoring_inputs(run.warehouse)
