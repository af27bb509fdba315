"""Billing intervals and contract terms that are written as text."""

import re

from clv_dagster.ingest.parsing.names import has_word, normalize_words

MONTHS_PER_DAY = 12 / 365
_MONTHS_PER_UNIT = {
    "d|days?|daily": MONTHS_PER_DAY,
    "w|wks?|weeks?|weekly": 12 / 52,
    "biweekly|fortnight(ly)?": 24 / 52,
    "|m|mos?|mon|mthly|mths?|months?|monthly|monthtomonth|monatlich|mensuel|mensual": 1,
    "q|qtrs?|quarters?|quarterly|trimestriel|trimestral": 3,
    "(semi|half)(annual|year)(ly)?": 6,
    "y|yrs?|years?|yearly|annum|annual(ly)?|jährlich|annuel|anual": 12,
    "biennial(ly)?": 24,
    "triennial(ly)?": 36,
    "once|one(time|off)|perpetual|lifetime": 0,
}
_COUNTS = {"one": "1", "two": "2", "three": "3", "four": "4", "six": "6", "twelve": "12"}
_NAMED_INTERVAL = (
    r"(\d+|one|two|three|six) ?(months?|years?|yrs?)|(semi |half |bi )?(annual(ly)?|yearly|monthly|weekly)"
    r"|quarterly|biennial|lifetime|month|year"
)


def parse_months(text: str) -> float | None:
    """The months in an interval such as 'annual', '3 months', 'P1Y' or '12'. None if it is not one."""
    text = re.sub(r"\b(\w+)(?=[ _-](day|week|month|year))", lambda m: _COUNTS.get(m[1], m[1]), text.lower())
    compact = re.sub(r"^(per(?!petual)|every|p(?=\d))|[-_ /()]", "", text)
    for unit, months in _MONTHS_PER_UNIT.items():
        if compact and (match := re.fullmatch(rf"(\d+(?:[.,]\d+)?)?(?:{unit})", compact)):
            return float((match[1] or "1").replace(",", ".")) * months
    return None


def parse_interval_code(text: str) -> float | None:
    """As `find_months`, for a column that is known to hold intervals. Elsewhere, 'A' may be a plan."""
    return 12 if re.fullmatch(r"a|ann|p\.?a\.?", text.lower()) else find_months(text)


def find_months(text: str) -> float | None:
    """As `parse_months`, but also for the one interval named in a longer text, such as 'Pro (annual)'."""
    if (months := parse_months(text)) is not None or has_word(text, "twice|other|times"):
        return months
    matches = re.finditer(rf"\b(?:{_NAMED_INTERVAL})\b", normalize_words(text))
    candidates = {parse_months(match[0]) for match in matches}
    return candidates.pop() if len(candidates) == 1 else None
