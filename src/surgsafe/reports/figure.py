"""Saving a figure."""

from pathlib import Path

from matplotlib.figure import Figure

from surgsafe.files import atomic


def save(figure: Figure, path: Path) -> None:
    with atomic(path) as draft:
        figure.savefig(draft, dpi=100)
