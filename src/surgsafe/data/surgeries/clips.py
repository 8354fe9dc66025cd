"""Batches from sampled videos: clips for the sequence networks, tuples for temporal coherence."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from surgsafe.data.cache import Rows
from surgsafe.data.surgeries.recordings import Recording

NEAR, FAR = 15, 120  # seconds: at most, and at least


class Video(NamedTuple):
    name: str
    seconds: int
    phases: np.ndarray | None
    rows: Rows  # its frames, or what the first `depth` layers of a network make of them
    depth: int = 0


class Clip(NamedTuple):
    """Frames of one video in order of time. A video's clips follow one another."""

    inputs: Tensor  # [T, ...]: frames, or features if `depth` is above 0
    depth: int
    seconds: Tensor  # [T]
    is_first: bool
    name: str
    # For targets and scores alone: no estimate may depend on these.
    video: int  # its index in its split
    duration: int
    phases: Tensor | None  # [T]


class Clips(Dataset[Clip]):
    """Every second in order or, given `rng`, every `stride`-th of shuffled videos."""

    def __init__(
        self,
        videos: Sequence[Video],
        length: int,
        prepare: Callable[[Video], Video] = lambda video: video,
        stride: int = 1,
        rng: np.random.Generator | None = None,
    ) -> None:
        self.videos, self.prepare = videos, prepare
        self.clips: list[tuple[int, bool, Tensor]] = []
        for index in rng.permutation(len(videos)).tolist() if rng else range(len(videos)):
            # Every start gives the same number of frames, so that all epochs are equally long.
            count = max(videos[index].seconds // stride, 1)
            starts = videos[index].seconds - stride * (count - 1)
            seconds = (int(rng.integers(starts)) if rng else 0) + stride * torch.arange(count)
            self.clips += [(index, n == 0, part) for n, part in enumerate(seconds.split(length))]

    def __len__(self) -> int:
        return len(self.clips)

    def __getitem__(self, item: int) -> Clip:
        index, is_first, seconds = self.clips[item]
        video = self.prepare(self.videos[index])
        phases = None if video.phases is None else torch.from_numpy(video.phases)[seconds]
        inputs = video.rows.read(seconds)
        return Clip(
            inputs, video.depth, seconds, is_first, video.name, index, video.seconds, phases
        )


class Tuples(Dataset[tuple[str, Tensor]]):
    """A video's name and its frames at t, t + d, t + 2d and t + G, [4, 3, H, W]."""

    def __init__(
        self, videos: Sequence[Video], per_video: int, near: int, far: int, rng: np.random.Generator
    ) -> None:
        chosen = [videos[index] for index in rng.permutation(len(videos) * per_video) // per_video]
        self.tuples = [
            (video, coherence_seconds(video.seconds, near, far, rng)) for video in chosen
        ]

    def __len__(self) -> int:
        return len(self.tuples)

    def __getitem__(self, item: int) -> tuple[str, Tensor]:
        video, seconds = self.tuples[item]
        return video.name, video.rows.read(seconds)


def too_short(recording: Recording, far: int = FAR) -> str | None:
    if recording.seconds > far:
        return None
    return (
        f"{recording.name} lasts {recording.seconds} s, and temporal coherence needs frames "
        f"{far} s apart. Take it out: it is hardly a whole surgery."
    )


def coherence_seconds(duration: int, near: int, far: int, rng: np.random.Generator) -> Tensor:
    """Random t, t + d, t + 2d and t + G within a video, with 0 < |d| <= near and |G| >= far."""
    t, other = rng.permutation(np.sort(rng.integers(duration - far, size=2)) + np.array([0, far]))
    step = rng.integers(1, near + 1) * rng.choice([-1, 1])
    step = step if 0 <= t + 2 * step < duration else -step
    return torch.tensor([t, t + step, t + 2 * step, other])
