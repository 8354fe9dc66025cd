"""Counting a data set and finding all its problems in one pass."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from surgsafe.data.endoscapes import Endoscapes
from surgsafe.data.records import SPLITS, Frame, count_positives
from surgsafe.structures import CRITERIA


class Census(NamedTuple):
    counts: pd.DataFrame  # a column for each split
    problems: list[str]


def take_census(path: Path) -> Census:
    source = Endoscapes(path)
    counts = pd.DataFrame({split: _count(source, split) for split in SPLITS})
    return Census(counts, source.problems)


def _count(source: Endoscapes, split: str) -> dict[str, int]:
    keyframes, boxed = source.frames(split, "cvs"), source.frames(split, "boxes")
    masked = source.frames(split, "masks") if source.has_masks else []
    positives = zip(CRITERIA.items(), count_positives(keyframes).tolist(), strict=True)
    return {
        "videos": len({video for video, _ in source.images[split]}),
        "frames": len(source.images[split]),
        "CVS keyframes": len(keyframes),
        **{f"  {code.upper()} {name}": count for (code, name), count in positives},
        "box frames": len(boxed),
        "  boxes": _count_instances(boxed),
        "mask frames": len(masked),
        "  masks": _count_instances(masked),
    }


def _count_instances(frames: list[Frame]) -> int:
    return sum(len(frame.instances or ()) for frame in frames)
