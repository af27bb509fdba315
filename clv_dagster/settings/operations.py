"""Settings for schedules, resources and publishing."""

import re

from pydantic import BaseModel, Field, field_validator

from clv_dagster.settings.inputs import reject_url_secrets


class OperationSettings(BaseModel):
    scoring_cron: str = Field(
        default="0 6 3 * *", description="When the scoring schedule runs, in cron form."
    )
    training_cron: str = Field(
        default="0 6 2 1,4,7,10 *", description="When the retraining schedule runs, in cron form."
    )
    time_zone: str = Field(default="UTC", description="The schedules' time zone, such as Europe/Paris.")
    settle_seconds: int = Field(
        default=60, ge=1, description="The sensor's debounce time for changed files, in seconds."
    )
    backfill_start: str = Field(
        default="2015-01",
        pattern=r"^[12]\d{3}-(0[1-9]|1[0-2])$",
        description="The first monthly partition that Dagster offers, as YYYY-MM.",
    )
    retrain_if_needed: bool = Field(
        default=False,
        description="Scoring trains first if the stored model is missing or does not apply. "
        "The schedule and the sensor set this.",
    )
    allow_shrinking: bool = Field(
        default=False, description="Publish even though the input holds much less than last time."
    )
    output_database: str | None = Field(
        default=None,
        description="Also write the result tables there: a SQLAlchemy URL with no password, or $NAME for an "
        "environment variable that holds one.",
    )
    output_schema: str | None = Field(
        default=None, description="The schema in output_database. Default: the connection's own."
    )
    memory_limit_gb: float = Field(
        default=1.5, ge=0.25, description="Memory for DuckDB, 0.25 or more. Beyond it, DuckDB spills to disk."
    )
    dask_scheduler: str | None = Field(
        default=None, description="A Dask scheduler's address, such as tcp://127.0.0.1:8786."
    )

    _reject_output_secrets = field_validator("output_database")(reject_url_secrets)

    @field_validator("dask_scheduler")
    @classmethod
    def _reject_credentials(cls, address: str | None) -> str | None:
        if address and re.search(r"[@?#=]", address):
            raise ValueError(
                "an address holds no credentials. Give Dask's own configuration TLS certificates"
            )
        return address
