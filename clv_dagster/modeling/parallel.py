"""Parallel execution of independent jobs. Each uses one core, so results do not depend on core count."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

from joblib import Parallel, delayed
from threadpoolctl import ThreadpoolController

Jobs = Sequence[Callable[[], Any]]
Backend = Callable[[Jobs], list[Any]]

_thread_state = threading.local()


def run_parallel(jobs: Jobs) -> list[Any]:
    """Each job's result, in order. Jobs must not mutate their arguments. Nested calls run sequentially."""
    return _get_backend()([partial(_run_single_threaded, job) for job in jobs])


@contextmanager
def use_scheduler(address: str | None) -> Iterator[None]:
    """Send this thread's jobs to the Dask scheduler at `address`, unless that is None."""
    if not address:
        yield
        return
    from clv_dagster.modeling.dask_backend import connect_client, run_on_cluster

    with connect_client(address) as client, _use_backend(partial(run_on_cluster, client)):
        yield


def _get_backend() -> Backend:
    return getattr(_thread_state, "backend", _run_in_threads)


@contextmanager
def _use_backend(backend: Backend) -> Iterator[None]:
    previous, _thread_state.backend = _get_backend(), backend
    try:
        yield
    finally:
        _thread_state.backend = previous


def _run_in_threads(jobs: Jobs) -> list[Any]:
    # joblib's core count respects a container's quota and CPU affinity.
    with _get_threadpool_controller().limit(limits=1):
        return list(Parallel(n_jobs=-1, backend="threading")(delayed(job)() for job in jobs))


def _run_single_threaded(job: Callable[[], Any]) -> Any:
    # OpenMP's limit is per thread, and a Dask worker is another process.
    _get_threadpool_controller().limit(limits=1)
    with _use_backend(lambda jobs: [nested_job() for nested_job in jobs]):
        return job()


@cache
def _get_threadpool_controller() -> ThreadpoolController:
    """Controls BLAS and OpenMP, which would otherwise start a thread per core in every job."""
    return ThreadpoolController()
