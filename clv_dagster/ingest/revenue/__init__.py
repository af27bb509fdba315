"""The meaning of revenue's columns. The arithmetic over time is in the staging SQL."""

from clv_dagster.ingest.revenue.query import build_revenue_query
from clv_dagster.ingest.revenue.validation import validate_revenue

__all__ = ["build_revenue_query", "validate_revenue"]
