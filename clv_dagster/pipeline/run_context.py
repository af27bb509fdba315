"""One run's exclusive access to an output directory: the lock, the work database and the staged results."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
from filelock import FileLock, Timeout

from clv_dagster.pipeline.build_cache import BuildCache, compute_input_digest
from clv_dagster.pipeline.compute import use_compute_resources
from clv_dagster.pipeline.graph import Job, load_graph
from clv_dagster.pipeline.run_config import RunConfig
from clv_dagster.warehouse import model_card
from clv_dagster.warehouse.connection import Warehouse
from clv_dagster.warehouse.manifest import ManifestEntry
from clv_dagster.warehouse.publisher import Publisher
from clv_dagster.warehouse.results_database import LAST_PUBLISHED, Publication

# Up to release 0.1.0, work databases and the lineage cache were directly in the private directory.
OBSOLETE_DIRECTORIES = ("training", "scoring", "lineage")


@dataclass(frozen=True)
class RunContext:
    config: RunConfig
    job: Job
    run_id: str
    warehouse: Warehouse
    cache: BuildCache
    publisher: Publisher
    last_publication: Publication
    is_backfill: bool  # the as-of month precedes that of the current results, so only history changes
    killed_run_id: str | None  # a run that held the lock and ended without releasing it


@contextmanager
def open_run(
    config: RunConfig,
    job: Job,
    *,
    run_id: str,
    report_progress: Callable[[str], None] = lambda message: None,
    report_waiting: Callable[[], None] = lambda: None,
) -> Iterator[RunContext]:
    """Acquire the output directory's lock, and open the job's work database with the last publication."""
    config.validate_paths()
    with ExitStack() as stack:
        stack.enter_context(use_compute_resources(config.load_settings(), is_comparing=job == "compare"))
        killed_run_id = stack.enter_context(_hold_lock(config.private_directory, run_id, report_waiting))
        config.write_missing_sample()
        settings = config.load_settings()

        work_directory = stack.enter_context(_use_work_directory(config.private_directory / "work"))
        publisher = Publisher(config.output_directory, work_directory / "staging.duckdb")
        stack.callback(publisher.discard_staging)
        last = publisher.prepare_staging()
        is_backfill = bool(
            settings.as_of and last.as_of_month and settings.as_of < f"{last.as_of_month:%Y-%m}"
        )
        input_digest = compute_input_digest(config.input_path, settings)
        name = "backfill" if is_backfill else _select_work_database(work_directory, job, input_digest)
        path = _prepare_work_database(work_directory / name)
        warehouse = stack.enter_context(
            Warehouse(settings, path, is_training=name != "scoring", report_progress=report_progress)
        )
        publisher.attach_staging(warehouse)
        cache = BuildCache(warehouse, input_digest)
        if not cache.manifest.has_key(LAST_PUBLISHED, last.version):
            cache.manifest.add_entry(LAST_PUBLISHED, ManifestEntry(last.version, last.version))
        if job == "score":
            _restore_model(cache)
        yield RunContext(config, job, run_id, warehouse, cache, publisher, last, is_backfill, killed_run_id)


def _select_work_database(work_directory: Path, job: Job, input_digest: str) -> str:
    """Scoring new inputs has its own database, so that the training's tables stay intact for partial runs."""
    digest_path = work_directory / "training_inputs"
    if job != "score":
        digest_path.write_text(input_digest, "utf-8")
    return (
        "training" if digest_path.exists() and digest_path.read_text("utf-8") == input_digest else "scoring"
    )


def _restore_model(cache: BuildCache) -> None:
    """Each table gets back its key, so that whatever was built from this very model is reused."""
    warehouse = cache.warehouse
    warehouse.settings = model_card.resolve_scoring_settings(warehouse)
    entries = model_card.read_stored_manifest(warehouse)
    for name in load_graph().trained_names:
        if name not in entries:
            raise model_card.IncompatibleModelError(
                f"The stored model is from another release, and has no {name}."
            )
        if not cache.manifest.has_key(name, entries[name].key):
            model_card.restore_table(warehouse, name)
            cache.manifest.add_entry(name, entries[name])


@contextmanager
def _use_work_directory(directory: Path) -> Iterator[Path]:
    """Yield `directory`, or a temporary copy if its path has a "?", where DuckDB cannot name its log file."""
    for name in OBSOLETE_DIRECTORIES:
        shutil.rmtree(directory.with_name(name), ignore_errors=True)
    directory.mkdir(exist_ok=True)
    if "?" not in str(directory.resolve()):
        yield directory
        return
    with TemporaryDirectory() as copy, TemporaryDirectory(dir=directory.parent) as swap_directory:
        shutil.copytree(directory, copy, dirs_exist_ok=True)
        yield Path(copy)
        updated = shutil.copytree(copy, Path(swap_directory, "updated"))
        directory.rename(Path(swap_directory, "previous"))
        updated.rename(directory)


def _prepare_work_database(directory: Path) -> Path:
    """The path of the work database. One that a killed run may have left unreadable is removed."""
    path = directory / "work.duckdb"
    if path.exists():
        try:
            duckdb.connect(path).close()
        except duckdb.Error:
            shutil.rmtree(directory)
    directory.mkdir(parents=True, exist_ok=True)
    return path


@contextmanager
def _hold_lock(directory: Path, run_id: str, report_waiting: Callable[[], None]) -> Iterator[str | None]:
    """Yield the id of a previous holder that was killed. The system releases such a holder's lock."""
    directory.mkdir(parents=True, exist_ok=True)
    lock, marker = FileLock(directory / "lock"), directory / "running"
    try:
        lock.acquire(blocking=False)
    except Timeout:
        report_waiting()
        lock.acquire()
    try:
        killed_run_id = marker.read_text("utf-8") if marker.exists() else None
        marker.write_text(run_id, "utf-8")
        yield killed_run_id
    finally:
        marker.unlink(missing_ok=True)
        lock.release()
