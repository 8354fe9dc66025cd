"""Frames taken from video files. They go to the cache, as the data's folder may be read-only."""

import hashlib
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import numpy as np
from filelock import FileLock
from PIL import Image

from surgsafe.data.cache import cache_folder, remembered
from surgsafe.data.video import count_seconds, frame_times, pictures_at
from surgsafe.files import atomic, content_hash


def length_and_content(video: Path) -> tuple[int, str]:
    """Its seconds, and its checksum."""
    return remembered([video], lambda: (count_seconds(video), content_hash(video)))


class Stills:
    """Of one video. Their names come from its content, so they cannot go stale."""

    def __init__(self, video: Path) -> None:
        self.video = video
        self.seconds, self.content = length_and_content(video)

    @cached_property
    def folder(self) -> Path:
        return cache_folder() / "stills" / self.content[:32]

    @cached_property
    def frame_times(self) -> np.ndarray:
        return np.array(remembered([self.video], lambda: frame_times(self.video), topic="times"))

    def path_at(self, time: float) -> Path:
        return self.folder / f"{round(1000 * time)}ms.jpg"

    def take(self, times: Iterable[float]) -> None:
        due = {path: time for time in sorted(times) if not (path := self.path_at(time)).exists()}
        if not due:
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder.with_suffix(".lock")):
            for path, picture in zip(due, pictures_at(self.video, list(due.values())), strict=True):
                if not path.exists():  # or another process took it meanwhile
                    with atomic(path) as draft:
                        image = Image.fromarray(picture.permute(1, 2, 0).numpy())
                        image.save(draft, quality=95, subsampling=0)


def origin_of(image: Path) -> str | None:
    """For a still, a checksum of its video and time. Its own bytes depend on the encoder."""
    if image.parent.parent != cache_folder() / "stills":
        return None
    return hashlib.sha256(f"{image.parent.name}/{image.stem}".encode()).hexdigest()
