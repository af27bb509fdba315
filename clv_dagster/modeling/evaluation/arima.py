"""The SaaS paper's comparator: auto-ARIMA for each customer. Needs the `compare` extra."""

import numpy as np

MIN_HISTORY_MONTHS = 6


def forecast_arima(history: np.ndarray, month_count: int) -> np.ndarray:
    """The next `month_count` values, floored at 0; constant if `history` is short or has no fit."""
    from pmdarima import auto_arima

    naive = np.full(month_count, history[-1])
    if len(history) < MIN_HISTORY_MONTHS or np.ptp(history) == 0:
        return naive
    scale = history.mean()  # the optimizer's tolerances assume values near 1
    try:
        path = auto_arima(history / scale, seasonal=False, error_action="ignore").predict(month_count)
    except ValueError:
        return naive
    return np.maximum(scale * path, 0) if np.isfinite(path).all() else naive
