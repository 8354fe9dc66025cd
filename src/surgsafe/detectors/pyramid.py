"""A backbone with a feature pyramid, and the visual features that it gives."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from torch import Tensor, nn
from torchvision.ops import FeaturePyramidNetwork

from surgsafe.backbone import Backbone, pad_to_multiple, standardise
from surgsafe.detectors.roi_align import crop_boxes, mean_in_boxes
from surgsafe.errors import UserError
from surgsafe.structures import Detections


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

    def only(self, frame: int) -> "Pyramid":
        return self._replace(maps=[level[frame : frame + 1] for level in self.maps])

    def crop(self, boxes: Sequence[Tensor], bins: int) -> Tensor:
        return crop_boxes(self.maps, self.strides, boxes, bins)


class PyramidNetwork(nn.Module):
    def __init__(self, backbone: str, strides: Sequence[int], width: int) -> None:
        super().__init__()
        if any(coarser != 2 * finer for finer, coarser in pairwise(strides)):
            raise UserError(f"detector.strides is {strides}. Make each twice the one before.")
        self.backbone = Backbone(backbone, strides).freeze_first_stage()
        self.fpn = FeaturePyramidNetwork(self.backbone.channels, width)

    def forward(self, images: Tensor, detections: Detections | None = None) -> Pyramid:
        strides = self.backbone.strides
        padded = pad_to_multiple(standardise(images), strides[-1])
        levels = {str(level): maps for level, maps in enumerate(self.backbone(padded))}
        return Pyramid(list(self.fpn(levels).values()), strides)
