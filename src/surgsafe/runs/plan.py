"""Naming a run, and the runs that it needs, by what determines their results."""

import hashlib
import json
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from surgsafe.data.module import DataModule
from surgsafe.data.records import SPLITS
from surgsafe.errors import UserError
from surgsafe.files import content_hash
from surgsafe.runs.folder import RunFolder
from surgsafe.runs.spec import RunSpec


@dataclass(frozen=True)
class Plan:
    """A run whose settings and data have been checked. It may or may not be finished."""

    spec: RunSpec
    data: DataModule
    data_fingerprint: str
    needs: dict[str, "Plan | RunFolder"]  # a folder where the user chose the run
    folder: RunFolder


def plan_run(config: dict[str, Any], runs: Path) -> Plan:
    """Plan a resolved run config. Each of its needs is such a config, or a run's path."""
    config = config | {"needs": config["needs"] or {}}
    chosen = {
        name: RunFolder(Path(need).expanduser())
        for name, need in config["needs"].items()
        if isinstance(need, str)
    }
    stored = {name: folder.read_config() for name, folder in chosen.items()}
    needed = config["needs"] | stored
    about = config["about"] | {name: need["about"].get(name) for name, need in stored.items()}
    spec = RunSpec.from_config(config | {"about": about, "needs": needed})
    _check_agreement(spec)
    data = spec.data.build()
    fingerprint = _digest(data.load(SPLITS))
    needs: dict[str, Plan | RunFolder] = {
        name: chosen.get(name) or plan_run(need, runs) for name, need in config["needs"].items()
    }
    identity = {
        "task": spec.task.identity(),
        "revision": spec.task.target.revision,  # type: ignore[attr-defined]
        "data": spec.data.identity(),
        "data_fingerprint": fingerprint,
        "needs": {name: _identity_of_need(need) for name, need in needs.items()},
    }
    label = "-".join([*filter(None, about.values()), f"seed{spec.seed}"])
    folder = RunFolder(runs / f"{label}-{_digest(identity)[:12]}")
    return Plan(spec, data, fingerprint, needs, folder)


def _check_agreement(spec: RunSpec) -> None:
    """A chosen run must have seen images of the same size, and no more labels than this one."""
    for (name, need), setting in product(spec.needs.items(), ("size", "fold")):
        theirs, ours = (run.data.arguments.get(setting) for run in (need, spec))
        if theirs != ours:
            raise UserError(
                f"The {name} run has data.{setting}={theirs}, and this run asks for {ours}. "
                "Give both the same."
            )


def _identity_of_need(need: Plan | RunFolder) -> object:
    if isinstance(need, Plan):
        return need.folder.path.name
    # The name holds the hash of its settings, but a folder can be renamed.
    return [need.read_config()["task"], content_hash(need.weights_file)]


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
