"""Grouping new customers by product, channel, region and size, with attributes matched by name."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from clv_dagster.modeling.preprocessing import ATTRIBUTE_PREFIXES

Groups = dict[str, dict[str, np.ndarray]]  # row indices by attribute and category

ROLE_PATTERNS = {
    "product": r"^(land|landing|first)?product$",
    "channel": r"channel|^(lead|acquisition)?source$",
    "region": r"region|territory|^geo(graphy)?$",
    "size": r"size|employee|headcount",
}
MAX_CATEGORIES = 200
SIZE_BIN_COUNT = 4


def normalize_name(text: object) -> str:
    """Case-fold and strip separators, so that 'Paid Search' equals 'paid_search', and 12.0 equals '12'."""
    return re.sub(r"[\s_-]+|\.0$", "", str(text)).casefold()


def match_attribute(column: str, attributes: Iterable[str]) -> str | None:
    """The attribute of the same name, or else the first in the same role: 'Channel' to 'sales_channel'."""
    name = normalize_name(column)
    same_role = [pattern for pattern in ROLE_PATTERNS.values() if re.search(pattern, name)][:1]
    patterns = [f"^{re.escape(name)}$", *same_role]
    return next(
        (each for pattern in patterns for each in attributes if re.search(pattern, normalize_name(each))),
        None,
    )


def group_customers(features: pd.DataFrame, segment_columns: Iterable[str]) -> Groups:
    """Group by land product, channel, region, size and the attributes that match `segment_columns`."""
    attributes = {
        name.partition(":")[2]: features[name]
        for name in map(str, features)
        if name.startswith(ATTRIBUTE_PREFIXES) and features[name].notna().any()
    }
    attributes = {"product": None} | attributes | {"product": features["first_product"]}
    categorical = [name for name, values in attributes.items() if not pd.api.types.is_numeric_dtype(values)]
    matches = {
        role: match_attribute(role, attributes if role == "size" else categorical) for role in ROLE_PATTERNS
    }
    columns = {role: attributes[name] for role, name in matches.items() if name}
    if (size := matches["size"]) is None:
        columns["size"] = _bin_values(features["mrr"], "first MRR")
    elif size not in categorical:
        columns["size"] = _bin_values(attributes[size], size)
    for name in {match_attribute(column, attributes) for column in segment_columns} - {*matches.values()}:
        if name:
            columns[name] = attributes[name]
    return {
        name: _index_categories(columns[name])
        for name in (*ROLE_PATTERNS, *sorted({*columns} - {*ROLE_PATTERNS}))
        if name in columns
    }


def _bin_values(values: pd.Series, name: str) -> pd.Series:
    """Quantile bins with edges rounded to one significant digit."""
    edges = sorted(
        {float(f"{edge:.1g}") for edge in values.quantile(np.arange(1, SIZE_BIN_COUNT) / SIZE_BIN_COUNT)}
    )
    edge_labels = [f"{edge:,.10g}" for edge in edges]
    between = map("{} to under {}".format, edge_labels, edge_labels[1:])
    labels = [
        f"{name} {band}" for band in (f"under {edge_labels[0]}", *between, f"{edge_labels[-1]} or more")
    ]
    return pd.cut(values, [-np.inf, *edges, np.inf], right=False, labels=labels)


def _index_categories(values: pd.Series) -> dict[str, np.ndarray]:
    """Row indices by category: bins in order, other categories by name, and the rarest pooled."""
    is_ordered = isinstance(values.dtype, pd.CategoricalDtype) and values.cat.ordered
    names = values.astype("str").fillna("(blank)").to_numpy(object)
    counts = pd.Series(names).value_counts().sort_index().sort_values(ascending=False, kind="stable")
    names = np.where(pd.Series(names).isin(counts.index[:MAX_CATEGORIES]), names, "(other)")
    rows = pd.Series(names).groupby(names).indices
    order = [*values.cat.categories, "(blank)"] if is_ordered else sorted(map(str, rows))
    return {category: np.asarray(rows[category]) for category in order if category in rows}
