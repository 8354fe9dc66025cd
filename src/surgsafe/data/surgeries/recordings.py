"""One surgery on disk, as a video file or as a folder of frames."""

import hashlib
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from torch import Tensor

from surgsafe.data.cache import remembered
from surgsafe.data.frames.stills import length_and_content
from surgsafe.data.images import read_image
from surgsafe.data.integrity import inspect_image
from surgsafe.data.surgeries.phases import FRAME_RATE
from surgsafe.data.video import each_second
from surgsafe.errors import UserError

NUMBERED_FRAME = re.compile(r"(?!\.)(?:.*\D)?(\d+)\.(?:png|jpe?g)", re.IGNORECASE)


class Recording(NamedTuple):
    name: str
    seconds: int
    content: str  # a hash of the pictures' bytes
    phases: np.ndarray | None  # for each second
    pictures: Callable[[], Iterator[Tensor]]  # one for each second, [3, H, W]


def from_video(path: Path, phases: np.ndarray | None) -> Recording:
    length, content = length_and_content(path)
    seconds = _agreed_length(path, length, phases)
    return Recording(path.stem, seconds, content, phases, partial(each_second, path, seconds))


def from_frames(folder: Path, phases: np.ndarray | None, frame_rate: float | None) -> Recording:
    files = numbered_frames(folder)
    first, count = min(files), max(files) - min(files) + 1
    if count != len(files):
        missing = next(number for number in range(first, first + count) if number not in files)
        raise UserError(f"{folder} lacks frame {missing}. Extract this video's frames again.")
    rate = frame_rate or _infer_rate(folder, count, phases)
    seconds = _agreed_length(folder, max(round(count / rate), 1), phases)
    sampled = [files[first + min(int(second * rate), count - 1)] for second in range(seconds)]

    def hash_of_all() -> str:
        return hashlib.sha256(repr([inspect_image(path) for path in sampled]).encode()).hexdigest()

    content = remembered(sampled, hash_of_all)
    return Recording(folder.name, seconds, content, phases, lambda: map(read_image, sampled))


def numbered_frames(folder: Path) -> dict[int, Path]:
    matches = ((NUMBERED_FRAME.fullmatch(path.name), path) for path in sorted(folder.iterdir()))
    return {int(match[1]): path for match, path in matches if match}


def _infer_rate(folder: Path, count: int, phases: np.ndarray | None) -> float:
    """The file names are the same at 1 and at 25 frames a second; only the labels can tell."""
    for rate in (1, FRAME_RATE):
        if phases is not None and abs(round(count / rate) - len(phases)) <= 1:
            return rate
    reason = "no labels" if phases is None else f"labels for {len(phases)} s"
    raise UserError(
        f"{folder} has {count} frames and {reason}, so its frame rate is unclear. "
        "Give it: data.frame_rate=N to `train`, and --frame-rate N to other commands."
    )


def _agreed_length(source: Path, seconds: int, phases: np.ndarray | None) -> int:
    """Decoders differ by a frame or two, so the labels decide where they are within a second."""
    if phases is None:
        return seconds
    if abs(seconds - len(phases)) > 1:
        raise UserError(
            f"{source} lasts {seconds} s, but its phase labels cover {len(phases)} s. "
            "Restore whichever is incomplete."
        )
    return len(phases)
