"""Running the executor inside an op, and translating its results into Dagster events."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial

import dagster as dg

from clv_dagster.errors import UserError
from clv_dagster.orchestration.metadata import create_metadata
from clv_dagster.orchestration.naming import Namespace
from clv_dagster.orchestration.partitions import report_history_partitions
from clv_dagster.orchestration.specs import assign_checks
from clv_dagster.pipeline.executor import CheckResult, Executor, NodeResult
from clv_dagster.pipeline.graph import PUBLISH, Job, load_graph
from clv_dagster.pipeline.run_config import RunConfig
from clv_dagster.pipeline.run_context import RunContext, open_run
from clv_dagster.pipeline.runs import execute_job
from clv_dagster.report import start_chart_renderer

PROGRESS_INTERVAL_SECONDS = 0.5
DUCKDB_INTERRUPT = "Query interrupted"  # how it passes on Ctrl-C or a cancellation, with no type or cause

# The command line's progress display, which is given each message and its log level.
PROGRESS_LISTENER: ContextVar[Callable[[str, int], None] | None] = ContextVar(
    "progress_listener", default=None
)

AssetEvent = dg.MaterializeResult | dg.AssetCheckResult


@dataclass
class EventTranslator:
    """Yields results for the op's pending outputs, `asset_keys` and `check_keys`, and logs other assets."""

    context: dg.OpExecutionContext
    namespace: Namespace
    asset_keys: set[dg.AssetKey] = field(default_factory=set)
    check_keys: set[dg.AssetCheckKey] = field(default_factory=set)
    # A helper's results wait for its asset, so that Dagster ties them to that materialization.
    _pending_checks: dict[str, list[CheckResult]] = field(default_factory=lambda: defaultdict(list))

    def translate_result(self, run: RunContext, result: NodeResult) -> Iterator[AssetEvent]:
        node = result.node
        # A backfill leaves the current results in place, so it must not appear as their latest version.
        is_reported = not run.is_backfill or node.name in load_graph().history_names
        if not node.is_ephemeral and is_reported:
            yield from self._report_materialization(run, result)
        if node.name == PUBLISH:
            report_history_partitions(self.context, self.namespace, result.metadata["months"])
            if run.is_backfill:
                summary = {"summary": result.metadata["summary"]}
                key = self.namespace.get_asset_key(PUBLISH)
                self.context.log_event(dg.AssetObservation(key, metadata=summary))
        for check_result in result.check_results:
            if is_reported and (asset := _find_check_asset(node.name, check_result)):
                self._pending_checks[asset].append(check_result)
        has_failed = any(each.stops_run for each in result.check_results)
        for asset in list(self._pending_checks) if has_failed else [node.name]:
            yield from self._report_checks(asset, self._pending_checks.pop(asset, []))

    def evaluate_checks_alone(self, run: RunContext, selection: Collection[str]) -> Iterator[AssetEvent]:
        """Evaluate selected checks whose asset is not in `selection` on the tables of the work database."""
        executor = Executor(run.warehouse, run.config.input_path, run.cache)
        for asset in sorted({key.asset_key.path[-1] for key in self.check_keys} - {*selection}):
            for node, check in assign_checks()[asset]:
                run.cache.require_built(check.name, [node.name, *node.dependencies])
                yield from self._report_checks(
                    asset, executor.evaluate_checks(replace(node, checks=(check,)))
                )

    def _report_materialization(self, run: RunContext, result: NodeResult) -> Iterator[AssetEvent]:
        name = result.node.name
        key = self.namespace.get_asset_key(name)
        if result.is_reused and key not in self.asset_keys:
            return
        metadata = create_metadata(run, result, self.namespace)
        if key in self.asset_keys:
            self.asset_keys.remove(key)
            version = run.run_id if name == PUBLISH else run.cache.manifest[name].version
            yield dg.MaterializeResult(asset_key=key, metadata=metadata, data_version=dg.DataVersion(version))
        else:
            self.context.log_event(dg.AssetMaterialization(key, metadata=metadata))

    def _report_checks(self, asset: str, results: list[CheckResult]) -> Iterator[AssetEvent]:
        for result in results:
            key = dg.AssetCheckKey(self.namespace.get_asset_key(asset), result.check.name)
            if key in self.check_keys:
                self.check_keys.remove(key)
                yield dg.AssetCheckResult(
                    asset_key=key.asset_key,
                    check_name=key.name,
                    passed=result.failure is None,
                    severity=dg.AssetCheckSeverity("ERROR" if result.check.is_blocking else "WARN"),
                    metadata={"problem": result.failure} if result.failure else {},
                )


def execute_in_dagster(
    translator: EventTranslator, config: RunConfig, job: Job, selection: Collection[str] | None = None
) -> Iterator[AssetEvent]:
    """Run `job`, or the assets in `selection`, with the Launchpad's settings applied to `config`."""
    context = translator.context
    launchpad = getattr(context.resources, translator.namespace.resource_key)
    config = replace(config, run_overrides=launchpad.model_dump(exclude_none=True) | config.run_overrides)

    def log_progress(level: int, message: str) -> None:
        context.log.log(level, message)
        if listener := PROGRESS_LISTENER.get():
            listener(message, level)

    @contextmanager
    def open_context(config: RunConfig, job: Job) -> Iterator[RunContext]:
        with open_run(
            config,
            job,
            run_id=context.run_id,
            report_progress=_throttle_calls(partial(log_progress, logging.INFO)),
            report_waiting=partial(
                log_progress, logging.WARNING, "Waiting for another run on the same directory."
            ),
        ) as run:
            start_chart_renderer()
            _report_killed_run(context.instance, run.killed_run_id)
            yield run

    with _translate_errors():
        if selection is not None and not selection:
            with open_context(config, job) as run:
                yield from translator.evaluate_checks_alone(run, selection)
            return
        with closing(execute_job(config, job, open_context=open_context, selection=selection)) as results:
            for run, result in results:
                yield from translator.translate_result(run, result)


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise dg.Failure(str(error), allow_retries=False) from None
    except RuntimeError as error:
        if str(error) == DUCKDB_INTERRUPT:
            raise dg.DagsterExecutionInterruptedError from None
        raise


def _throttle_calls(log: Callable[[str], None]) -> Callable[[str], None]:
    """Drop messages that follow the last logged one too soon, because storing one takes about 10 ms."""
    last_logged_at = -math.inf

    def log_message(message: str) -> None:
        nonlocal last_logged_at
        if time.monotonic() - last_logged_at >= PROGRESS_INTERVAL_SECONDS:
            last_logged_at = time.monotonic()
            log(message)

    return log_message


def _find_check_asset(node_name: str, result: CheckResult) -> str | None:
    pair = load_graph()[node_name], result.check
    return next((asset for asset, checks in assign_checks().items() if pair in checks), None)


def _report_killed_run(instance: dg.DagsterInstance, run_id: str | None) -> None:
    killed_run = instance.get_run_by_id(run_id) if run_id else None
    if killed_run and not killed_run.is_finished:
        instance.report_run_failed(killed_run, "The process ended before the run did.")
