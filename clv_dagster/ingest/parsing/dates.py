"""Dates that are written as text. A table has few distinct ones, so each is parsed once, in Python."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import date, timedelta

from clv_dagster.errors import UserError

FIRST_YEAR, LAST_YEAR = 1971, 2099
ORDERS = {"MDY": "month/day/year", "DMY": "day/month/year", "YMD": "year/month/day"}
TIME_OF_DAY = r"[T ,]+\d{1,2}:\d\d.*$"

_EXCEL_EPOCH = date(1899, 12, 30)
# English, German, French and Spanish.
_MONTH_NAMES = (
    "january januar janvier enero",
    "february februar février fevrier febrero",
    "march märz mrz mars marzo",
    "april avril abril",
    "may mai mayo",
    "june juni juin junio",
    "july juli juillet julio",
    "august août aout agosto",
    "september septembre septiembre",
    "october oktober octobre octubre",
    "november novembre noviembre",
    "december dezember décembre diciembre",
)


def parse_date_candidates(text: str) -> dict[str, date]:
    """The date that `text` is under each order of day, month and year that makes it valid."""
    if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
        with suppress(ValueError):
            return dict.fromkeys(ORDERS, date.fromisoformat(text))
    text = re.sub(TIME_OF_DAY, "", text.strip()).lower()
    if re.fullmatch(r"[2-7]\d{4}(\.\d+)?", text):
        return dict.fromkeys(ORDERS, _EXCEL_EPOCH + timedelta(int(text[:5])))
    if packed := re.fullmatch(r"((?:19|20|99)\d\d)m?(\d\d)(\d\d)?", text):
        text = "-".join(filter(None, packed.groups()))
    if not re.fullmatch(r"\w+([-/., ']+\w+){1,2}\.?|[a-z]+\d+|\d+[a-z]+\d+", text):
        return {}
    parts = re.findall(r"\d+|[^\W\d]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text))
    candidates = {}
    for order in ORDERS:
        with suppress(ValueError, OverflowError):
            candidates[order] = _build_date(parts, order)
    return candidates


def _build_date(parts: list[str], order: str) -> date:
    numbers = [part for part in parts if part.isdigit()]
    if words := [part for part in parts if not part.isdigit()]:
        (word,) = words
        (month,) = {
            number
            for number, names in enumerate(_MONTH_NAMES, 1)
            if len(word) > 2 and any(name.startswith(word) for name in names.split())
        }
        day, year = ["1", *numbers] if len(numbers) == 1 else sorted(numbers, key=lambda n: len(n) == 4)
    elif len(numbers) == 2 and max(map(len, numbers)) == 4:
        day, month, year = "1", int(min(numbers, key=len)), max(numbers, key=len)
    else:
        named = dict(zip("YMD" if len(numbers[0]) == 4 else order, numbers, strict=True))
        day, month, year = named["D"], int(named["M"]), named["Y"]
    if len(year) not in (2, 4):
        raise ValueError(year)
    return date(int(year) + (0 if len(year) == 4 else 2000 if int(year) < 70 else 1900), month, int(day))


def parse_dates(texts: Collection[str], date_order: str | None) -> tuple[dict[str, date], str]:
    """The dates under the one order that makes most of `texts` valid, and a description of that order.

    Raises `UserError` if two orders are equally valid and the setting `date_order` does not choose one.
    """
    candidates = {text: parse_date_candidates(text) for text in texts}
    options = {
        order: {text: dates[order] for text, dates in candidates.items() if order in dates}
        for order in ORDERS
    }
    valid_count = max(map(len, options.values()))
    options = {order: dates for order, dates in options.items() if len(dates) == valid_count}
    if len(options) == len(ORDERS) and _are_equal(options):
        return options["YMD"], "year-month-day" if all(t[:4].isdigit() for t in texts) else "as written"
    if date_order in options:
        return options[date_order], ORDERS[date_order]
    # With day and month swapped, month starts are the first twelve days of January, which is implausible.
    starts = {order: dates for order, dates in options.items() if all(d.day == 1 for d in dates.values())}
    # A leading two-digit year is too rare to make the other orders ambiguous.
    options = starts or {order: dates for order, dates in options.items() if order != "YMD"} or options
    (order, dates), *others = options.items()
    if not _are_equal(options):
        other = next(other for _, other in others if other != dates)
        text = min(text for text in dates if dates[text] != other.get(text))
        raise UserError(
            f"{text!r} could be {' or '.join(ORDERS[order] for order in options)}, and no other date settles "
            'it. Set date_order = "MDY" or "DMY" in clv.toml, or write dates as YYYY-MM-DD.'
        )
    return dates, ORDERS[order]


def _are_equal(options: dict[str, dict[str, date]]) -> bool:
    first, *others = options.values()
    return all(other == first for other in others)
