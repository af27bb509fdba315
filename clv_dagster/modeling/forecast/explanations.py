"""Explanations by feature ablation: the change in a forecast if a customer were average in one topic."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from clv_dagster.modeling import priors

Predictor = Callable[[pd.DataFrame], np.ndarray]  # features -> value / MRR

MAX_TOPICS = 8
MAX_REASONS = 3
NO_REASON = "Like the average customer: no one thing moves its value by 1%"
TOPIC_PATTERNS = {
    "Account size": r"^mrr$",
    "Payment pattern": r"volatility|peak|trough|paying_share",
    "MRR trend": r"growth|against|mrr_change",
    "Tenure": r"^tenure_months$",
    "Products": r"product|license_count",
}


class AblationExplainer(BaseEstimator):
    """Effects against the average customer, for the topics with the largest ones.

    `reference_values_` holds each feature's median or mode. `mean_ratios_` holds, by topic, the mean
    prediction over its mean at the reference values. It centers the effects, so that they take both signs.
    """

    def fit(self, predict: Predictor, features: pd.DataFrame) -> Self:
        references: dict[str, dict[str, Any]] = defaultdict(dict)
        for name in map(str, features):
            if topic := _get_topic(name):
                references[topic][name] = _compute_reference_value(features[name])
        prediction, ablated = predict(features), _predict_ablated(predict, features, references)
        mean_ratios = prediction.mean() / ablated.mean().clip(1e-9)
        importances = _compute_effects(prediction, ablated * mean_ratios).abs().mean()
        topics = [str(topic) for topic in importances.nlargest(MAX_TOPICS).index]
        self.reference_values_ = {topic: references[topic] for topic in topics}
        self.mean_ratios_ = mean_ratios[topics].to_numpy()
        return self

    def explain_predictions(self, predict: Predictor, features: pd.DataFrame) -> list[str]:
        """For each row, its largest effects as text."""
        ablated = _predict_ablated(predict, features, self.reference_values_)
        effects = _compute_effects(predict(features), ablated * self.mean_ratios_)
        ranks = (-effects.abs()).rank(axis=1, method="first").to_numpy(int) - 1
        phrases = np.full((len(features), MAX_REASONS), "", object)
        for column, (topic, effect) in enumerate(effects.items()):
            rows = np.flatnonzero(
                (ranks[:, column] < MAX_REASONS) & (effect.abs() > priors.MIN_EXPLAINED_EFFECT)
            )
            descriptions = _describe_topic(str(topic), features.iloc[rows])
            phrases[rows, ranks[rows, column]] = [
                f"{description} {'raises' if change > 0 else 'lowers'} value by {abs(change):.0%}"
                for description, change in zip(descriptions, effect.to_numpy()[rows].tolist(), strict=True)
            ]
        return ["; ".join(filter(None, row)) or NO_REASON for row in phrases.tolist()]


def _predict_ablated(
    predict: Predictor, features: pd.DataFrame, references: dict[str, dict[str, Any]]
) -> pd.DataFrame:
    """A column per topic: the prediction with that topic's features at their reference values."""
    return pd.DataFrame({topic: predict(features.assign(**values)) for topic, values in references.items()})


def _compute_effects(prediction: np.ndarray, average_predictions: pd.DataFrame) -> pd.DataFrame:
    return average_predictions.clip(1e-9).rdiv(prediction.clip(1e-9), axis=0) - 1


def _get_topic(feature: str) -> str | None:
    if feature.startswith("usage:"):
        return feature.rpartition(":")[0]
    if ":" in feature:
        return feature
    return next((topic for topic, pattern in TOPIC_PATTERNS.items() if re.search(pattern, feature)), None)


def _compute_reference_value(values: pd.Series) -> float | str:
    if values.isna().mean() > 0.5:
        return np.nan
    return float(values.median()) if pd.api.types.is_numeric_dtype(values) else min(map(str, values.mode()))


def _describe_topic(topic: str, features: pd.DataFrame) -> list[str]:
    """The topic's label with each row's feature values."""

    def format_values(template: str, values: pd.Series) -> list[str]:
        return [
            template.format(value) if is_present else ""
            for value, is_present in zip(values.tolist(), values.notna().tolist(), strict=True)
        ]

    def to_growth_rate(name: str) -> pd.Series:
        change = features[name].where(features[name] < 1)
        return 2 * change / (1 - change)

    match topic:
        case "Account size":
            details = [format_values("MRR {:,.0f}", features["mrr"])]
        case "Payment pattern":
            details = [format_values("MRR varies by {:.0%}", features["mrr_volatility_last_12m"])]
        case "MRR trend":
            details = [
                format_values("{:+.0%} in a year", to_growth_rate("mrr_growth_last_12m")),
                format_values("{:+.0%} in 3 months", to_growth_rate("mrr_growth_last_3m")),
            ]
        case "Tenure":
            details = [format_values("month {:.0f}", features["tenure_months"])]
        case "Products":
            details = [format_values("{}", features["product_mix"])]
        case _ if topic.startswith("usage:"):
            details = [
                format_values("{:,.12g} a month", features[f"{topic}:level"].astype(float).round(1)),
                format_values("{:+.0%} on its yearly mean", to_growth_rate(f"{topic}:growth_last_12m")),
            ]
        case _:
            details = [
                format_values(
                    "{:,.7g}" if pd.api.types.is_numeric_dtype(features[topic]) else "{}", features[topic]
                )
            ]
    label = topic.split(":", 1)[-1].replace("_", " ")
    label = label[:1].upper() + label[1:]
    return [
        f"{label} ({', '.join(filter(None, parts)) or 'no record'})" for parts in zip(*details, strict=True)
    ]
