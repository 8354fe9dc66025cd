"""Command-line overrides, and where the configs that they apply to lie."""

from collections.abc import Iterable
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# A wheel carries `conf` inside the package; a checkout keeps it at the top.
CONFIG_DIR = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"

# These say where, how or how often to run, and not what.
_LOGISTICS = {"runs", "force", "dry_run", "only", "cell", "sweep", "launcher", "seed"}
_LOGISTICS_UNDER = ("machine.", "wandb.", "hydra", "data.root", "data.workers")

Overrides = dict[str, str]  # each whole override, by its key


def by_key(overrides: Iterable[str]) -> Overrides:
    """Of two with one key, the later counts."""
    return {override.lstrip("+~").partition("=")[0]: override for override in overrides}


def substantial(overrides: Overrides) -> Overrides:
    """Those that change what is trained."""
    return {
        key: override
        for key, override in overrides.items()
        if key not in _LOGISTICS and not key.startswith(_LOGISTICS_UNDER)
    }
