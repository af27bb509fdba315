"""Settings for decisions that are made from the forecast."""

import math
import re
from typing import Annotated, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, field_validator

BASE_SCENARIO = "base"
# A larger relative change is far more likely a percentage typed as a whole number.
MAX_CHANGE, MAX_PRICE_CHANGE = 4.0, 1.0
CONDITION = re.compile(r"(.+?)\s*(<=|>=|!=|==?|<|>)\s*([^<>=\s].*|(?<=\s)[<>].+)")
FORECAST_VALUES = {
    "value_segment": [f"{value}_value_{risk}_risk" for value in ("high", "low") for risk in ("high", "low")],
    "contract_status": ["month_to_month", "in_term", "renewed", "notice_given"],
}


class Condition(NamedTuple):
    """A parsed `where`. `column` is in lower case, and `value` is a number for an ordering operator."""

    column: str
    operator: str
    value: str | float


def parse_condition(text: str) -> Condition:
    if not (match := CONDITION.fullmatch(text.strip())):
        raise ValueError(f"{text!r} is not a condition like 'region = EMEA' or 'employees >= 1000'")
    column, operator = match[1].strip("'\"").lower(), match[2].replace("==", "=")
    value = re.sub(r"""^(['"])(.*)\1$""", r"\2", match[3])
    if operator in ("=", "!="):
        if column in FORECAST_VALUES and value.lower() not in FORECAST_VALUES[column]:
            raise ValueError(f"{column} is one of {', '.join(FORECAST_VALUES[column])}, not {value!r}")
        return Condition(column, operator, value)
    if column in FORECAST_VALUES:
        raise ValueError(f"{column} is text, so it takes = or !=, not {operator}")
    if not (re.fullmatch(r"-?\d+(\.\d+)?", value) and math.isfinite(float(value))):
        raise ValueError(f"the operator {operator} takes a number, not {value!r}")
    return Condition(column, operator, float(value))


class Scenario(BaseModel):
    """Changes to the forecast's paths, for all customers or those that `where` selects."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    churn: float = Field(
        default=0.0, ge=-1, le=MAX_CHANGE, description="Relative change of the churn hazard."
    )
    price: float = Field(
        default=0.0,
        gt=-1,
        le=MAX_PRICE_CHANGE,
        description="Relative change of price, from next month or from the renewal of a term contract.",
    )
    expansion: float = Field(default=0.0, ge=-1, le=MAX_CHANGE, description="Relative change of expansion.")
    discount_rate: float | None = Field(default=None, ge=0, lt=1, description="Another annual discount rate.")
    where: str | None = Field(default=None, description="A condition such as 'segment = Self-serve'.")

    @field_validator("where")
    @classmethod
    def _validate_where(cls, where: str | None) -> str | None:
        if where is not None:
            parse_condition(where)
        return where

    @property
    def condition(self) -> Condition | None:
        return parse_condition(self.where) if self.where else None


class PlanningSettings(BaseModel):
    roi_target: float = Field(
        default=1.0, gt=0, description="The marginal ROI, above 0, at or over which more spend is advised."
    )
    roi_targets: dict[str, Annotated[float, Field(gt=0)]] = Field(
        default={},
        description="Targets by marketing segment, keyed by a segment's name or one of its values.",
    )
    marketing_budget: float | None = Field(
        default=None, gt=0, description="A total daily marketing budget, above 0, to split over segments."
    )
    scenarios: dict[str, Scenario] = Field(
        default={},
        description="Scenarios by name. Each may set churn, price and expansion, as fractions (0.05 for 5% "
        "more), discount_rate, and where, a condition such as 'segment = Self-serve'.",
    )

    @field_validator("scenarios")
    @classmethod
    def _validate_scenario_names(cls, scenarios: dict[str, Scenario]) -> dict[str, Scenario]:
        if any(name.strip().lower() in ("", BASE_SCENARIO) for name in scenarios):
            raise ValueError(
                f"each needs a name other than {BASE_SCENARIO!r}, which is the unchanged forecast"
            )
        return scenarios
