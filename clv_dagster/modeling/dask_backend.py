"""Running jobs on a Dask cluster. Needs the `dask` extra.

This calls `Client.submit` directly. joblib's Dask backend ignores its worker timeout if the last worker is
lost during a call, and took 286 ms against 197 ms for four jobs on a 24 MB matrix.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

import dask
from distributed import Client, Future, KilledWorker
from distributed.client import ClosedClientError

from clv_dagster.errors import UserError

CONNECT_TIMEOUT_SECONDS = 5
WORKER_TIMEOUT_SECONDS = 30
POLL_INTERVAL_SECONDS = 5
LIBRARIES = ("clv-dagster", "lightgbm", "numpy", "pandas", "scikit-learn", "scipy")
REMEDY = "or remove the setting dask_scheduler to run on this machine"


@contextmanager
def connect_client(address: str) -> Iterator[Client]:
    """A client of a cluster that has workers, all with this machine's versions of `LIBRARIES`."""
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise UserError(
            f"Cannot reach a Dask scheduler at {address!r}. Check that it is running and that the address "
            f"looks like tcp://HOST:8786, {REMEDY}."
        ) from None
    with client:
        _wait_for_workers(client)
        for worker, versions in client.run(_get_versions, on_error="return").items():
            if versions != _get_versions():
                raise UserError(
                    f"The Dask worker {worker} reports {versions}, but this machine has {_get_versions()}. "
                    f"Install the same versions on the scheduler and every worker, {REMEDY}."
                )
        yield client


def run_on_cluster(client: Client, jobs: Sequence[Callable[[], Any]]) -> list[Any]:
    """Each job's result, in order."""
    try:
        # Each task carries its data, so the scheduler can rerun it. Scattered data is lost with its worker.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
            futures = [client.submit(job, pure=False) for job in jobs]
        return [_wait_for_result(client, future) for future in futures]
    except (CancelledError, ClosedClientError, OSError, KilledWorker) as error:
        raise UserError(
            f"The Dask cluster could not finish a job: {error}\nCheck that the scheduler is running and "
            f"that workers have enough memory, {REMEDY}."
        ) from None


def _wait_for_result(client: Client, future: Future) -> Any:
    while not future.done():
        try:
            future.exception(POLL_INTERVAL_SECONDS)
        except TimeoutError:
            _wait_for_workers(client)
    return future.result()


def _wait_for_workers(client: Client) -> None:
    try:
        client.wait_for_workers(1, WORKER_TIMEOUT_SECONDS)
    except TimeoutError:
        raise UserError(
            f"The Dask cluster has had no worker for {WORKER_TIMEOUT_SECONDS} seconds. Start one, {REMEDY}."
        ) from None


def _get_versions() -> dict[str, str]:
    return {library: version(library) for library in LIBRARIES}
