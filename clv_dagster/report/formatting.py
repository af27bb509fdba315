"""Display formats for numbers, dates and codes. A missing or infinite number is shown as a dash."""

import math
from collections.abc import Callable
from functools import wraps
from typing import Any

import pandas as pd

MISSING = "–"
LABELS = {
    "model": "The model",
    "flat_mrr": "Flat MRR",
    "trailing_year": "Trailing 12-month average",
    "retention_curve": "Retention curve",
    "arpu_over_churn": "ARPU over churn",
    "contract_sheet": "Signed contracts",
    "ols": "Least squares (OLS)",
    "naive": "Random ranking",
    "paper_recipe": "Reference LightGBM",
    "auto_arima": "Auto-ARIMA",
    "notice": "Notice given",
    "contract": "Contract change",
    "month_to_month": "Month to month",
    "in_term": "In term",
    "renewed": "Renewed",
    "notice_given": "Notice given",
    "high_value_low_risk": "High value, low uncertainty",
    "high_value_high_risk": "High value, high uncertainty",
    "low_value_low_risk": "Low value, low uncertainty",
    "low_value_high_risk": "Low value, high uncertainty",
}
SPELLINGS = {"mrr": "MRR", "arr": "ARR", "lightgbm": "LightGBM", "xgboost": "XGBoost", "lasso": "LASSO"}
MAGNITUDES = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))


def format_label(code: str) -> str:
    """The display label of a snake_case code or column name."""
    text = " ".join(SPELLINGS.get(word, word) for word in code.replace("_", " ").split())
    return LABELS.get(code, text[:1].upper() + text[1:])


def truncate_text(text: object, max_length: int) -> str:
    """`text` on one line, cut to `max_length`, with no control character (XML forbids them)."""
    line = str(text)[: max_length + 1]
    if not line.isprintable():
        line = "".join(character if character.isprintable() else " " for character in line)
    return line if len(line) <= max_length else line[: max_length - 1] + "…"


def format_count(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def _add_sign(format_magnitude: Callable[..., str]) -> Callable[..., str]:
    """Extend a format of magnitudes to negative and missing values. `signed` also marks positive ones."""

    @wraps(format_magnitude)
    def format_value(value: Any, *options: Any, signed: bool = False) -> str:
        if pd.isna(value) or math.isinf(value):
            return MISSING
        text = format_magnitude(abs(float(value)), *options)
        rounds_to_zero = not any(digit in text for digit in "123456789")
        return text if rounds_to_zero else ("−" if value < 0 else "+" * signed) + text

    return format_value


@_add_sign
def format_number(value: float, decimals: int = 0) -> str:
    return f"{value:,.{decimals}f}"


@_add_sign
def format_compact(value: float) -> str:
    """Three significant digits, such as 12.4M or 29.0M."""
    value = float(f"{value:.3g}")
    for magnitude, suffix in MAGNITUDES:
        if value >= magnitude:
            return f"{value / magnitude:#.3g}".rstrip(".") + suffix
    return f"{round(value, 2):g}"


@_add_sign
def format_percent(value: float, decimals: int = 0) -> str:
    return f"{value:,.{decimals}%}"


def format_error(relative_error: float) -> str:
    """A forecast's relative error with its direction, such as "4.4% too high"."""
    magnitude = format_percent(abs(relative_error), 1)
    if not math.isfinite(relative_error) or round(relative_error, 3) == 0:
        return magnitude
    return f"{magnitude} too {'high' if relative_error > 0 else 'low'}"


def format_month(month: Any) -> str:
    return MISSING if pd.isna(month) else f"{month:%b %Y}"
