"""Daily marketing spend, and the purchases that a known response curve generates from it.

A channel's expected purchases in a day are `slope * ln(spend / threshold)`. The trend in spend is the
only cause of the trend in purchases.
"""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from clv_dagster.sample.market import CHANNELS, LAST_MONTH

PEAK_LOG_SPEND = 2.4  # ln(spend / threshold) where its trend is highest
DAYS_IN_MONTH = 365.25 / 12


def compute_response_curves(daily_purchases: float) -> pd.DataFrame:
    """Each channel's curve, for a company that acquires `daily_purchases` customers a day at its peak."""
    purchases = daily_purchases * CHANNELS["share"]
    return pd.DataFrame(
        {
            "channel": CHANNELS["name"],
            "slope": purchases / PEAK_LOG_SPEND,
            "threshold": purchases * CHANNELS["cac"] / np.exp(PEAK_LOG_SPEND),
        }
    )


def compute_trend(months: np.ndarray, growth: float) -> np.ndarray:
    """Expected purchases at `months` relative to their peak, given monthly log `growth`."""
    return np.asarray(np.exp(growth * months - (growth * months).max()))


def simulate_campaigns(
    daily_purchases: float, months: int, *, growth: float, rng: np.random.Generator
) -> pd.DataFrame:
    """Spend, signups and purchases by day and channel over the last `months`."""
    days = np.arange(LAST_MONTH + 1 - months, LAST_MONTH + 1, dtype="datetime64[D]")
    shape = (len(days), len(CHANNELS))
    curves = compute_response_curves(daily_purchases)

    def draw_ar1_noise(standard_deviation: float, autocorrelation: float) -> np.ndarray:
        shocks = standard_deviation * np.sqrt(1 - autocorrelation**2) * rng.standard_normal(shape)
        return lfilter([1], [1, -autocorrelation], shocks, axis=0)

    weekend = (~np.is_busday(days) - 2 / 7)[:, None]
    trend = PEAK_LOG_SPEND * compute_trend((days - days[-1]).astype(int) / DAYS_IN_MONTH, growth)
    noise = -0.3 * weekend + draw_ar1_noise(0.25, 0.9) + draw_ar1_noise(0.25, 0)
    # Noise shrinks near the threshold, where clipping it would bias purchases upward.
    log_spend = (trend[:, None] + noise * np.minimum(trend / 0.6, 1)[:, None]).clip(0)
    is_running = rng.random(shape) > 0.01
    demand = np.exp(draw_ar1_noise(0.08, 0.8)) * (1 - 0.2 * weekend)
    expected = is_running * demand * curves["slope"].to_numpy() * log_spend
    # Fixing the total keeps a small company near the requested size.
    purchases = rng.multinomial(round(expected.sum()), expected.ravel() / expected.sum())
    unconverted_signups = rng.poisson(expected * (1 / CHANNELS["purchase_rate"].to_numpy() - 1)).ravel()
    return pd.DataFrame(
        {
            "date": np.repeat(days, len(CHANNELS)),
            "channel": np.tile(CHANNELS["name"], len(days)),
            "spend": (is_running * curves["threshold"].to_numpy() * np.exp(log_spend)).round(2).ravel(),
            "signups": purchases + unconverted_signups,
            "purchases": purchases,
        }
    )
