"""What the rest of the library may assume about a detector."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from surgsafe.backbone import ImageNetwork
from surgsafe.structures import Detections, Objects

# Where training starts: a path is a local copy of the detector's COCO weights.
Weights = Literal["coco", "imagenet", "random"] | Path
Finds = Literal["boxes", "masks", "classes"]  # of objects, of objects with boxes, or of pixels


class VisualFeatures(Protocol):
    """The visual features of a batch, from which the graph's nodes and edges take theirs."""

    def of_nodes(self, detections: Detections) -> Tensor:
        """h_i of equation 1, [B, N, F]."""

    def of_edges(self, boxes: Tensor, first: Tensor, second: Tensor) -> Tensor:
        """h_ij of equation 3, [B, M, F], given the edges' boxes and the features of their ends."""

    def of_frames(self) -> Tensor:
        """One vector for each frame, [B, F]."""


class DetectorOutput(NamedTuple):
    detections: Detections  # carry no gradient
    features: VisualFeatures | None  # None if the detector finds no objects to attach them to
    losses: dict[str, Tensor]  # empty unless true objects were given


class Detector(nn.Module, ABC):
    """Finds at most `max_detections` objects in each frame. Constructors download nothing."""

    def __init__(
        self, finds: Finds, weights: Weights, feature_width: int, max_detections: int
    ) -> None:
        super().__init__()
        self.finds, self.weights = finds, weights
        self.feature_width, self.max_detections = feature_width, max_detections

    @abstractmethod
    def forward(self, images: Tensor, truth: Objects | None = None) -> DetectorOutput:
        """Detect, and compute the losses if there is a truth. The detections never depend on it."""

    @abstractmethod
    def load_coco(self, copy: Path | None) -> None:
        """Load all the layers that fit our classes, from the publisher or from a local copy."""

    def trainable_copy(self) -> nn.Module:
        """For stage 2: a new module from images and their detections to `VisualFeatures`."""
        raise NotImplementedError

    @property
    def backbone(self) -> ImageNetwork:
        return next(module for module in self.modules() if isinstance(module, ImageNetwork))

    def load_pretrained(self) -> None:
        if self.weights == "imagenet":
            self.backbone.load_pretrained()
        elif self.weights != "random":
            self.load_coco(None if self.weights == "coco" else self.weights)


def stack_padded(per_frame: Sequence[Tensor], slots: int) -> Tensor:
    """Stack [n, ...] tensors into [B, slots, ...], with zeros as padding."""
    return torch.stack(
        [F.pad(rows, (0, 0) * (rows.ndim - 1) + (0, slots - len(rows))) for rows in per_frame]
    )
