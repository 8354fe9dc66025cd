"""Types for constructor arguments. A run's settings are checked against these annotations."""

from typing import Annotated, TypeVar

from pydantic import Field

Fraction = Annotated[float, Field(ge=0, le=1)]
Side = Annotated[int, Field(ge=32, le=4096)]  # of a network's input, in pixels
_Item = TypeVar("_Item")
Several = Annotated[tuple[_Item, ...], Field(min_length=1)]


class _Incidental:
    """Marks an argument that cannot change a result, and so is no part of a run's name."""


INCIDENTAL = _Incidental()
