"""What the rest of the library may assume about a detector."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from surgsafe.structures import Detections, Objects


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
    features: VisualFeatures
    losses: dict[str, Tensor]  # empty unless true objects were given


class Detector(nn.Module, ABC):
    """Finds at most `max_detections` objects in each frame. Constructors download nothing."""

    max_detections: int
    feature_width: int

    @abstractmethod
    def forward(self, images: Tensor, truth: Objects | None = None) -> DetectorOutput:
        """Detect, and compute the losses if there is a truth. The detections never depend on it."""

    @abstractmethod
    def feature_extractor(self) -> nn.Module:
        """The part that maps images to `VisualFeatures`, of which stage 2 trains a copy."""

    @abstractmethod
    def load_pretrained(self) -> None:
        """Load the weights that training starts from."""


def stack_padded(per_frame: Sequence[Tensor], slots: int) -> Tensor:
    """Stack [n, ...] tensors into [B, slots, ...], with zeros as padding."""
    return torch.stack(
        [F.pad(rows, (0, 0) * (rows.ndim - 1) + (0, slots - len(rows))) for rows in per_frame]
    )
