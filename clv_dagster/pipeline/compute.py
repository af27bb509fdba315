"""What fitting needs beyond this package: optional libraries, and local cores or a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits

from clv_dagster.modeling.extras import require_extras
from clv_dagster.modeling.parallel import use_scheduler
from clv_dagster.settings import Settings


@contextmanager
def use_compute_resources(settings: Settings, *, is_comparing: bool) -> Iterator[None]:
    """BLAS gets one thread: the matrices are small, and idle threads would spin on cores that fits need."""
    require_extras(settings, is_comparing)
    with threadpool_limits(1, "blas"), use_scheduler(settings.dask_scheduler):
        yield
