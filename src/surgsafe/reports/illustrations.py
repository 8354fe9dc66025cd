"""The pictures that a kind of run keeps. None shows a frame, so that runs can be shared."""

from functools import singledispatch
from pathlib import Path

from surgsafe.data.module import DataModule
from surgsafe.data.surgeries.module import ClipData
from surgsafe.reports.segments import draw_segments
from surgsafe.rsd.models import Segmenter


@singledispatch
def illustrate(model: object, data: DataModule, folder: Path) -> None:
    """Most runs keep none."""


@illustrate.register
def _(model: Segmenter, data: ClipData, folder: Path) -> None:
    draw_segments(model, data.videos["train"], folder / "segments.png")
