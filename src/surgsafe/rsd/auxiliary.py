"""The auxiliary tasks: what a network is asked about each frame besides the time left."""

from abc import ABC, abstractmethod

import torch
import torch.nn.functional as F
from pydantic import PositiveInt
from torch import Tensor

from surgsafe.data.surgeries.clips import Clip
from surgsafe.data.surgeries.phases import PHASES
from surgsafe.errors import UserError
from surgsafe.rsd.models import Segmenter


class Auxiliary(ABC):
    outputs: int

    @abstractmethod
    def truth(self, clip: Clip) -> Tensor:
        """The answer for each frame of a clip, [T]."""

    def loss(self, logits: Tensor, clip: Clip) -> Tensor:
        return F.cross_entropy(logits, self.truth(clip))

    def answer(self, logits: Tensor) -> Tensor:
        return logits.argmax(dim=1)


class Uniform(Auxiliary):
    def __init__(self, segments: PositiveInt = 10) -> None:
        self.outputs = segments

    def truth(self, clip: Clip) -> Tensor:
        return clip.seconds * self.outputs // clip.duration


class Progress(Auxiliary):
    outputs = 1

    def truth(self, clip: Clip) -> Tensor:
        return clip.seconds / clip.duration

    def loss(self, logits: Tensor, clip: Clip) -> Tensor:
        return F.smooth_l1_loss(self.answer(logits), self.truth(clip))

    def answer(self, logits: Tensor) -> Tensor:
        return logits[:, 0].sigmoid()


class Phase(Auxiliary):
    outputs = len(PHASES)

    def truth(self, clip: Clip) -> Tensor:
        if clip.phases is None:
            raise UserError(f"This needs phase_annotations/{clip.name}-phase.txt. Add the file.")
        return clip.phases


class Segments(Auxiliary):
    """The labels that a segmenter holds, which exist for training videos alone."""

    def __init__(self, segmenter: Segmenter) -> None:
        self.segmenter, self.outputs = segmenter, segmenter.labels

    def truth(self, clip: Clip) -> Tensor:
        segmentation = self.segmenter.segmentation
        if segmentation.lengths[clip.video : clip.video + 1].sum() != clip.duration:
            raise UserError("The segmentation is of other videos. Leave segmentation_run unset.")
        labels = torch.from_numpy(segmentation.labels(clip.video))
        return labels.to(clip.seconds.device)[clip.seconds]
