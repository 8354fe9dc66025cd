"""From Hydra's composed config to a job."""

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

_PACKAGE = Path(__file__).parents[1]
# A wheel carries `conf` inside the package; a checkout keeps it at the top.
CONFIG_DIR = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"

OmegaConf.register_new_resolver("if", lambda switch, yes, no: yes if _truth(switch) else no)
OmegaConf.register_new_resolver("merge", lambda node, extra: _resolved(node) | dict(extra))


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


def job_of(config: DictConfig) -> Job:
    if OmegaConf.is_missing(config.data, "root"):
        raise UserError("Say where the data is: data.root=PATH")
    try:
        job = _resolved(config.job)
    except OmegaConfBaseException as error:
        raise UserError(f"A setting cannot be resolved: {error}") from error
    return parse(job, "").build()


def _resolved(node: DictConfig) -> Any:
    return OmegaConf.to_container(node, resolve=True, throw_on_missing=True)


def _truth(switch: object) -> bool:
    if switch not in (True, False):
        raise UserError(f"{switch!r} is no value for a switch. Use true or false.")
    return bool(switch)
