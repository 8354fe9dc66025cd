"""Telling the layouts of labelled frames apart."""

from pathlib import Path

from surgsafe.data.endoscapes import Endoscapes, Fold
from surgsafe.data.frame_set import FrameSet
from surgsafe.data.splits import CrossValidation


def open_frames(
    path: Path,
    fold: Fold | None = None,
    folding: CrossValidation | None = None,
    frame_rate: float | None = None,
) -> FrameSet:
    return Endoscapes(path, fold, folding)
