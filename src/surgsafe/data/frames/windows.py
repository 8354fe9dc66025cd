"""Labelled frames as the paths of their last seconds, for heads that learn on cached features."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils.data import DataLoader

from surgsafe.data.frames.module import LabelledData
from surgsafe.data.records import Frame, votes_of
from surgsafe.structures import Size

log = logging.getLogger(__name__)


class Windows(NamedTuple):
    """A batch whose images have not been read."""

    images: list[list[Path | None]]  # for each frame: a path a second, its own last
    size: Size
    keys: Tensor  # as in `Frames`
    votes: Tensor


class WindowData(LabelledData):
    """Each window has `history` seconds before its frame. Nothing is augmented."""

    def load(self, splits: Sequence[str]) -> str:
        fingerprint = super().load(splits)
        frames = [frame for split in splits for frame in self.frames[split]]
        is_there = [
            path is not None for f in frames for path in self.history(f, self.history_seconds)
        ]
        if is_there and (share := sum(is_there) / len(is_there)) < 0.5:
            log.warning(
                "Only %.0f%% of the seconds before the labelled frames are in %s, so a temporal "
                "head has little to read. Add those frames, or check the frame rate.",
                100 * share,
                self.root,
            )
        return fingerprint

    def _loader(self, frames: list[Frame], batch_size: int, *_: Any) -> DataLoader:
        return DataLoader(frames, batch_size, collate_fn=self._windows, generator=torch.Generator())  # type: ignore[arg-type]

    def _windows(self, frames: list[Frame]) -> Windows:
        images = [[*self.history(frame, self.history_seconds), frame.image] for frame in frames]
        keys = torch.tensor([[frame.video, frame.number] for frame in frames])
        return Windows(images, self.size, keys, votes_of(frames))
