"""Settings for the value of a customer, its models and its ranges."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, field_validator, model_validator

MAX_HORIZON = 120
Family = Literal["lightgbm", "lasso", "xgboost", "random_forest", "nearest_neighbours"]
Months = Annotated[int, Field(ge=1, le=MAX_HORIZON)]
# The settings that fitted models depend on. The rest may change between scoring runs.
TRAINED_SETTINGS = (
    *("short_horizon", "horizon", "margins", "assumed_churn"),
    *("seed", "trials", "families", "split", "drivers"),
)


class ForecastSettings(BaseModel):
    # Value
    as_of: str | None = Field(
        default=None,
        pattern=r"^[12]\d{3}-(0[1-9]|1[0-2])$",
        description="The month to forecast from, as YYYY-MM. Default: the last complete month in the data.",
    )
    short_horizon: Months | None = Field(
        default=None, description="T′, in months from 1 to 120. Default: 24, or less when history is short."
    )
    horizon: Months | Literal["auto"] = Field(
        default=60, description="T, in months from 1 to 120, or 'auto' for 1 / monthly churn."
    )
    discount_rate: float = Field(
        default=0.10, ge=0, lt=1, description="The annual discount rate as a fraction: 0.10 for 10%."
    )
    margins: dict[str, Annotated[float, Field(gt=0, le=1)]] = Field(
        default={}, description="Margin by product, above 0 and at most 1. A product not listed has 1."
    )
    assumed_churn: float = Field(
        default=0.15,
        ge=0,
        lt=1,
        description="The share of customers assumed to leave each year when the export shows none leaving.",
    )

    # Model
    seed: int = Field(default=0, ge=0, lt=2**31, description="Seeds the T′ model and its tuning.")
    trials: int = Field(default=8, ge=1, le=1000, description="Optuna trials for the T′ model, 1 to 1,000.")
    compare_trials: int = Field(
        default=50, ge=1, le=1000, description="Optuna trials for each family in `clv compare`, 1 to 1,000."
    )
    families: list[Family] = Field(
        default=["lightgbm", "lasso"],
        min_length=1,
        description="Model families tried on each side of a split, from lightgbm, lasso, xgboost, "
        "random_forest and nearest_neighbours. All are blended in the T′ model, and the first is tuned.",
    )
    split: str | None = Field(
        default=None,
        description="A split to use whatever the residuals say, like 'employees >= 1000' or 'region = EMEA'.",
    )

    # Ranges and segments
    quantiles: list[Annotated[float, Field(ge=0.01, le=0.99)]] = Field(
        default=[], description="Quantile levels, from 0.01 to 0.99, to publish beside 0.05, 0.5 and 0.95."
    )
    segment_cut: Literal["median", "80/20"] = Field(
        default="median", description="Where value and risk are cut into segments: 'median' or '80/20'."
    )
    drivers: list[str] = Field(
        default=[], description="Covariates for value_drivers. Default: a short list chosen from the data."
    )

    @field_validator("quantiles")
    @classmethod
    def _validate_quantiles(cls, levels: list[float]) -> list[float]:
        if any(round(level, 2) != level for level in levels):
            raise ValueError("levels name columns such as clv_p25, so they must be whole percents")
        return levels

    @model_validator(mode="after")
    def _validate_horizons(self) -> Self:
        if self.short_horizon and self.horizon != "auto" and self.short_horizon > self.horizon:
            raise ValueError(
                f"short_horizon ({self.short_horizon}) is longer than horizon ({self.horizon}). "
                "Shorten the first or lengthen the second"
            )
        return self

    @property
    def levels(self) -> list[float]:
        """Every quantile level to publish, in order."""
        return sorted({0.05, 0.5, 0.95, *self.quantiles})
