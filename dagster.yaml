# For `dagster dev` in this checkout. `clv ui` keeps its own in the output directory.
telemetry:
  enabled: false
nux:
  enabled: false
