"""The error that commands print as a message, without a traceback, and lesser remarks."""

import logging
from collections.abc import Sequence
from functools import cache


class UserError(Exception):
    """Something that the user can put right. The message names the cause and the remedy."""


def refuse(subject: object, problems: Sequence[str], most: int = 10) -> None:
    """Raise one error for a data set's problems, if it has any."""
    if not problems:
        return
    lines = [f"{subject} cannot be used:", *(f"  - {problem}" for problem in problems[:most])]
    if len(problems) > most:
        lines.append(f"  and {len(problems) - most} more; `surgsafe data check` lists them all.")
    raise UserError("\n".join(lines))


@cache
def warn_once(message: str) -> None:
    """The jobs of a sweep would each say it again."""
    logging.getLogger(__name__).warning(message)


def listing(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")
