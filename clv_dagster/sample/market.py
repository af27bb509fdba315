"""The products, acquisition channels and customer categories that every simulated company shares.

A month is an integer offset from the last month of history, which is month 0. A `health` column is an
additive effect on an account's mean health.
"""

import numpy as np
import pandas as pd

LAST_MONTH = np.datetime64("2025-12")

# `seat_share` is the share of an account's seats that use the product, `initial_share` the product's share of
# first purchases, and `size_effect` the slope of its log add-on rate on the account's log size.
PRODUCTS = pd.DataFrame(
    [
        ("Projects", 30.0, 1.0, 0.55, 0.0, 0.0),
        ("Helpdesk", 55.0, 0.4, 0.25, 0.15, 0.1),
        ("Analytics", 70.0, 0.3, 0.12, 0.3, 0.45),
        ("Automation", 20.0, 0.7, 0.08, -0.3, -0.2),
    ],
    columns=["name", "price", "seat_share", "initial_share", "health", "size_effect"],
)
# `size` shifts the log of employees; `cac` is spend per new customer at peak spend.
CHANNELS = pd.DataFrame(
    [
        ("Paid search", 0.40, -0.1, 0.0, 0.04, 4_500.0),
        ("Paid social", 0.25, -0.7, -0.35, 0.02, 12_000.0),
        ("Partners", 0.20, 0.4, 0.3, 0.06, 11_000.0),
        ("Events", 0.15, 0.8, 0.1, 0.05, 22_000.0),
    ],
    columns=["name", "share", "size", "health", "purchase_rate", "cac"],
)
REGIONS = pd.DataFrame(
    [("Americas", 0.5, 1.0, 0.0), ("EMEA", 0.33, 0.9, 0.15), ("APAC", 0.17, 0.75, -0.2)],
    columns=["name", "share", "price", "health"],
)
INDUSTRIES = pd.DataFrame(
    [
        ("Software", 0.28, 0.1),
        ("Services", 0.22, 0.0),
        ("Retail", 0.16, -0.3),
        ("Finance", 0.13, 0.2),
        ("Manufacturing", 0.12, 0.0),
        ("Healthcare", 0.09, 0.1),
    ],
    columns=["name", "share", "health"],
)
EDITIONS = pd.DataFrame(
    [("Standard", 1.0), ("Business", 1.3), ("Enterprise", 1.7)], columns=["name", "price"]
)

# Additive effects on the log add-on rate, of shape (industries, products).
INDUSTRY_AFFINITY = np.array(
    [
        [0.3, -0.3, 0.0, 0.9],
        [0.9, 0.0, -0.6, -0.4],
        [-0.6, 1.0, -0.2, -0.6],
        [-0.3, -0.5, 1.0, 0.0],
        [0.3, -0.7, -0.3, 0.6],
        [-0.3, 0.7, 0.0, -0.9],
    ]
)
SALES_SEGMENTS = pd.DataFrame(
    [("SMB", 0), ("Mid-market", 100), ("Enterprise", 1000)], columns=["name", "min_employees"]
)


def get_month_of_year(month: int) -> int:
    """0 for January to 11 for December."""
    return int((LAST_MONTH + month).astype(int)) % 12


def compute_price_index(month: np.ndarray, annual_increase: float) -> np.ndarray:
    """List prices relative to those of month 0. They increase every January."""
    years = (LAST_MONTH + month).astype("datetime64[Y]") - LAST_MONTH.astype("datetime64[Y]")
    return (1.0 + annual_increase) ** years.astype(int)
