"""Counting a data set and finding all its problems in one pass."""

from pathlib import Path
from statistics import median
from typing import NamedTuple

import pandas as pd

from surgsafe.data.frames import layouts
from surgsafe.data.frames.frame_set import FrameSet
from surgsafe.data.records import SPLITS, Frame, count_positives
from surgsafe.data.splits import WHOLE
from surgsafe.data.surgeries import cholec80
from surgsafe.data.surgeries.clips import too_short
from surgsafe.data.surgeries.recordings import Recording
from surgsafe.errors import UserError
from surgsafe.structures import CRITERIA


class Census(NamedTuple):
    counts: pd.DataFrame  # a column for each split
    problems: list[str]


def take_census(path: Path, frame_rate: float | None = None, whole: bool = False) -> Census:
    """Of labelled frames or of a collection of videos, whichever the folder holds."""
    if not path.is_dir():
        raise UserError(f"There is no folder {path}. Give the path of the unpacked data set.")
    splits = (WHOLE,) if whole else SPLITS
    if layouts.has_labelled_frames(path):
        frames = layouts.open_frames(path, frame_rate=frame_rate)
        counts = {split: _count_frames(frames, split) for split in splits}
        frames.check_extras()
        return Census(pd.DataFrame(counts), frames.problems)
    if cholec80.find_root(path):
        videos = cholec80.Cholec80(path, splits, frame_rate)
        counts = {split: _count_videos(videos.recordings[split]) for split in splits}
        short = [too_short(one) for split in splits for one in videos.recordings[split]]
        return Census(pd.DataFrame(counts), [*videos.problems, *filter(None, short)])
    raise UserError(
        f"{path} holds no videos and no labels. {layouts.WHAT_IS_READ}. Give the folder that has."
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


def _count_frames(source: FrameSet, split: str) -> dict[str, int]:
    read = {kind: source.frames(split, kind) for kind in source.kinds}
    keyframes, boxed, masked = (read.get(kind, []) for kind in ("cvs", "boxes", "masks"))
    positives = zip(CRITERIA.items(), count_positives(keyframes).tolist(), strict=True)
    return {
        "videos": len({frame.video for frames in read.values() for frame in frames}),
        **source.extra_counts(split),
        "CVS keyframes": len(keyframes),
        **{f"  {code.upper()} {name}": count for (code, name), count in positives},
        "box frames": len(boxed),
        "  boxes": _count_instances(boxed),
        "  frames with none": sum(not frame.instances for frame in boxed),
        "mask frames": len(masked),
        "  masks": _count_instances(masked),
    }


def _count_instances(frames: list[Frame]) -> int:
    return sum(len(frame.instances or ()) for frame in frames)
