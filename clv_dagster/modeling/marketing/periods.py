"""The period that each marketing row covers, and new customers from billing in place of purchases."""

import numpy as np
import pandas as pd

from clv_dagster.modeling.marketing.acquisition_groups import normalize_name

MEASURES = ["spend", "signups", "purchases"]
LONG_PERIOD_MONTHS = (3, 6, 12)
MAX_MISSING_DAYS = 7  # daily rows cover their first and last month if at most this many days are missing


def list_segment_columns(marketing: pd.DataFrame) -> list[str]:
    return [str(column) for column in marketing if column not in ("date", *MEASURES)]


def is_monthly(marketing: pd.DataFrame) -> bool:
    """Whether rows from `normalize_periods` stand for whole months."""
    return bool(marketing["date"].dt.is_month_start.all())


def normalize_periods(marketing: pd.DataFrame) -> pd.DataFrame:
    """Date monthly rows on the first of their month, and spread longer periods evenly over their months.

    Rows are monthly if no segment has two dates in a month, and either every date is a month's first or last
    day or the typical segment has several months. Daily rows are returned as they are.
    """
    dates, segments = marketing["date"], marketing[list_segment_columns(marketing)].assign(spend=0)
    months = dates.dt.to_period("M")
    segment_count, month_count, day_count = (
        len(segments.assign(date=values).drop_duplicates()) for values in (0, months, dates)
    )
    is_on_boundary = (dates.dt.is_month_start | dates.dt.is_month_end).all()
    if marketing.empty or day_count > month_count or not (is_on_boundary or month_count >= 2 * segment_count):
        return marketing
    gaps = np.unique(np.diff(np.unique(months.astype("int64"))))
    length = gaps[0] if len(gaps) == 1 and gaps[0] in LONG_PERIOD_MONTHS and is_on_boundary else 1
    first_months = months - (length - 1) * dates.dt.is_month_end
    shares = marketing.assign(**marketing[MEASURES] / length)
    parts = [shares.assign(date=(first_months + offset).dt.to_timestamp()) for offset in range(length)]
    return pd.concat(parts, ignore_index=True)


def count_purchases(
    marketing: pd.DataFrame, new_customers: pd.DataFrame, *, first_month: pd.Timestamp
) -> pd.DataFrame:
    """`marketing` by segment and whole month from `first_month`, with `purchases` counted from billing.

    `new_customers` has the columns date (a month), purchases, and some of the segment columns. Those
    that it lacks, or shares no value of, are summed over, since their customers cannot be told apart.
    """
    marketing, new_customers = marketing.copy(), new_customers.copy()
    columns = []
    for column in list_segment_columns(new_customers):
        spellings = {normalize_name(value): value for value in marketing[column].fillna("(blank)")}
        for frame in (marketing, new_customers):
            frame[column] = frame[column].fillna("(blank)").map(normalize_name).map(spellings).astype("str")
        if (new_customers[column].dropna() != "(blank)").any():
            columns.append(column)
    keys = [*columns, "date"]
    months = pd.DataFrame({"date": _list_whole_months(marketing)}).query("date >= @first_month")
    grid = marketing[columns].drop_duplicates().merge(months, how="cross") if columns else months
    marketing["date"] = marketing["date"].dt.to_period("M").dt.to_timestamp()
    totals = pd.concat([marketing[[*keys, "spend", "signups"]], new_customers[[*keys, "purchases"]]])
    counted = grid.merge(totals.groupby(keys, as_index=False).sum(), how="left").fillna(0)
    return counted if marketing["signups"].notna().any() else counted.assign(signups=np.nan)


def _list_whole_months(marketing: pd.DataFrame) -> pd.DatetimeIndex:
    if marketing.empty:
        return pd.DatetimeIndex([])
    first_day, last_day = marketing["date"].min(), marketing["date"].max()
    if is_monthly(marketing):
        return pd.date_range(first_day, last_day, freq="MS")
    tolerance = pd.Timedelta(days=MAX_MISSING_DAYS)
    months = pd.date_range(first_day - tolerance, last_day, freq="MS")
    return months[months + pd.offsets.MonthEnd() <= last_day + tolerance]
