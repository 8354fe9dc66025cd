"""The description of a run, as a config gives it and as its folder stores it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import nn

from surgsafe.errors import UserError
from surgsafe.runs.blueprint import Blueprint, Need, parse
from surgsafe.tasks.base import Task


@dataclass(frozen=True)
class RunSpec:
    config: dict[str, Any]  # resolved: `about`, `data`, `task` and `needs`
    data: Blueprint
    task: Blueprint
    needs: dict[str, "RunSpec"]

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> "RunSpec":
        needs = {name: cls.from_config(need) for name, need in config["needs"].items()}
        data, task = parse(config["data"], "data"), parse(config["task"], "task")
        for value in _leaves(task):
            if isinstance(value, Need) and value.name not in needs:
                raise UserError(
                    f"A setting is {{_need_: {value.name}}}, but the run's `needs` has no "
                    f"'{value.name}'. Add it, as conf/experiment/det_init.yaml does."
                )
        return cls(dict(config), data, task, needs)

    @property
    def seed(self) -> int:
        return self.data.arguments["seed"]

    @property
    def frame_rate(self) -> float | None:
        return self.data.arguments.get("frame_rate")

    @property
    def revisions(self) -> list[int]:
        """Of today's code for its task, then for those of the runs that it needs."""
        own: int = self.task.target.revision  # type: ignore[attr-defined]
        return [own, *(revision for need in self.needs.values() for revision in need.revisions)]

    def settings(self) -> dict[str, Any]:
        """What sets it apart, other than its seed and the content of files."""
        return {
            "task": self.task.identity(read_files=False),
            "data": self.data.identity(read_files=False) | {"seed": None},
            "needs": {name: need.settings() for name, need in self.needs.items()},
        }

    def data_at(self, root: Path, frame_rate: float | None = None, **changes: Any) -> Any:
        """The run's DataModule, for another copy of the data or for other data."""
        if "fold" in self.data.arguments:
            changes["fold"] = None  # it only ever narrowed the training split
        return self.data.essentials().build(root=root, frame_rate=frame_rate, **changes)

    def weights_files(self) -> list[Path]:
        """Every file or folder that its task's settings name."""
        return [value for value in _leaves(self.task) if isinstance(value, Path)]

    def build_task(self, needed: Mapping[str, nn.Module] | None = None) -> Task:
        """Without trained `needed` models, the task gets blank ones of the same architecture."""
        if needed is None:
            needed = {name: need.build_task().model for name, need in self.needs.items()}
        return self.task.build(needed)


def _leaves(blueprint: Blueprint) -> Iterator[object]:
    for value in blueprint.essentials().arguments.values():
        yield from _leaves(value) if isinstance(value, Blueprint) else [value]
