"""Why a customer may leave: the churn model's effects, as facts that an account manager can act on."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

MAX_REASONS = 3
# The smallest odds ratios worth reporting: for behavior, and for attributes, which are rarely actionable.
MIN_BEHAVIOR_RATIO, MIN_ATTRIBUTE_RATIO = 1.15, 1.3
MIN_CHANGE = 0.05  # a smaller relative change is described as flat
ATTRIBUTE_PREFIXES = ("firmographics:", "license:")
TOPIC_PATTERNS = {
    "mrr_trend": r"growth|against|mrr_change|^mrr_(mean|peak|median).*",
    "payments": r"paying_share|trough|volatility",
    "products": r"product|license_count",
}
USAGE_COMPARISONS = {
    "growth_last_12m": "on its 12-month mean",
    "growth_last_3m": "on the quarter before",
    "growth_on_last_year": "on a year ago",
    "growth_last_1m": "on its 3-month mean",
}


def explain_risks(effects: pd.DataFrame, features: pd.DataFrame, medians: pd.Series) -> pd.Series:
    """Each customer's largest risk factors as text, behavior before attributes; null if it has none.

    Args:
        effects: By customer and feature, the effect on the log-odds of churn against the average customer.
        features: The same customers' features.
        medians: The median of each usage feature over all customers.
    """
    reasons = []
    for topic, topic_effects in effects.T.groupby(effects.columns.map(_get_topic)):
        is_attribute = str(topic).startswith(ATTRIBUTE_PREFIXES)
        odds_ratios = np.exp(topic_effects.sum())
        is_reported = odds_ratios >= (MIN_ATTRIBUTE_RATIO if is_attribute else MIN_BEHAVIOR_RATIO)
        if is_reported.any():
            facts = _describe_topic(str(topic), topic_effects.T[is_reported], features[is_reported], medians)
            columns = {
                "fact": list(facts),
                "odds_ratio": odds_ratios[is_reported],
                "is_attribute": is_attribute,
            }
            reasons.append(pd.DataFrame(columns).dropna())
    if not reasons:
        return pd.Series(None, features.index, "str")
    ranked = pd.concat(reasons).sort_values(
        ["is_attribute", "odds_ratio", "fact"], ascending=[True, False, True]
    )
    ranked = ranked.groupby(level=0).head(MAX_REASONS)
    phrases = ranked["fact"].astype("str") + ranked["odds_ratio"].map(
        " ({:.1f}x the odds of churn); ".format
    ).astype("str")
    return phrases.groupby(level=0).sum().str.removesuffix("; ").reindex(features.index)


def _get_topic(feature: str) -> str | None:
    if feature.startswith("usage:"):
        return feature.rpartition(":")[0]
    if feature.startswith(ATTRIBUTE_PREFIXES):
        return feature
    return next((topic for topic, pattern in TOPIC_PATTERNS.items() if re.search(pattern, feature)), None)


def _describe_topic(
    topic: str, effects: pd.DataFrame, features: pd.DataFrame, medians: pd.Series
) -> Iterator[str | None]:
    """A fact for each row, or None where the topic holds nothing to act on."""
    label = _format_label(topic)
    if topic.startswith("usage:"):
        usage = features[[name for name in map(str, features) if _get_topic(name) == topic]]
        rows = usage.rename(columns=lambda name: name.rpartition(":")[2]).to_dict("records")
        for row, feature in zip(rows, effects.idxmax(axis=1).map(str), strict=True):
            yield _describe_usage(label, row, feature, medians=medians)
    elif topic.startswith(ATTRIBUTE_PREFIXES):
        for value in features[topic].tolist():
            text = "blank" if pd.isna(value) else value if isinstance(value, str) else f"{value:,.7g}"
            yield f"{label} is {text}"
    else:
        describe, names = BILLING_DESCRIPTIONS[topic]
        yield from map(describe, *(features[name].tolist() for name in names))


def _format_label(topic: str) -> str:
    label = topic.partition(":")[2].replace("_", " ")
    return label[:1].upper() + label[1:]


def _describe_usage(label: str, usage: dict[Any, float], feature_name: str, *, medians: pd.Series) -> str:
    """The measure's trend or level, whichever `feature_name`, with the largest effect, describes."""
    feature = feature_name.rpartition(":")[2]
    if not usage["level"] > 0:
        return f"{label}: none in the last 3 months"
    level = f"{usage['level']:,.0f}" if usage["level"] >= 10 else f"{usage['level']:.2g}"
    if feature in USAGE_COMPARISONS and abs(change := _to_growth_rate(usage[feature])) >= MIN_CHANGE:
        return f"{label} {'up' if change > 0 else 'down'} {abs(change):.0%} {USAGE_COMPARISONS[feature]}"
    if feature in USAGE_COMPARISONS or np.isnan(usage[feature]):
        return f"{label} at {level} a month"
    first_measure = _format_label(medians.index[0].rpartition(":")[0]).lower()
    scope = {"per_mrr": " for its MRR", "per_first_measure": f" for its {first_measure}"}.get(feature, "")
    return f"{label} {'high' if usage[feature] > medians[feature_name] else 'low'}{scope}, at {level} a month"


def _describe_mrr_trend(*changes: float) -> str | None:
    falls = [(-_to_growth_rate(change), months) for change, months in zip(changes, (3, 6, 12), strict=True)]
    fall, months = max(falls, key=lambda pair: np.nan_to_num(pair[0]))
    return f"MRR down {fall:.0%} in {months} months" if fall >= MIN_CHANGE else None


def _describe_payments(paying_share: float) -> str | None:
    return f"No MRR in {1 - paying_share:.0%} of the last year's months" if paying_share < 1 else None


def _describe_products(product_count: float, products_dropped: float, product_mix: str) -> str:
    if products_dropped:
        return f"Dropped {products_dropped:.0f} of its products"
    return f"Holds {'only ' if product_count == 1 else ''}{product_mix}"


def _to_growth_rate(change: float) -> float:
    """From the features' (now - before) / (now + before). Growth from zero is NaN."""
    return 2 * change / (1 - change) if change < 1 else np.nan


BILLING_DESCRIPTIONS: dict[str, tuple[Any, list[str]]] = {
    "mrr_trend": (_describe_mrr_trend, [f"mrr_growth_last_{months}m" for months in (3, 6, 12)]),
    "payments": (_describe_payments, ["paying_share_last_12m"]),
    "products": (_describe_products, ["product_count", "products_dropped", "product_mix"]),
}
