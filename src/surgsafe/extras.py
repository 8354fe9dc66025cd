"""Importing what only an optional extra installs."""

from collections.abc import Iterator
from contextlib import contextmanager

from surgsafe.errors import UserError


@contextmanager
def from_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise UserError(
            f"This needs the package {error.name}. In the surgsafe checkout, run: "
            f'pip install ".[{extra}]"'
        ) from error
