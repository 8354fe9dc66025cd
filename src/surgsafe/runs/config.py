"""From Hydra's composed config to a job."""

import logging
import operator
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from surgsafe.errors import UserError
from surgsafe.runs.blueprint import parse
from surgsafe.runs.folder import RunFolder
from surgsafe.runs.machine import Machine
from surgsafe.runs.plan import Plan, plan_run
from surgsafe.runs.training import train

log = logging.getLogger(__name__)

_PACKAGE = Path(__file__).parents[1]
# A wheel carries `conf` inside the package; a checkout keeps it at the top.
CONFIG_DIR = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"

OmegaConf.register_new_resolver("if", lambda switch, yes, no: yes if _truth(switch) else no)
OmegaConf.register_new_resolver("equal", operator.eq)
OmegaConf.register_new_resolver("merge", lambda *nodes: _merged(nodes))


@dataclass(frozen=True)
class Job:
    """One run, with where and how to carry it out."""

    run: dict[str, Any]
    runs: Path
    force: bool
    machine: Machine

    def plan(self) -> Plan:
        return plan_run(self.run, self.runs.expanduser())

    def carry_out(self) -> RunFolder:
        return train(self.plan(), self.machine, self.force)


def job_of(config: DictConfig, overrides: Sequence[str] = ()) -> Job:
    if OmegaConf.is_missing(config.data, "root"):
        raise UserError("Say where the data is: data.root=PATH")
    config = deepcopy(config)
    OmegaConf.set_struct(config, False)
    for name, node in config.items_ex(resolve=False):
        if isinstance(node, DictConfig) and "_target_" in node and name != "job":
            node["_name_"] = name  # so that messages call a setting what the user does
    try:
        job = _resolved(config.job)
    except OmegaConfBaseException as error:
        raise UserError(f"A setting cannot be resolved: {error}") from error
    for override in overrides:
        key = override.lstrip("+").partition("=")[0]
        if override.startswith(("~", "experiment=")) or _has_effect(config, key, job):
            continue
        if override.startswith("+"):  # Hydra lets `+` add any key at all, mistyped or not
            raise UserError(f"This experiment has no setting '{key}'. `--cfg job` lists them all.")
        log.warning("%s has no effect on this run.", override)  # a sweep's other runs may use it
    return parse(job, "").build()


def _has_effect(config: DictConfig, key: str, job: dict[str, Any]) -> bool:
    changed = deepcopy(config)
    try:
        OmegaConf.update(changed, key, "another value", merge=False)
        return _resolved(changed.job) != job
    except OmegaConfBaseException:
        return True


def _resolved(node: DictConfig) -> Any:
    return OmegaConf.to_container(node, resolve=True, throw_on_missing=True)


def _merged(nodes: Sequence[DictConfig | dict[str, Any]]) -> dict[str, Any]:
    plain = (node if isinstance(node, dict) else _resolved(node) for node in nodes)
    return {key: value for node in plain for key, value in node.items()}


def _truth(switch: object) -> bool:
    if switch not in (True, False):
        raise UserError(f"{switch!r} is no value for a switch. Use true or false.")
    return bool(switch)
