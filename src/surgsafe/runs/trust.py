"""A run folder may come from anyone, so opening one must not run code of its choosing."""

import re
from collections.abc import Iterator

from surgsafe.errors import UserError

# Networks, tasks and data, whose constructors write nothing and download nothing
_OURS = re.compile(r"surgsafe\.(backbone|encoder|cvs|data|detectors|graphs|rsd|tasks)(\.\w+)+")


class Untrusted(UserError):
    pass


def check_builds_ours_alone(config: object, source: object) -> None:
    for target in _targets(config):
        if not _OURS.fullmatch(str(target)):
            raise Untrusted(
                f"{source} would build {target!r}, which is no part of surgsafe's models. If you "
                "trust the run and that code, pass --trust (from Python, trust=True)."
            )


def is_inert(override: str) -> bool:
    """Whether Hydra can apply it without reading the environment, a class or another config."""
    return not re.search(r"\$\{|_target_|\.\.[/\\]|^[^=]*[/@]", override)


def _targets(node: object) -> Iterator[object]:
    if isinstance(node, dict):
        for key, value in node.items():
            yield from [value] if key == "_target_" else _targets(value)
