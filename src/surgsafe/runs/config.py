"""From Hydra's composed config to a job."""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

from hydra import compose, initialize_config_dir
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from surgsafe.errors import UserError, warn_once
from surgsafe.runs.blueprint import parse
from surgsafe.runs.job import Job
from surgsafe.runs.overrides import CONFIG_DIR, by_key, substantial

Composer = Callable[[list[str]], DictConfig]


@contextmanager
def composer() -> Iterator[Composer]:
    """Composes our config with overrides, outside a Hydra application."""
    with initialize_config_dir(str(CONFIG_DIR), version_base="1.3"):
        yield lambda overrides: compose("config", overrides, return_hydra_config=True)


def job_of(config: DictConfig, overrides: Sequence[str] = ()) -> Job:
    """`overrides` are those that made `config`; the run's folder records them."""
    if OmegaConf.is_missing(config.data, "root"):
        raise UserError("Say where the data is: data.root=PATH")
    config = _editable(config)
    for name, node in config.items_ex(resolve=False):
        if isinstance(node, DictConfig) and "_target_" in node and name != "job":
            node["_name_"] = name  # so that messages call a setting what the user does
    try:
        job = _resolved(config.job)
    except OmegaConfBaseException as error:
        raise UserError(f"A setting cannot be resolved: {error}") from error
    return parse(job, "").build(overrides=list(substantial(by_key(overrides)).values()))


def report_idle_overrides(config: DictConfig, overrides: Sequence[str]) -> None:
    """Hydra accepts an override of any key that exists, and with `+` of any key at all."""
    for key, override in by_key(overrides).items():
        is_added = override.startswith("+")
        is_suspect = is_added or (
            substantial({key: override}) and key not in ("experiment", "recipe")
        )
        if is_suspect and not override.startswith("~") and not _has_effect(config, key):
            if is_added:
                raise UserError(f"This experiment has no setting '{key}'. `--cfg job` lists them.")
            warn_once(f"{override} has no effect on experiment={config.experiment}.")


def _has_effect(config: DictConfig, key: str) -> bool:
    changed = _editable(config)
    try:
        OmegaConf.update(changed, key, "another value", merge=False)
        return _resolved(changed.job) != _resolved(config.job)
    except OmegaConfBaseException:
        return True


def _editable(config: DictConfig) -> DictConfig:
    copy = deepcopy(config)
    OmegaConf.set_struct(copy, False)
    OmegaConf.set_readonly(copy, False)
    copy.pop("hydra", None)
    return copy


def _resolved(node: DictConfig) -> Any:
    return OmegaConf.to_container(node, resolve=True, throw_on_missing=True)


def _merged(*nodes: DictConfig | dict[str, Any]) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        return _resolved(value) if isinstance(value, DictConfig) else value

    return {key: plain(value) for node in nodes for key, value in plain(node).items()}


def _chosen(switch: object, if_on: object, if_off: object) -> object:
    if switch not in (True, False):
        raise UserError(f"{switch!r} is no value for a switch. Use true or false.")
    return if_on if switch else if_off


def _unless_null(setting: object, if_given: object, if_null: object) -> object:
    return if_null if setting is None else if_given


# A cluster's job receives these from the sweep, and then imports this module too.
OmegaConf.register_new_resolver("if", _chosen, replace=True)
OmegaConf.register_new_resolver("unless_null", _unless_null, replace=True)
OmegaConf.register_new_resolver("equal", operator.eq, replace=True)
OmegaConf.register_new_resolver("merge", _merged, replace=True)
