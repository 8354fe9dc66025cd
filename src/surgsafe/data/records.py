"""A labelled frame as it is known before its image is read, whichever data set it is from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor

from surgsafe.structures import CRITERIA, is_achieved

SPLITS = ("train", "val", "test")
Labels = Literal["cvs", "boxes", "masks"]


@dataclass(frozen=True)
class RunLengths:
    size: tuple[int, int]
    counts: str | list[int]


Outline = RunLengths | list[list[float]]  # COCO's two forms: run lengths, or polygons


@dataclass(frozen=True)
class Instance:
    label: int  # index into CLASSES
    box: tuple[float, float, float, float]
    outline: Outline | None = None


@dataclass(frozen=True)
class Frame:
    video: int
    number: int
    image: Path
    votes: tuple[float, float, float] | None = None
    instances: tuple[Instance, ...] | None = None  # None if nobody looked; () if nothing is there
    semantic: Path | None = None


def votes_of(frames: list[Frame]) -> Tensor:
    """[frames, 3], for frames that all have CVS labels."""
    return torch.tensor([frame.votes for frame in frames]).view(-1, len(CRITERIA))


def count_positives(frames: list[Frame]) -> Tensor:
    return is_achieved(votes_of(frames)).sum(dim=0)
