"""Charts and the HTML report. Tables are queried through `read(sql) -> DataFrame`."""

from clv_dagster.report.backtest_summary import format_backtest_summary
from clv_dagster.report.charts import render_asset_charts
from clv_dagster.report.page import render_report
from clv_dagster.report.vega import start_chart_renderer

__all__ = ["format_backtest_summary", "render_asset_charts", "render_report", "start_chart_renderer"]
