"""The code location for `clv ui` and `dagster dev`. CLV_DATA and CLV_OUT name the directories.

Without CLV_DATA it runs on the sample company, and its schedules and sensor start stopped.
"""

from clv_dagster.orchestration.factory import create_definitions
from clv_dagster.pipeline.run_config import RunConfig

_config = RunConfig.from_environment()
defs = create_definitions(_config, starts_automation=_config.data is not None)
