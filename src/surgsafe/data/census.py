"""Counting a data set and finding all its problems in one pass."""

from pathlib import Path
from statistics import median
from typing import NamedTuple

import pandas as pd

from surgsafe.data import cholec80, endoscapes
from surgsafe.data.clips import too_short
from surgsafe.data.recordings import Recording
from surgsafe.data.records import SPLITS, Frame, count_positives
from surgsafe.errors import UserError
from surgsafe.structures import CRITERIA


class Census(NamedTuple):
    counts: pd.DataFrame  # a column for each split
    problems: list[str]


def take_census(path: Path, frame_rate: float | None = None) -> Census:
    """Of Endoscapes or of a collection of videos, whichever the folder holds."""
    if not path.is_dir():
        raise UserError(f"There is no folder {path}. Give the path of the unpacked data set.")
    if endoscapes.find_root(path):
        frames = endoscapes.Endoscapes(path)
        counts = {split: _count_frames(frames, split) for split in SPLITS}
        frames.check_extras()
        return Census(pd.DataFrame(counts), frames.problems)
    if cholec80.find_root(path):
        videos = cholec80.Cholec80(path, frame_rate=frame_rate)
        counts = {split: _count_videos(videos.recordings[split]) for split in SPLITS}
        short = [too_short(one) for split in SPLITS for one in videos.recordings[split]]
        return Census(pd.DataFrame(counts), [*videos.problems, *filter(None, short)])
    raise UserError(
        f"{path} has no train, val or test folder, and no videos. Give the folder that has."
    )


def _count_videos(recordings: list[Recording]) -> dict[str, int]:
    seconds = [recording.seconds for recording in recordings] or [0]
    return {
        "videos": len(recordings),
        "  with phases": sum(recording.phases is not None for recording in recordings),
        "seconds": sum(seconds),
        "  shortest": min(seconds),
        "  median": round(median(seconds)),
        "  longest": max(seconds),
    }


def _count_frames(source: endoscapes.Endoscapes, split: str) -> dict[str, int]:
    keyframes, boxed = source.frames(split, "cvs"), source.frames(split, "boxes")
    masked = source.frames(split, "masks") if "masks" in source.kinds else []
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
