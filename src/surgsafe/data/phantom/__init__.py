"""Generated data in the official layouts, for trying the library and for its tests."""

from pathlib import Path

_NOTICE = "GENERATED"


def mark_as_generated(root: Path) -> None:
    (root / _NOTICE).write_text("Drawn by `surgsafe data phantom`. This is no real surgery.\n")


def is_generated(root: Path) -> bool:
    """Users may give a data set's folder, its parent, or a folder within it."""
    near = root, root.parent, root / "endoscapes", root / "cholec80"
    return any((folder / _NOTICE).exists() for folder in near)
