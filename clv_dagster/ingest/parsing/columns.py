"""Strict typing of cells: one format for each column, and an error that shows the rows that do not fit it."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from typing import Any, NoReturn

from clv_dagster.errors import UserError
from clv_dagster.ingest.parsing.dates import (
    FIRST_YEAR,
    LAST_YEAR,
    TIME_OF_DAY,
    parse_date_candidates,
    parse_dates,
)
from clv_dagster.ingest.parsing.intervals import find_months, parse_interval_code
from clv_dagster.ingest.parsing.numbers import (
    NumberPattern,
    build_number_sql,
    build_pattern_sql,
    select_separators,
)
from clv_dagster.ingest.readers.raw_table import RawTable
from clv_dagster.ingest.shapes import AMOUNT_COLUMNS, MONEY_COLUMNS, OPTIONAL_DATE_COLUMNS
from clv_dagster.warehouse.connection import Warehouse
from clv_dagster.warehouse.sql_models import quote_literal

MAX_AMOUNT = 10**13
MAX_MEASURE = 10**24
MAX_PATTERNS = 20_000
MAX_DISTINCT = 100_000
SAMPLE_ROWS = 5_000
SAMPLE_VALUES = 60
NULLS = ("", "null", "NULL", "\\N", "None")
MISSING = (*NULLS, "NaN", "nan", "NaT", "NA", "N/A", "n/a", "#N/A", "-")
NO_DATE = r"(?i)0(\.0+)?|0000-00-00.*|-?inf(inity)?|never|open|ongoing|present|current|active|evergreen"
_TEXT_TYPES = ("VARCHAR", "ENUM")
_FRACTION_TYPES = ("FLOAT", "DOUBLE", "DECIMAL")
_NUMERIC_TYPES = (*_FRACTION_TYPES, "BOOLEAN", "TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT")


def quote_list(values: Iterable[object]) -> str:
    """`values` as the right side of a SQL `in`."""
    return f"({', '.join(map(quote_literal, values)) or 'null'})"


class ColumnParser:
    """Builds SQL for the typed value of each column of the view `cells`, after validating every row.

    Columns are addressed by their index in the header. The SQL is valid in a query on `relation`.
    """

    def __init__(self, warehouse: Warehouse, raw_table: RawTable) -> None:
        self.warehouse, self.header, self._delimiter = warehouse, raw_table.header, raw_table.delimiter
        self.data_rows = "cells"
        self.formats: dict[str, str] = {}
        self.notes: list[tuple[str, str]] = []  # code and text
        self._types = warehouse.get_columns("cells")
        self._separators_seen: set[str] = set()
        self._patterns: dict[tuple[object, ...], list[NumberPattern]] = {}
        self._samples: dict[int, list[str]] = {}
        self._joins: list[str] = []

    @property
    def relation(self) -> str:
        return self.data_rows + "".join(self._joins)

    def fetch_row(self, aggregates: str, where: str = "true") -> tuple[Any, ...]:
        return self.warehouse.fetch_rows(f"select {aggregates} from {self.relation} where {where}")[0]

    def has_rows(self, condition: str) -> bool:
        return bool(self.warehouse.fetch_rows(f"select 1 from {self.relation} where {condition} limit 1"))

    def is_text(self, index: int) -> bool:
        return self._types[f"c{index}"].startswith(_TEXT_TYPES)

    def is_date(self, index: int) -> bool:
        return self._types[f"c{index}"].startswith(("DATE", "TIMESTAMP"))

    def is_number(self, index: int) -> bool:
        return self._types[f"c{index}"].removeprefix("U").startswith(_NUMERIC_TYPES)

    def get_text(self, index: int, nulls: tuple[str, ...] = ("",)) -> str:
        text = f"c{index}::varchar"
        if self._types[f"c{index}"].startswith(_FRACTION_TYPES):
            # Integer ids become floats wherever one is missing.
            return rf"nullif(regexp_replace({text}, '\.0+$', ''), 'nan')"
        if nulls == ("",):
            return f"nullif(trim({text}), '')"
        return f"case when not {_match_texts(f'trim({text})', nulls)} then trim({text}) end"

    def group_cells(self, index: int, where: str = "true") -> str:
        """A relation of the column's distinct cells and their `row_count`, so that each is examined once."""
        rows = self.data_rows if where == "true" else f"{self.relation} where {where}"
        # The offset stops DuckDB from pushing an outer filter down to every row.
        return f"(select c{index}, count(*) as row_count from {rows} group by c{index} offset 0)"

    def sample_values(self, index: int) -> list[str]:
        """Distinct values among the column's first non-missing ones."""
        if index not in self._samples:
            rows = self.warehouse.fetch_rows(
                f"""select value from (
                    select {self.get_text(index, MISSING)} as value from {self.data_rows}
                    where value is not null limit {SAMPLE_ROWS}
                ) group by value order by count(*) desc, value limit {SAMPLE_VALUES}"""
            )
            self._samples[index] = [value for (value,) in rows]
        return self._samples[index]

    def holds_dates(self, index: int) -> bool:
        """Whether most sampled values are dates or Unix times."""
        values = [value for value in self.sample_values(index) if not re.fullmatch(NO_DATE, value)]
        return _is_majority(values, lambda v: re.fullmatch(r"1\d{9}(\d{3})?", v) or parse_date_candidates(v))

    def holds_numbers(self, index: int) -> bool:
        return _is_majority(self.sample_values(index), lambda v: NumberPattern(v, 1).decimal_separators)

    def reject_rows(self, index: int, condition: str, problem: str) -> None:
        """Raise `UserError` if any row meets `condition`."""
        if self.has_rows(condition):
            self._raise_error(index, condition, problem)

    def _raise_error(self, index: int, condition: str, problem: str) -> NoReturn:
        rows = self.warehouse.fetch_rows(
            f"select input_row, left(c{index}::varchar, 60) from {self.relation} "
            f"where {condition} order by 1 limit 4"
        )
        examples = ", ".join(f"row {row} has {value!r}" for row, value in rows[:3])
        ellipsis = ", and there are more" if rows[3:] else ""
        raise UserError(f"in column {self.header[index]!r}, {examples}{ellipsis}. {problem}")

    def parse_dates(self, indexes: dict[str, int], *, are_optional: bool = False) -> dict[str, str]:
        """Date columns by canonical name, parsed together: any one may show the order of day and month."""
        optional = set(indexes if are_optional else OPTIONAL_DATE_COLUMNS)
        keys = {
            name: self._get_date_text(i, name in optional)
            for name, i in indexes.items()
            if not self.is_date(i)
        }
        texts, join_keys = {}, {}
        for name, key in keys.items():
            texts[name], join_keys[name] = self._list_distinct(key, indexes[name])
        try:
            dates, order = parse_dates(set().union(*texts.values()), self.warehouse.settings.date_order)
        except UserError as error:
            headers = " and ".join(repr(self.header[indexes[name]]) for name in keys)
            raise UserError(f"in column {headers}, {error}") from None
        self.formats.setdefault("date_format", order if any(texts.values()) else "stored as dates")
        values = {}
        for name, index in indexes.items():
            parsed = {text: dates[text] for text in texts.get(name, ()) if text in dates}
            value = (
                self._join_lookup(join_keys[name], parsed, "date")
                if name in keys
                else self._cast_date(name, index)
            )
            if len(parsed) < len(texts.get(name, ())):
                problem = "That is not a date, or not written like the others. Write it as YYYY-MM-DD."
                self.reject_rows(index, f"{keys[name]} is not null and {value} is null", problem)
            out_of_range = f"({value} < '{FIRST_YEAR}-01-01' or {value} > '{LAST_YEAR}-12-31')"
            if name in optional:
                value = f"if({out_of_range}, null, {value})"
            elif name not in keys or any(not FIRST_YEAR <= day.year <= LAST_YEAR for day in parsed.values()):
                problem = f"Dates must lie in {FIRST_YEAR} to {LAST_YEAR}. Correct or remove the row."
                self.reject_rows(index, out_of_range, problem)
            values[name] = value
        return values

    def _cast_date(self, name: str, index: int) -> str:
        if name == "month" and "ZONE" in self._types[f"c{index}"]:
            # Midnight on the 1st, east of Greenwich, is still the previous month in UTC.
            return f"(c{index} + to_hours(if(second(c{index}) = 0, 14, 0)))::date"
        return f"c{index}::date"

    def _get_date_text(self, index: int, is_optional: bool) -> str:
        """The text without its time of day, so that few are distinct. 10 or 13 digits are Unix time."""
        text = f"trim(c{index}::varchar)" if self.is_text(index) else self.get_text(index)
        no_date = f"when regexp_full_match({text}, '{NO_DATE}') then null" * is_optional
        return f"""case when {_match_texts(text, (*MISSING, "0000-00-00"))} then null {no_date}
            when contains(c{index}::varchar, ':') then regexp_replace({text}, '{TIME_OF_DAY}', '')
            when strlen(c{index}::varchar) > 9 and regexp_full_match({text}, '\\d{{10}}(\\d{{3}})?')
                then to_timestamp(left({text}, 10)::bigint)::date::varchar
            else {text} end"""

    def parse_interval(self, index: int, default_months: float | None = None) -> str:
        """A billing interval or contract term in months. `default_months` is for text that names none."""
        key = self.get_text(index, MISSING)
        texts, join_key = self._list_distinct(key, index)
        parse_text = parse_interval_code if default_months is None else find_months
        months = {text: parse_text(text) for text in texts}
        value = self._join_lookup(
            join_key, {text: n for text, n in months.items() if n is not None}, "double"
        )
        if default_months is not None:
            return f"coalesce({value}, {default_months})"
        problem = "Write a number of months, or a word such as month, quarter or year."
        if None in months.values():
            self.reject_rows(index, f"{key} is not null and {value} is null", problem)
        return value

    def _list_distinct(self, key: str, index: int) -> tuple[list[str], str]:
        """The values of the SQL `key`, and SQL to join on, which is the cell if they are the same."""
        rows = self.warehouse.fetch_rows(
            f"select {key} as text, bool_and(text = c{index}::varchar) "
            f"from {self.group_cells(index)} group by text limit {MAX_DISTINCT}"
        )
        is_verbatim = {text: is_equal for text, is_equal in rows if text is not None}
        return list(is_verbatim), f"c{index}::varchar" if all(is_verbatim.values()) else key

    def _join_lookup(self, key: str, values: Mapping[str, date | float], sql_type: str) -> str:
        pairs = quote_literal(json.dumps([[text, str(value)] for text, value in values.items()]))
        return self.join_relation(
            f"select pair[1], pair[2]::{sql_type} from unnest({pairs}::json::varchar[][]) as pairs(pair)", key
        )

    def join_relation(self, query: str, key: str) -> str:
        """SQL for the second column of `query`, from the one row whose first column equals the SQL `key`."""
        alias = f"lookup_{len(self._joins)}"
        self._joins.append(f" left join ({query}) as {alias}(text, parsed) on {alias}.text = {key}")
        return f"{alias}.parsed"

    def list_patterns(
        self, index: int, nulls: tuple[str, ...] = MISSING, where: str = "true"
    ) -> list[NumberPattern]:
        """The column's commonest patterns. A decimal separator that they show applies to all columns."""
        key = index, nulls, where
        if key not in self._patterns:
            rows = self.warehouse.fetch_rows(
                f"""select min(value), sum(row_count) from (
                    select {self.get_text(index, nulls)} as value, row_count
                    from {self.group_cells(index, where)}
                )
                where value is not null
                group by {build_pattern_sql("value")} order by 2 desc, 1 limit {MAX_PATTERNS}"""
            )
            patterns = self._patterns[key] = [NumberPattern(*row) for row in rows]
            separators = select_separators(patterns)
            if len(separators) == 1 and all(pattern.decimal_separators for pattern in patterns):
                self._separators_seen |= separators
        return self._patterns[key]

    def parse_numbers(self, names: dict[int, str]) -> dict[int, str]:
        """Numeric columns, each given with its canonical name, or '' for a measure that may be missing."""
        nulls = {
            i: NULLS if name in (*AMOUNT_COLUMNS, "spend", "rate") else MISSING for i, name in names.items()
        }
        patterns = {
            index: self.list_patterns(index, nulls[index]) for index in names if not self.is_number(index)
        }
        values, limits = {}, {}
        for index, name in names.items():
            if index in patterns:
                value = self._parse_number_text(index, name, nulls[index])
            else:
                value = f"c{index}::double" if nulls[index] == NULLS else f"nullif(c{index}::double, 'nan')"
            examples = [pattern.example for pattern in patterns.get(index, ())]
            if index not in patterns or any(len(text) > 12 or "e" in text.lower() for text in examples):
                limits[index] = MAX_AMOUNT if name else MAX_MEASURE
            values[index] = value
        self._reject_large_numbers(values, limits)
        return values

    def _reject_large_numbers(self, values: dict[int, str], limits: dict[int, int]) -> None:
        maxima = self.fetch_row(", ".join(f"max(abs({values[index]}))" for index in limits)) if limits else ()
        for (index, limit), maximum in zip(limits.items(), maxima, strict=True):
            if not (maximum or 0) < limit:
                problem = f"Numbers must be finite and below {limit:.0e}. Correct it or leave it empty."
                self._raise_error(index, f"not abs({values[index]}) < {limit:e}", problem)

    def _parse_number_text(self, index: int, name: str, nulls: tuple[str, ...]) -> str:
        text, patterns = self.get_text(index, nulls), self.list_patterns(index, nulls)
        separator = self.select_separator(index, patterns, name)
        if invalid := [
            pattern.example for pattern in patterns if separator not in pattern.decimal_separators
        ]:
            listed = ", ".join(build_pattern_sql(quote_literal(example)) for example in invalid[:20])
            problem = "That is not a number, or not written like the others. Correct it or leave it empty."
            self._raise_error(index, f"{build_pattern_sql(text)} in ({listed})", problem)
        return build_number_sql(f"c{index}::varchar", text, separator)

    def list_signs(self, indexes: Iterable[int]) -> set[str]:
        """The currency and per cent signs in these columns."""
        patterns = (p for index in indexes if self.is_text(index) for p in self.list_patterns(index, NULLS))
        return {pattern.sign for pattern in patterns if pattern.sign and pattern.decimal_separators}

    def select_separator(self, index: int, patterns: list[NumberPattern], name: str = "") -> str:
        """The column's decimal separator."""
        separators = select_separators(patterns)
        ambiguous = next((pattern for pattern in patterns if pattern.is_ambiguous), None)
        if len(separators) == 2 and ambiguous:
            written = "," if "," in ambiguous.example else "."
            is_point_likely = self._delimiter != ";" and (written == "," or name not in MONEY_COLUMNS)
            if setting := self.warehouse.settings.decimal_mark:
                separators = {setting}
            elif len(self._separators_seen) == 1:
                separators = self._separators_seen
            elif name == "rate":
                separators = {written}
            elif ambiguous.sign == "$" or is_point_likely:
                separators = {"."}
            else:
                example = build_pattern_sql(quote_literal(ambiguous.example))
                self._raise_error(
                    index,
                    f"{build_pattern_sql(self.get_text(index))} = {example}",
                    f"The {written!r} could mark decimals or thousands, and no other number settles it. "
                    'Set decimal_mark = "." or "," in clv.toml.',
                )
        if len(separators) == 1:
            self.formats["decimal_mark"] = min(separators)
        return max(separators)


def _match_texts(text: str, values: tuple[str, ...]) -> str:
    """SQL for `text in values`. DuckDB plans a long `in` list as a join, which is slower."""
    return f"list_contains(string_split({quote_literal('|'.join(values))}, '|'), {text})"


def _is_majority(values: list[str], predicate: Callable[[str], object]) -> bool:
    return 2 * sum(bool(predicate(value)) for value in values) > len(values)
