"""A backbone with a feature pyramid, and the visual features that it gives."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import FeaturePyramidNetwork

from surgsafe.backbone import Backbone, ImageNetwork, pad_to_multiple, standardise
from surgsafe.detectors.roi_align import crop_boxes, mean_after_convolutions, mean_in_boxes
from surgsafe.errors import UserError
from surgsafe.structures import Detections, size_of


class Pyramid(NamedTuple):
    """Feature maps from fine to coarse. Nodes and edges take the mean inside their boxes."""

    maps: list[Tensor]
    strides: tuple[int, ...]

    def of_nodes(self, detections: Detections) -> Tensor:
        return mean_in_boxes(self.maps, self.strides, detections.boxes)

    def of_edges(self, boxes: Tensor, first: Tensor, second: Tensor) -> Tensor:
        return mean_in_boxes(self.maps, self.strides, boxes)

    def of_frames(self) -> Tensor:
        return self.maps[-1].mean(dim=(2, 3))

    def only(self, frames: slice) -> "Pyramid":
        return self._replace(maps=[level[frames] for level in self.maps])

    def crop(self, boxes: Sequence[Tensor], bins: int) -> Tensor:
        return crop_boxes(self.maps, self.strides, boxes, bins)


class UnfinishedPyramid(NamedTuple):
    """A pyramid before its output convolutions, which the means in boxes do not need run."""

    maps: list[Tensor]
    strides: tuple[int, ...]
    convolutions: list[nn.Conv2d]

    def of_nodes(self, detections: Detections) -> Tensor:
        return mean_after_convolutions(self.maps, self.convolutions, self.strides, detections.boxes)

    def of_edges(self, boxes: Tensor, first: Tensor, second: Tensor) -> Tensor:
        return mean_after_convolutions(self.maps, self.convolutions, self.strides, boxes)

    def of_frames(self) -> Tensor:
        return self.convolutions[-1](self.maps[-1]).mean(dim=(2, 3))

    def finished(self) -> Pyramid:
        maps = [layer(level) for layer, level in zip(self.convolutions, self.maps, strict=True)]
        return Pyramid(maps, self.strides)


class PyramidNetwork(nn.Module):
    def __init__(
        self, backbone: str | Callable[..., ImageNetwork], strides: Sequence[int], width: int
    ) -> None:
        super().__init__()
        if any(coarser != 2 * finer for finer, coarser in pairwise(strides)):
            raise UserError(f"detector.strides is {strides}. Make each twice the one before.")
        self.backbone = (
            Backbone(backbone, strides).freeze_first_stage()
            if isinstance(backbone, str)
            else backbone(strides=strides)
        )
        self.fpn = FeaturePyramidNetwork(self.backbone.channels, width)

    def forward(self, images: Tensor, detections: Detections | None = None) -> UnfinishedPyramid:
        strides = self.backbone.strides
        stages = self.backbone(pad_to_multiple(standardise(images), strides[-1]))
        maps = [layer(stage) for layer, stage in zip(self.fpn.inner_blocks, stages, strict=True)]
        for level in reversed(range(len(maps) - 1)):
            maps[level] += F.interpolate(maps[level + 1], size_of(maps[level]))
        return UnfinishedPyramid(maps, strides, [block[0] for block in self.fpn.layer_blocks])
