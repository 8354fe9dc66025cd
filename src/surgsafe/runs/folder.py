"""The files of a finished run."""

import json
import platform
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from pydantic import AwareDatetime, BaseModel, TypeAdapter, ValidationError
from safetensors import SafetensorError, safe_open

from surgsafe.errors import UserError
from surgsafe.files import atomic
from surgsafe.limits import CONFIG_BYTES, JSON_BYTES, read_limited
from surgsafe.outputs import Outputs, write_csv
from surgsafe.runs.learned import Learned
from surgsafe.runs.spec import RunSpec
from surgsafe.runs.trust import check_builds_ours_alone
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
    data_is_generated: bool
    data_counts: dict[str, dict[str, int]]  # for each split
    is_forced: bool = False  # and so outdates the runs that built on the one it replaced


@dataclass(frozen=True)
class RunFolder:
    path: Path
    is_trusted: bool = False  # to build classes from outside surgsafe

    @property
    def config_file(self) -> Path:
        return self.path / "config.yaml"

    @property
    def weights_file(self) -> Path:
        return self.path / "model.safetensors"

    @property
    def metrics_file(self) -> Path:
        return self.path / "metrics.json"

    @property
    def videos_file(self) -> Path:
        return self.path / "videos.json"

    def predictions_file(self, split: str) -> Path:
        return self.path / "predictions" / f"{split}.csv"

    @property
    def is_finished(self) -> bool:
        return not self._missing_files()

    @property
    def is_outdated(self) -> bool:
        """Whether a run beside it that it builds on has been forced since."""
        own = self.read_provenance()
        for need in (RunFolder(self.path.parent / Path(name).name) for name in own.needs):
            if need.is_finished:
                theirs = need.read_provenance()
                is_newer = theirs.finished >= own.finished
                if (is_newer and theirs.is_forced) or (not is_newer and need.is_outdated):
                    return True
        return False

    @property
    def has_seen_test_videos(self) -> bool:
        return "test/seen_videos" in self.read_metrics()

    def check_is_whole(self) -> None:
        """An interrupted copy has every file, but not all of each."""
        test, remedy = self.predictions_file("test"), "Copy the run again, or delete it."
        if test.read_bytes().count(b"\n") <= self.read_provenance().test_rows:
            raise UserError(f"{test} is incomplete. {remedy}")
        self.read_metrics()
        try:
            safe_open(self.weights_file, "pt")
        except SafetensorError as error:
            raise UserError(f"{self.weights_file} is incomplete. {remedy}") from error

    def _missing_files(self) -> list[Path]:
        tables = map(self.predictions_file, ("val", "test"))
        files = (self.config_file, self.weights_file, self.metrics_file, self.videos_file, *tables)
        return [file for file in files if not file.is_file()]

    def read_config(self) -> dict[str, Any]:
        if not self.is_trusted:
            check_builds_ours_alone(self._stored["run"], self.path)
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
        if missing := self._missing_files():
            raise UserError(
                f"{self.path} is not a finished run: it has no {missing[0].name}. "
                "Give the whole folder that `surgsafe train` printed last."
            )
        try:
            stored = yaml.load(read_limited(self.config_file, CONFIG_BYTES), yaml.CSafeLoader)
            is_newer, _ = stored["format_version"] > FORMAT_VERSION, stored["run"]
        except (yaml.YAMLError, KeyError, TypeError) as error:
            raise UserError(f"{self.config_file} is damaged. Copy the run again.") from error
        if is_newer:
            raise UserError(f"{self.path} was written by a newer surgsafe. Upgrade to open it.")
        return stored

    def read_spec(self) -> RunSpec:
        try:
            return RunSpec.from_config(self.read_config())
        except (KeyError, TypeError, AttributeError, RecursionError) as error:
            raise UserError(f"{self.config_file} is damaged. Copy the run again.") from error

    def read_metrics(self) -> dict[str, float]:
        try:
            return json.loads(self.metrics_file.read_bytes())
        except ValueError as error:
            raise UserError(f"{self.metrics_file} is damaged. Train with force=true.") from error

    def read_learned(self) -> Learned:
        try:
            return TypeAdapter(Learned).validate_python(
                json.loads(read_limited(self.videos_file, JSON_BYTES))
            )
        except ValueError as error:
            raise UserError(f"{self.videos_file} is damaged. Copy the run again.") from error

    def write_learned(self, learned: Learned) -> None:
        with atomic(self.videos_file) as draft:
            draft.write_text(json.dumps(asdict(learned)), "utf-8")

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

    def write_results(
        self,
        metrics: dict[str, float],
        tables: dict[str, pd.DataFrame],
        outputs: Outputs | None = None,
    ) -> None:
        """In a folder that the user chose, `outputs` guards the files that are theirs."""
        writing = outputs.writing if outputs else lambda name: atomic(self.path / name)
        *table_files, metrics_file = result_files(tables)
        for name, table in zip(table_files, tables.values(), strict=True):
            with writing(name) as draft:
                write_csv(table, draft)
        with writing(metrics_file) as draft:
            draft.write_text(json.dumps(metrics, indent=2, allow_nan=False) + "\n", "utf-8")


def result_files(splits: Iterable[str]) -> list[str]:
    """Within a folder: each split's predictions, then the metrics."""
    folder = RunFolder(Path())
    return [
        file.as_posix() for file in (*map(folder.predictions_file, splits), folder.metrics_file)
    ]
