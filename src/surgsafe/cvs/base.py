"""What the CVS task may assume about a method."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from torch import Tensor, nn

from surgsafe.structures import Detections, LatentGraph, Size


class Assessment(NamedTuple):
    logits: Tensor  # [B, 3]
    features: Tensor | None = None  # [B, R, F]: what reconstruction paints on R regions
    detections: Detections | None = None
    graph: LatentGraph | None = None
    embedding: Tensor | None = None  # [B, E]: what the last layer reads, for a temporal head


class Canvas(NamedTuple):
    """Where a method's features lie in the image, for reconstruction."""

    layout: Tensor  # L, [B, K, h, w]
    regions: Tensor  # [B, R, h, w]: 1 where each vector of `Assessment.features` is painted


class CanvasShape(NamedTuple):
    layout_channels: int  # K
    feature_width: int  # F
    objects_per_region: int = 1  # widens the bottleneck, so that all methods' codes are one size

    @classmethod
    def of_whole_frame(cls, feature_width: int) -> "CanvasShape":
        """No layout, and one feature that stands in for a graph's 16 nodes."""
        return cls(0, feature_width, 16)


class CVSMethod(nn.Module, ABC):
    """Scores the three criteria from images alone, so no true box can reach a score."""

    canvas_shape: CanvasShape | None = None  # if it gives features to reconstruct from
    embedding_width = 0  # E

    @abstractmethod
    def forward(self, images: Tensor) -> Assessment: ...

    def canvas(self, assessment: Assessment, image_size: Size, size: Size) -> Canvas:
        """Lay out an assessment on a grid of `size`. By default, one feature covers the frame."""
        everywhere = assessment.logits.new_ones(len(assessment.logits), 1, *size)
        return Canvas(everywhere[:, :0], everywhere)

    def follow(self, images: Tensor, past: Tensor | None) -> tuple[Assessment, Tensor | None]:
        """Assess the next seconds of a video, and say what to remember of them."""
        return self(images), None

    def skip(self, seconds: int, past: Tensor | None) -> Tensor | None:
        """What to remember after seconds that have no picture."""
        return past

    def without_structures(self, images: Tensor) -> Tensor | None:
        """The logits with nothing taken out, then without each class: [B, classes, 3], or None."""
        return None

    def load_pretrained(self) -> None:
        """Load any weights that training starts from, other than the detector's."""


class TwoPartMethod(CVSMethod):
    """A method whose head can learn alone, on features that are computed once."""

    @abstractmethod
    def embed(self, images: Tensor) -> Tensor:
        """The features of each frame, [B, F]."""

    @abstractmethod
    def judge(self, windows: Tensor) -> Tensor:
        """The logits, from the features of each frame's last seconds, [B, seconds, F].

        The frame itself comes last. A second without a picture is NaN.
        """
