"""The files of a finished run."""

import json
import platform
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from pydantic import AwareDatetime, BaseModel, ValidationError

from surgsafe.errors import UserError
from surgsafe.files import atomic
from surgsafe.runs.spec import RunSpec
from surgsafe.tasks.base import Task
from surgsafe.weights import load_strictly, read_weights

FORMAT_VERSION = 1
RECORDED_PACKAGES = ("surgsafe", "torch", "torchvision", "lightning", "torch-geometric", "timm")


class Provenance(BaseModel):
    """What tables need to know of a run, beyond its settings."""

    finished: AwareDatetime
    overrides: list[str]  # that change what is trained, of the command that made it
    lineage: str
    revisions: list[int]
    test_rows: int  # of its predictions, to tell a whole copy from a part
    needs: list[str]  # the names of the needed runs
    data_fingerprint: str
    data_counts: dict[str, dict[str, int]]  # for each split


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def config_file(self) -> Path:
        return self.path / "config.yaml"

    @property
    def weights_file(self) -> Path:
        return self.path / "model.safetensors"

    @property
    def metrics_file(self) -> Path:
        return self.path / "metrics.json"

    def predictions_file(self, split: str) -> Path:
        return self.path / "predictions" / f"{split}.csv"

    @property
    def is_finished(self) -> bool:
        tables = map(self.predictions_file, ("val", "test"))
        files = (self.config_file, self.weights_file, self.metrics_file, *tables)
        return all(file.is_file() for file in files)

    def read_config(self) -> dict[str, Any]:
        return self._stored["run"]

    def read_provenance(self) -> Provenance:
        try:
            return Provenance.model_validate(self._stored)
        except ValidationError as error:
            raise UserError(f"{self.config_file} is damaged. Copy the run again.") from error

    def read_predictions(self, split: str) -> pd.DataFrame:
        return pd.read_csv(self.predictions_file(split), dtype={"video": str}, na_filter=False)

    @cached_property
    def _stored(self) -> dict[str, Any]:
        if not self.is_finished:
            raise UserError(
                f"{self.path} is not a finished run. Give the folder that `surgsafe train` "
                "printed last."
            )
        try:
            stored = yaml.load(self.config_file.read_bytes(), yaml.CSafeLoader)
            is_newer, _ = stored["format_version"] > FORMAT_VERSION, stored["run"]
        except (yaml.YAMLError, KeyError, TypeError) as error:
            raise UserError(f"{self.config_file} is damaged. Copy the run again.") from error
        if is_newer:
            raise UserError(f"{self.path} was written by a newer surgsafe. Upgrade to open it.")
        return stored

    def read_spec(self) -> RunSpec:
        return RunSpec.from_config(self.read_config())

    def read_metrics(self) -> dict[str, float]:
        try:
            return json.loads(self.metrics_file.read_bytes())
        except ValueError as error:
            raise UserError(f"{self.metrics_file} is damaged. Train with force=true.") from error

    def load_task(self) -> Task:
        """The trained task, from this folder alone."""
        return self.restore(self.read_spec().build_task())

    def restore(self, task: Task) -> Task:
        load_strictly(task.kept, read_weights(self.weights_file), self.weights_file)
        return task.eval()

    def write_config(self, config: dict[str, Any], provenance: Provenance) -> None:
        versions = {package: version(package) for package in RECORDED_PACKAGES}
        stored = {
            "format_version": FORMAT_VERSION,
            "versions": versions | {"python": platform.python_version()},
            **provenance.model_dump(mode="json"),
            "run": config,
        }
        with atomic(self.config_file) as draft:
            draft.write_text(yaml.safe_dump(stored, sort_keys=False), "utf-8")

    def write_results(self, metrics: dict[str, float], tables: dict[str, pd.DataFrame]) -> None:
        for split, table in tables.items():
            with atomic(self.predictions_file(split)) as draft:
                _as_text(table).to_csv(draft, index=False)
        with atomic(self.metrics_file) as draft:
            draft.write_text(json.dumps(metrics, indent=2, allow_nan=False) + "\n", "utf-8")


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    """Keep a spreadsheet from reading a video's name as a formula."""
    return table.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
