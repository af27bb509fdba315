import os
import signal
import socket
import sys
import threading
from functools import partial

import distributed
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from clv_dagster.errors import UserError
from clv_dagster.modeling import dask_backend, parallel
from clv_dagster.modeling.parallel import run_parallel, use_scheduler
from clv_dagster.pipeline.direct import compute_tables
from clv_dagster.pipeline.run_config import RunConfig
from clv_dagster.settings import Settings

LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False},
}


@pytest.fixture
def in_process_cluster(monkeypatch):
    for name in ("WORKER_TIMEOUT_SECONDS", "POLL_INTERVAL_SECONDS"):
        monkeypatch.setattr(dask_backend, name, 0.2)
    with distributed.LocalCluster(n_workers=1, processes=False, protocol="tcp://", **LOOPBACK) as cluster:
        yield cluster


@pytest.fixture
def closed_port():
    """An address that this test has bound, and on which nothing listens."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{bound.getsockname()[1]}"


def test_results_keep_their_order_and_errors_their_type():
    assert run_parallel([partial(pow, number, 2) for number in range(20)]) == [n**2 for n in range(20)]
    with pytest.raises(ZeroDivisionError):
        run_parallel([partial(divmod, 1, 0)])


def test_nested_jobs_run_in_the_calling_thread():
    for outer, inner in run_parallel(
        [lambda: (threading.get_ident(), run_parallel([threading.get_ident] * 3))] * 2
    ):
        assert inner == [outer] * 3


def test_library_thread_limit_is_one_in_a_job_and_restored_after_it():
    def get_thread_limits():
        return {library["num_threads"] for library in threadpool_info()}

    parallel._get_threadpool_controller.cache_clear()
    with threadpool_limits(2):
        before = get_thread_limits()
        assert run_parallel([get_thread_limits]) == [{1}]
        assert get_thread_limits() == before


def test_cluster_results_equal_local_results_after_a_worker_is_killed(first_run, tmp_path, published):
    """One test, because starting a worker process takes seconds."""
    marker = tmp_path / "killed"

    def square_number(number):
        if number == 5 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return number**2, run_parallel([os.getpid])

    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **LOOPBACK) as cluster:
        with use_scheduler(cluster.scheduler_address):
            results = run_parallel([partial(square_number, number) for number in range(6)])
        assert marker.exists()
        assert [square for square, _ in results] == [0, 1, 4, 9, 16, 25]
        assert os.getpid() not in {pid for _, (pid,) in results}
        assert run_parallel([os.getpid]) == [os.getpid()]

        task_count = cluster.scheduler.n_tasks
        settings = Settings(dask_scheduler=cluster.scheduler_address)
        actual = compute_tables(first_run / "data", ["customer_clv"], settings)["customer_clv"]
        assert cluster.scheduler.n_tasks > task_count + 20
    expected = published(first_run / "out", "from customer_clv order by customer_id")
    pd.testing.assert_frame_equal(
        actual.sort_values("customer_id", ignore_index=True), expected, check_exact=True
    )


def test_unreachable_scheduler_raises_before_inputs_are_read(closed_port, tmp_path, monkeypatch, execute):
    monkeypatch.setattr(dask_backend, "CONNECT_TIMEOUT_SECONDS", 0.2)
    with pytest.raises(UserError, match=f"Cannot reach a Dask scheduler at '{closed_port}'"):
        execute(RunConfig(tmp_path, tmp_path / "out"), "train", dask_scheduler=closed_port)


def test_cluster_without_workers_times_out_during_a_run_and_on_connecting(in_process_cluster):
    with use_scheduler(in_process_cluster.scheduler_address):
        in_process_cluster.scale(0)
        in_process_cluster.sync(in_process_cluster._correct_state)
        with pytest.raises(UserError, match="no worker"):
            run_parallel([int])
    with pytest.raises(UserError, match="no worker"), use_scheduler(in_process_cluster.scheduler_address):
        pass


def test_worker_with_other_versions_is_rejected(in_process_cluster, monkeypatch):
    test_thread = threading.get_ident()
    monkeypatch.setattr(
        dask_backend, "version", lambda _: "1" if threading.get_ident() == test_thread else "2"
    )
    with (
        pytest.raises(UserError, match=r"reports .*'numpy': '2'.* this machine has .*'numpy': '1'"),
        use_scheduler(in_process_cluster.scheduler_address),
    ):
        pass


def test_credentials_in_the_address_are_rejected_and_not_echoed(closed_port, tmp_path):
    (tmp_path / "clv.toml").write_text(f'dask_scheduler = "tcp://user:secret-value@{closed_port}"')
    with pytest.raises(UserError, match="dask_scheduler") as error:
        RunConfig(tmp_path, tmp_path / "out").load_settings()
    assert "secret-value" not in str(error.value)


@pytest.mark.parametrize(
    ("library", "extra", "job"),
    [("distributed", "dask", "score"), ("xgboost", "compare", "train"), ("pmdarima", "compare", "compare")],
)
def test_missing_extra_raises_before_inputs_are_read(
    library, extra, job, closed_port, tmp_path, monkeypatch, execute
):
    monkeypatch.setitem(sys.modules, library, None)
    settings = {"distributed": {"dask_scheduler": closed_port}, "xgboost": {"families": ["xgboost"]}}
    with pytest.raises(UserError, match=rf"needs {library}.*clv-dagster\[{extra}\]"):
        execute(RunConfig(tmp_path, tmp_path / "out"), job, **settings.get(library, {}))
