import pytest

from clv_dagster.pipeline.direct import build, build_missing_tables
from clv_dagster.settings import Settings


@pytest.fixture(scope="session")
def build_tables():
    """Builds `names` from `inputs`, DataFrames by input name. `stubs` replace upstream tables by name."""

    def build_with_stubs(inputs, names, stubs=None, **settings):
        warehouse = build(inputs, [], Settings(**{"trials": 1} | settings))
        for name, frame in (stubs or {}).items():
            warehouse.store_frame(name, frame)
        build_missing_tables(warehouse, names)
        return warehouse

    return build_with_stubs
