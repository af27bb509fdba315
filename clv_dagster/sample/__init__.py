"""Simulated SaaS companies: the demo's input data, and ground truth for tests and benchmarks."""

from clv_dagster.sample.company import Company
from clv_dagster.sample.presets import PRESETS, Preset

__all__ = ["PRESETS", "Company", "Preset"]
