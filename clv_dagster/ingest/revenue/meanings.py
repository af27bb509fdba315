"""Which rows of revenue have each meaning of the `[statuses]` setting."""

from collections import defaultdict

from clv_dagster.ingest.parsing.names import normalize_name
from clv_dagster.ingest.typed_table import TypedTable

# These describe a subscription, so in a table of months or invoices they may be today's, copied to every row.
CURRENT_MEANINGS = ("ended", "paused", "pending", "trial", "non_renewing")


class RowMeanings:
    """SQL conditions for the rows that have each meaning."""

    def __init__(self) -> None:
        self._conditions: dict[str, list[str]] = defaultdict(list)

    def __contains__(self, meaning: str) -> bool:
        return meaning in self._conditions

    def add_meaning(self, meaning: str, condition: str) -> None:
        self._conditions[meaning].append(f"coalesce({condition}, false)")

    def replace_meaning(self, meaning: str, condition: str) -> None:
        self._conditions[meaning] = [f"coalesce({condition}, false)"]

    def match_meanings(self, *meanings: str) -> str:
        conditions = [sql for meaning in meanings for sql in self._conditions.get(meaning, ())]
        return f"({' or '.join(conditions) or 'false'})"


def get_configured_meanings(table: TypedTable, values: list[str]) -> dict[str, str]:
    configured = {normalize_name(value): meaning for value, meaning in table.settings.statuses.items()}
    return {
        value: configured[normalize_name(value)] for value in values if normalize_name(value) in configured
    }
