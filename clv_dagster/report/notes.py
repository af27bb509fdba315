"""Assigns each note and warning to the one part of the page that shows it."""

import re

from clv_dagster.report.formatting import format_label
from clv_dagster.report.source import TableSource

# A note that explains an empty table stands in that table's place, and one that qualifies the headline
# figures follows the summary. Unlisted model notes go to the summary, and input notes to the assumptions.
LOCATION_BY_CODE = {
    "no_renewals": "renewals",
    "no_retention_rates": "retention",
    "no_cohorts": "cohorts",
    "survivor_attributes": "segments",
    "no_scenarios": "scenarios",
    "no_cross_sell": "cross_sell",
    "no_unit_economics": "acquisition",
    "stale_marketing_data": "acquisition",
    "no_acquisition_value": "acquisition",
    "no_marketing_data": "acquisition",
    "baseline_fallback": "reliability",
    "stale_revenue": "summary",
    "recent_departures_only": "summary",
    "id_migration": "summary",
    "undated_stops": "summary",
    "usage_only": "summary",
    "invoiced_months": "summary",
    "extrapolated": "assumptions",
    "leaking_features": "assumptions",
}
MAX_NOTES_PER_TABLE, MAX_NOTE_LENGTH = 40, 1000


def fetch_notes(source: TableSource) -> dict[str, list[str]]:
    """The texts by location: a value of LOCATION_BY_CODE."""
    notes: dict[str, list[str]] = {location: [] for location in LOCATION_BY_CODE.values()}
    for sql, default_location in (
        ("select '', warning from state.check_warnings", "summary"),
        ("select code, note from model_notes", "summary"),
        ("select code, note from input_notes", "assumptions"),
    ):
        for code, text in source.fetch_rows(f"{sql} limit {MAX_NOTES_PER_TABLE}"):
            if code == "baseline_fallback":
                text = re.sub(r"\w+_\w+", lambda method: f'"{format_label(method[0])}"', text)
            is_truncated = len(text) > MAX_NOTE_LENGTH
            notes[LOCATION_BY_CODE.get(code, default_location)].append(
                text[:MAX_NOTE_LENGTH] + "…" * is_truncated
            )
    return notes
