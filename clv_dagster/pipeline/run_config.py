"""Where a run reads and writes, and the settings that it is given."""

import json
import os
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from clv_dagster.errors import UserError
from clv_dagster.settings import Settings, get_config_path, load_settings
from clv_dagster.warehouse.publisher import PRIVATE_DIRECTORY
from clv_dagster.warehouse.results_database import FILE_NAME

SAMPLE_SETTINGS = "marketing_budget = 20000  # a day\n"
COMMAND_OPTIONS = ("as_of", "short_horizon", "horizon", "discount_rate")


@dataclass(frozen=True)
class RunConfig:
    """Without `data`, the input is the sample company, which is written into `output_directory`."""

    data: Path | None
    output_directory: Path
    config_path: Path | None = None
    overrides: dict[str, Any] = field(default_factory=dict)  # take precedence over the settings file
    run_overrides: dict[str, Any] = field(default_factory=dict)  # the Launchpad's, which no later run keeps

    @classmethod
    def from_environment(cls) -> Self:
        data, output, config = (os.environ.get(f"CLV_{name}") for name in ("DATA", "OUT", "CONFIG"))
        return cls(
            Path(data) if data else None,
            Path(output) if output else get_default_output_directory(is_sample=not data),
            Path(config) if config else None,
            json.loads(os.environ.get("CLV_SETTINGS", "{}")),
        )

    def to_environment(self) -> dict[str, str]:
        """The variables that `from_environment` reads."""
        paths = {"CLV_DATA": self.data, "CLV_OUT": self.output_directory, "CLV_CONFIG": self.config_path}
        variables = {name: str(path.absolute()) if path else "" for name, path in paths.items()}
        return variables | {"CLV_SETTINGS": json.dumps(self.overrides)}

    @property
    def input_path(self) -> Path:
        return self.data or self.output_directory / "sample_company"

    @property
    def settings_path(self) -> Path:
        return self.config_path or get_config_path(self.input_path)

    @property
    def private_directory(self) -> Path:
        """Holds everything in the output directory that is not a result."""
        return self.output_directory / PRIVATE_DIRECTORY

    def load_settings(self) -> Settings:
        return load_settings(self.input_path, self.config_path, **self.overrides | self.run_overrides)

    def validate_paths(self) -> None:
        if self.data and not self.data.exists():
            raise UserError(
                f"There is nothing at {self.data}. Give the directory or file that holds revenue."
            )
        if self.output_directory.exists() and not self.output_directory.is_dir():
            raise UserError(f"{self.output_directory} is a file. Give --out a directory.")
        if not self.input_path.exists() and (self.output_directory / FILE_NAME).exists():
            raise UserError(
                f"{self.output_directory} holds results that the sample company would replace. "
                "Give the DATA they came from, or choose another --out directory."
            )

    def write_missing_sample(self) -> None:
        if not self.data and not self.input_path.exists():
            from clv_dagster.sample import Company

            with TemporaryDirectory(dir=self.private_directory) as directory:
                temporary_path = Path(directory, "company")
                Company().write(temporary_path)
                (temporary_path / "clv.toml").write_text(SAMPLE_SETTINGS, "utf-8")
                temporary_path.rename(self.input_path)

    def format_training_command(self) -> str:
        overrides = self.overrides | self.run_overrides
        options = {name: overrides.get(name) for name in COMMAND_OPTIONS} | {"config": self.config_path}
        arguments = ["clv", "run", str(self.input_path), "--out", str(self.output_directory)]
        for name, value in options.items():
            arguments += [] if value is None else [f"--{name.replace('_', '-')}", str(value)]
        return shlex.join(arguments)


def get_default_output_directory(*, is_sample: bool) -> Path:
    """The sample company's results never mix with a user's own."""
    return Path("data/demo" if is_sample else "data/output")
