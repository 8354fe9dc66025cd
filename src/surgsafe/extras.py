"""Importing what only an optional extra installs."""

from collections.abc import Iterator
from contextlib import contextmanager

from surgsafe.errors import UserError


@contextmanager
def from_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise UserError(f"This needs the package {error.name}. {how_to_add(extra)}") from error


def how_to_add(extra: str) -> str:
    return (
        f'In the surgsafe checkout, run: pip install ".[{extra}]". Without one: '
        f'pip install "surgsafe[{extra}] @ git+URL", or "WHEEL[{extra}]".'
    )
