"""From labelled frames on disk to batches."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import Dataset, default_collate
from torchvision.ops import clip_boxes_to_image
from torchvision.transforms.v2 import InterpolationMode
from torchvision.transforms.v2.functional import resize

from surgsafe.boxes import rescale
from surgsafe.data.frames.augment import (
    Augmentation,
    Steps,
    change_images,
    drop_degenerate,
    move_objects,
)
from surgsafe.data.images import instance_masks, read_image, read_semantic
from surgsafe.data.records import Frame
from surgsafe.layout import paint_semantic
from surgsafe.structures import CRITERIA, Frames, Objects, Size, size_of


class Unfinished(NamedTuple):
    """Frames whose objects have taken their steps of augmentation, and whose pixels have not."""

    frames: Frames
    steps: list[Steps]  # for each frame

    def finished(self) -> Frames:
        return self.frames._replace(images=change_images(self.frames.images, self.steps))


@dataclass(frozen=True)
class FrameDataset(Dataset[Frames]):
    """One epoch's frames. Augmentation depends on the seed, the epoch and the frame alone.

    Items are unchanged frames: `batch` and `unfinished_batch` collate and augment them.
    """

    frames: Sequence[Frame]
    size: Size
    with_masks: bool = False
    augmentation: Augmentation | None = None
    seed: int = 0
    epoch: int = 0

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, index: int) -> Frames:
        frame = self.frames[index]
        stored = read_image(frame.image)
        image, objects = resize(stored, list(self.size)), self._objects(frame, size_of(stored))
        return Frames(
            images=image,
            keys=torch.tensor([frame.video, frame.number]),
            stored_sizes=torch.tensor(size_of(stored)),
            votes=torch.tensor(frame.votes or [nan] * len(CRITERIA)),
            annotated=torch.tensor(frame.instances is not None),
            objects=objects,
        )

    def unfinished_batch(self, frames: list[Frames]) -> Unfinished:
        steps = [self._steps(*frame.keys.tolist()) for frame in frames]
        moved = [
            frame._replace(objects=move_objects(frame.objects, own, self.size))
            for frame, own in zip(frames, steps, strict=True)
        ]
        return Unfinished(collate(moved), steps)

    def batch(self, frames: list[Frames]) -> Frames:
        return self.unfinished_batch(frames).finished()

    def _steps(self, video: int, number: int) -> Steps:
        rng = np.random.default_rng([self.seed, self.epoch, video, number])
        return self.augmentation.draw(self.size, rng) if self.augmentation else []

    def _objects(self, frame: Frame, stored_size: Size) -> Objects:
        instances = frame.instances or ()
        boxes = torch.tensor([instance.box for instance in instances]).view(-1, 4)
        labels = torch.tensor([instance.label for instance in instances], dtype=torch.long)
        boxes = clip_boxes_to_image(rescale(boxes, stored_size, self.size), self.size)
        if not self.with_masks:
            return drop_degenerate(Objects(boxes, labels))
        masks = instance_masks(instances, stored_size)
        semantic = (
            read_semantic(frame.semantic) if frame.semantic else paint_semantic(masks, labels)
        )
        layers = torch.cat([semantic[None], masks.byte()])
        layers = resize(layers, list(self.size), InterpolationMode.NEAREST_EXACT)
        return drop_degenerate(Objects(boxes, labels, layers[1:].bool(), layers[0]))


def collate(frames: list[Frames]) -> Frames:
    """Stack single frames, and pad their objects to a common number."""

    def padded(per_frame: Sequence[Tensor]) -> Tensor:
        return pad_sequence(list(per_frame), batch_first=True)

    *fields, objects = zip(*frames, strict=True)
    boxes, labels, masks, semantic = zip(*objects, strict=True)
    batched = Objects(padded(boxes), padded(labels))
    if masks[0] is not None:
        batched = batched._replace(masks=padded(masks), semantic=torch.stack(semantic))
    images, keys, stored_sizes, votes, annotated = (default_collate(list(f)) for f in fields)
    return Frames(images, keys, stored_sizes, votes, annotated, batched)
