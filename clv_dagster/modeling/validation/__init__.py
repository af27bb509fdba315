"""Feature validation: target leakage detection and drift detection."""
