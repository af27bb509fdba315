"""The data behind the segment switch."""

from typing import Any

import numpy as np
import pandas as pd

from clv_dagster.report.charts.retention import build_retention_chart
from clv_dagster.report.charts.revenue import FORECAST_MONTHS, HISTORY_MONTHS, build_forecast_template
from clv_dagster.report.formatting import format_label, truncate_text
from clv_dagster.report.payload import encode_amounts, encode_rates, encode_table
from clv_dagster.report.selection import Selection, fetch_month_ranges
from clv_dagster.report.source import TableSource, load_query

# 50 attributes of 30 values and 200 products are 1,700 segments, which take under 1 MB.
MAX_SEGMENTS, MAX_SEGMENTS_PER_CUT = 2_000, 200
HISTORY_SERIES = {"actual": "arr / 12", "nrr": "nrr", "grr": "grr"}
FORECAST_SERIES = {
    "committed": "committed_mrr",
    "expected": "expected_mrr",
    "lower": "mrr_p05",
    "upper": "mrr_p95",
}


def build_segment_payload(source: TableSource) -> dict[str, Any]:
    """The payload for `static/segments.js`. The first segment is the whole business."""
    query = load_query("included_segments", limit=MAX_SEGMENTS, max_per_cut=MAX_SEGMENTS_PER_CUT)
    segments = Selection(source, query, "segment_by, segment")
    fields = segments.fetch_frame(load_query("segments"))
    fields["cutLabel"] = [truncate_text(format_label(cut), 100) for cut in fields["cut"]]
    past, future = fetch_month_ranges(source, HISTORY_MONTHS, FORECAST_MONTHS)
    history = segments.fetch_series("retention", HISTORY_SERIES, months=past, row_count=len(fields))
    forecast = segments.fetch_series(
        "revenue_forecast", FORECAST_SERIES, months=future, row_count=len(fields)
    )
    # A value segment holds only today's customers, so its retention rates would be those of survivors.
    is_survivor_cut = (fields["cut"] == "value_segment").to_numpy()
    fields.loc[is_survivor_cut, ["nrr", "grr", "logoRetention"]] = np.nan
    history["nrr"][is_survivor_cut] = history["grr"][is_survivor_cut] = np.nan
    amounts = {"actual": history.pop("actual")} | forecast
    return {
        "count": len(fields),
        "fields": encode_table(fields),
        "amounts": {name: encode_amounts(series) for name, series in amounts.items()},
        "rates": {name: encode_rates(series) for name, series in history.items()},
        "forecastSpec": build_forecast_template(amounts, source),
        "retentionSpec": build_retention_chart(pd.DataFrame()),
    }
