"""An input table on its way from cells to a raw table: SQL for the value of each canonical column."""

from collections.abc import Mapping
from typing import NoReturn

from clv_dagster.errors import UserError
from clv_dagster.ingest.cleaning import skip_rows_without_data
from clv_dagster.ingest.column_mapping import ColumnMapping, rank_canonical_names
from clv_dagster.ingest.parsing.columns import MISSING, ColumnParser
from clv_dagster.ingest.parsing.names import normalize_name
from clv_dagster.ingest.remedies import Changes, create_error, wrap_revenue_query
from clv_dagster.ingest.shapes import (
    AMOUNT_COLUMNS,
    DATE_COLUMNS,
    NUMBER_COLUMNS,
    OPTIONAL_DATE_COLUMNS,
    get_column_type,
)
from clv_dagster.warehouse.sql_models import quote_identifier


class TypedTable:
    """`values` holds SQL by canonical name, valid in a query on `parser.relation`.

    `roles` says what each source column that is used is used for, by index. `labels` is the text around the
    data, such as titles and the captions of total rows.
    """

    def __init__(self, parser: ColumnParser, mapping: ColumnMapping) -> None:
        self.parser, self.mapping, self.settings = parser, mapping, parser.warehouse.settings
        self.shape = mapping.shape.name
        self.values: dict[str, str] = {}
        self.roles: dict[int, str] = {}
        self.statuses: dict[str, dict[str, str]] = {}  # the meaning of each value, by header
        self.explained_indexes: set[int] = set()  # unused columns whose effect is already in the amount
        self.unit_conversion = ""  # the SQL operation that brings an amount to major units
        self._reject_duplicate_headers()
        date_index = next((mapping.indexes[name] for name in DATE_COLUMNS if name in mapping.indexes), None)
        key_index = mapping.indexes[mapping.shape.required[0]]
        self.labels = skip_rows_without_data(
            parser, mapping.shape.table, key_index=key_index, date_index=date_index
        )

    def __contains__(self, name: str) -> bool:
        return name in self.values

    def __getitem__(self, name: str) -> str:
        """SQL for a canonical column, which is null if the table lacks it."""
        return f"({self.values[name]})" if name in self else f"null::{get_column_type(name)}"

    def __setitem__(self, name: str, sql: str) -> None:
        self.values[name] = sql

    @property
    def amount_name(self) -> str:
        return next(name for name in AMOUNT_COLUMNS if name in self)

    def get_header(self, name: str) -> str:
        return self.mapping.get_header(name)

    def is_configured(self, name: str) -> bool:
        return name in self.mapping.configured

    def list_unused_columns(self) -> list[tuple[int, str]]:
        """The index and header of each column that has no role, unless the settings say to ignore it."""
        ignored = set(map(normalize_name, self.settings.ignored_columns))
        disabled = {name for name, header in self.mapping.configured.items() if not header}
        return [
            (index, header)
            for index, header in enumerate(self.mapping.header)
            if header
            and index not in (*self.roles, *self.mapping.month_indexes)
            and normalize_name(header) not in ignored
            and not disabled & rank_canonical_names(header, self.mapping.shape.table).keys()
        ]

    def get_ignoring_changes(self, index: int) -> Changes:
        return {"ignored_columns": [self.mapping.header[index]]}

    def discard_columns(self, *names: str) -> None:
        """Stop using these canonical columns, so that their source columns are reported as ignored."""
        for name in names:
            if self.values.pop(name, None) and self.roles.get(self.mapping.indexes.get(name, -1)) == name:
                del self.roles[self.mapping.indexes[name]]

    def add_note(self, code: str, text: str) -> None:
        self.parser.notes.append((code, text))

    def raise_error(self, problem: str, remedies: Mapping[str, Changes]) -> NoReturn:
        raise create_error(self.settings, problem, remedies)

    def select_values(self, names: list[str]) -> list[str]:
        """Select-list items for these canonical columns, cast to their types."""
        return [f"{self[name]}::{get_column_type(name)} as {quote_identifier(name)}" for name in names]

    def parse_columns(self) -> None:
        """Fill `values` and `roles` from the mapped columns."""
        parser, mapping = self.parser, self.mapping
        mapping.indexes = {
            name: index for name, index in mapping.indexes.items() if self._fits_type(name, index)
        }
        indexes = mapping.indexes
        self.roles = {index: name for name, index in indexes.items()}
        self.values = {name: parser.get_text(index) for name, index in indexes.items()}
        if "currency" in self:
            self["currency"] = f"upper({self['currency']})"
        names = {index: name for name, index in indexes.items() if name in NUMBER_COLUMNS}
        names |= dict.fromkeys(mapping.month_indexes, "mrr")
        self._reject_mixed_signs(
            [index for index, name in names.items() if name in (*AMOUNT_COLUMNS, "spend")]
        )
        numbers = parser.parse_numbers(names)
        self.values |= {name: numbers[index] for name, index in indexes.items() if index in numbers}
        if mapping.month_indexes:
            self["mrr"] = f"unnest([{', '.join(numbers[index] for index in mapping.month_indexes)}])"
        if "term_months" in self:
            self["term_months"] = parser.parse_interval(indexes["term_months"])
        self._reject_split_month()
        if dates := {name: indexes[name] for name in DATE_COLUMNS if name in indexes}:
            self.values |= parser.parse_dates(dates)

    def _reject_split_month(self) -> None:
        """Raise if the year is in a column of its own."""
        year = next(
            (header for _, header in self.list_unused_columns() if normalize_name(header) == "year"), ""
        )
        if self.shape == "months" and year and not self.parser.holds_dates(self.mapping.indexes["month"]):
            month = quote_identifier(self.get_header("month"))
            columns = f"* replace (concat({quote_identifier(year)}, '-', {month}) as {month})"
            remedy = wrap_revenue_query(self.settings, columns)
            self.raise_error(f"column {month} has no year.", {f"If the year is in {year!r}": remedy})

    def _fits_type(self, name: str, index: int) -> bool:
        """False for an optional revenue column with a known header but values of another type."""
        shape = self.mapping.shape
        if shape.table != "revenue" or name in shape.required or self.is_configured(name):
            return True
        if name == "version":
            return all(any(map(str.isdigit, value)) for value in self.parser.sample_values(index))
        if name in OPTIONAL_DATE_COLUMNS:
            is_empty = not self.parser.has_rows(f"{self.parser.get_text(index, (*MISSING, '0'))} is not null")
            return is_empty or self.parser.holds_dates(index)
        return name not in NUMBER_COLUMNS or self.parser.holds_numbers(index)

    def _reject_duplicate_headers(self) -> None:
        header = self.mapping.header
        names = [normalize_name(name) for name in header]
        for index in self.mapping.indexes.values():
            if header[index] and names.count(names[index]) > 1:
                raise UserError(f"two columns are called {header[index]!r}. Remove or rename one.")

    def _reject_mixed_signs(self, indexes: list[int]) -> None:
        signs = self.parser.list_signs(indexes)
        if "%" in signs or (len(signs) > 1 and "currency" not in self):
            raise UserError(
                f"its amounts are marked {' and '.join(sorted(signs))}, and cannot be added up. "
                "Give amounts of money, with a currency column and an fx_rates table if currencies differ."
            )
