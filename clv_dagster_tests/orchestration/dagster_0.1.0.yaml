# Written once by clv, and yours to edit.
telemetry:
  enabled: false
nux:
  enabled: false
# Runs take turns through a file lock. A queue would fill up with runs that were killed.
run_coordinator:
  module: dagster._core.run_coordinator
  class: DefaultRunCoordinator
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
event_log_storage:
  module: clv_dagster.orchestration.instance
  class: PooledEventLog
  config:
    base_dir:
      env: DAGSTER_HOME
