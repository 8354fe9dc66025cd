"""Naming a run, and the runs that it needs, by what determines their results."""

import hashlib
import json
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

from surgsafe.data.module import DataModule
from surgsafe.data.records import SPLITS
from surgsafe.errors import UserError, listing
from surgsafe.files import content_hash
from surgsafe.runs.folder import RunFolder
from surgsafe.runs.learned import Learned
from surgsafe.runs.spec import RunSpec
from surgsafe.runs.trust import Untrusted

KnownData = dict[Hashable, str]  # fingerprints, by `DataModule.source`


@dataclass(frozen=True)
class Plan:
    """A run whose settings and data have been checked. It may or may not be finished."""

    spec: RunSpec
    data: DataModule
    data_fingerprint: str
    needs: dict[str, "Plan | RunFolder"]  # a folder where the user chose the run
    lineage: str  # shared by runs that differ in their seed alone
    folder: RunFolder

    @property
    def name(self) -> str:
        return self.folder.path.name

    @property
    def is_done(self) -> bool:
        folder = RunFolder(self.folder.path)  # read anew, as another process may have made it
        if not folder.is_finished:
            return False
        if folder.read_provenance().lineage != self.lineage:
            raise UserError(f"{folder.path} holds another run than its name says. Rename it.")
        folder.check_is_whole()
        return not folder.is_outdated

    @property
    def planned_needs(self) -> list["Plan"]:
        return [need for need in self.needs.values() if isinstance(need, Plan)]

    @property
    def has_needs_left(self) -> bool:
        return not all(need.is_done for need in self.planned_needs)

    @property
    def depth(self) -> int:
        """The length of the longest chain of runs that must come before it."""
        return max((need.depth + 1 for need in self.planned_needs), default=0)

    def with_needs(self) -> list["Plan"]:
        return [*(one for need in self.planned_needs for one in need.with_needs()), self]

    @cached_property
    def sources(self) -> dict[str, Learned]:
        """What each run that it builds on has learned from, or will have, by what to call it."""
        sources = {
            f"The {name} run": need.learned if isinstance(need, Plan) else need.read_learned()
            for name, need in self.needs.items()
        }
        for path in self.spec.weights_files():
            folder = RunFolder(path if path.is_dir() else path.resolve().parent)
            if folder.is_finished:
                sources[f"The run that made {path}"] = folder.read_learned()
        return sources | {"The run itself": Learned.of(self.data)}

    @property
    def learned(self) -> Learned:
        return Learned.together(self.sources.values())

    def leaks(self) -> list[str]:
        """Runs may validate on the same videos. Any other overlap would flatter the scores."""
        videos = {split: self.data.identities(split) for split in ("val", "test")}
        return [
            f"{source} learns from videos that this run keeps for {split}: {listing(seen)}."
            for (source, learned), split in product(self.sources.items(), videos)
            if (seen := learned.among(videos[split], trained_only=split == "val"))
        ]


def spec_of(config: dict[str, Any]) -> RunSpec:
    """Check a resolved run config. Each of its needs is such a config, or a run's path."""
    try:
        stored = {name: folder.read_config() for name, folder in _chosen(config).items()}
    except Untrusted as error:
        raise UserError(
            "A run that is given by its folder may build only surgsafe's own classes. Give the "
            "settings that trained it instead, and it is found by them."
        ) from error
    about = config["about"] | {name: need["about"].get(name) for name, need in stored.items()}
    needs = {
        name: stored.get(name) or spec_of(need).config
        for name, need in (config["needs"] or {}).items()
    }
    spec = RunSpec.from_config(config | {"about": about, "needs": needs})
    _check_agreement(spec)
    return spec


def plan_run(config: dict[str, Any], runs: Path, known_data: KnownData | None = None) -> Plan:
    """With `known_data`, data that was read before is not loaded: such a plan only names runs."""
    spec, chosen = spec_of(config), _chosen(config)
    data, known = spec.data.build(), {} if known_data is None else known_data
    if data.source not in known:
        known[data.source] = _digest(data.load(SPLITS))
    needs: dict[str, Plan | RunFolder] = {
        name: chosen.get(name) or plan_run(config["needs"][name], runs, known_data)
        for name in spec.needs
    }
    identity: dict[str, Any] = {
        "task": spec.task.identity(),
        "revision": spec.revisions[0],
        "data": spec.data.identity(),
        "data_fingerprint": known[data.source],
        "needs": {name: _identity_of_need(need) for name, need in needs.items()},
    }
    ancestry = {name: need.lineage for name, need in needs.items() if isinstance(need, Plan)}
    unseeded = {"data": identity["data"] | {"seed": None}, "needs": identity["needs"] | ancestry}
    label = "-".join([*filter(None, spec.config["about"].values()), f"seed{spec.seed}"])
    folder = RunFolder(runs / f"{label}-{_digest(identity)[:12]}")
    return Plan(spec, data, known[data.source], needs, _digest(identity | unseeded), folder)


def _chosen(config: dict[str, Any]) -> dict[str, RunFolder]:
    needs = (config["needs"] or {}).items()
    return {
        name: RunFolder(Path(need).expanduser()) for name, need in needs if isinstance(need, str)
    }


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
        return need.name
    # The name holds the hash of its settings, but a folder can be renamed.
    return [need.read_config()["task"], content_hash(need.weights_file)]


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
