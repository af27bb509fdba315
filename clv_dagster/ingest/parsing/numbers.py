"""Numbers that are written as text. A column's values have few patterns, which determine its format."""

import re
from dataclasses import dataclass

_SIGN = r"(?:[A-Z]{0,2}[$€£¥₹₩₪₺₽₫฿]|[A-Z]{3}|kr|zł|Kč|%)"
_BLANK = r"\s*"


def _compile_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    groups = rf"[1-9][0-9]{{0,2}}(?:[{thousands}'’\s][0-9]{{2,3}})*[{thousands}'’\s][0-9]{{3}}"
    digits = rf"(?:(?:{groups}|[0-9]+)(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    signed = _BLANK.join(["[-−–+]?", f"{_SIGN}?", "[-−–]?", digits, f"{_SIGN}?", "-?"])
    bracketed = _BLANK.join([f"{_SIGN}?", r"\(", f"{_SIGN}?", digits, f"{_SIGN}?", r"\)", f"{_SIGN}?"])
    return re.compile(rf"{signed}|{bracketed}|[-+]?[0-9]+(?:[{decimal}][0-9]+)?[eE][-+]?[0-9]+")


_PATTERNS = {".": _compile_pattern(".", ","), ",": _compile_pattern(",", ".")}
_DASH = re.compile(_BLANK.join([f"{_SIGN}?", "[-–—]", f"{_SIGN}?"]))


@dataclass(frozen=True)
class NumberPattern:
    """Values that differ only in their digits."""

    example: str
    row_count: int

    @property
    def decimal_separators(self) -> set[str]:
        """The separators under which `example` is a number. Accountants write zero as a dash."""
        if len(self.example) > 60:
            return set()
        dash = _DASH.fullmatch(self.example)
        return {key for key, pattern in _PATTERNS.items() if dash or pattern.fullmatch(self.example)}

    @property
    def is_ambiguous(self) -> bool:
        return len(self.decimal_separators) == 2 and bool(re.search("[.,]", self.example))

    @property
    def sign(self) -> str | None:
        """The currency or per cent sign."""
        return match[0] if (match := re.search(_SIGN, self.example)) else None


def build_pattern_sql(text: str) -> str:
    """SQL for the pattern of the SQL expression `text`, with a fast path for the commonest two."""
    return (
        rf"case when regexp_full_match({text}, '-?\d{{1,12}}(\.\d\d?|\.\d{{4,}})?') "
        f"then contains({text}, '.')::varchar else regexp_replace({text}, '[1-9]', '9', 'g') end"
    )


def select_separators(patterns: list[NumberPattern]) -> set[str]:
    """The decimal separators under which the most rows are numbers."""
    row_counts = {
        separator: sum(pattern.row_count for pattern in patterns if separator in pattern.decimal_separators)
        for separator in _PATTERNS
    }
    return {separator for separator, count in row_counts.items() if count == max(row_counts.values())}


def build_number_sql(cell: str, text: str, separator: str) -> str:
    """SQL for the value of `cell`, whose patterns are all valid under `separator`.

    `text` is SQL for `cell` trimmed, and null if it is missing. A plain number does not need it.
    """
    if separator == ",":
        cell = text = f"replace(replace({text}, '.', ''), ',', '.')"
    digits = f"try_cast('0' || regexp_replace({text}, '[^0-9.]', '', 'g') as double)"
    return (
        f"coalesce(nullif(try_cast({cell} as double), 'nan'), try_cast({text} as double), "
        f"if(regexp_matches({text}, '[-−–(]'), -1, 1) * {digits})"
    )
