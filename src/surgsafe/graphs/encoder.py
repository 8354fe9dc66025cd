"""The latent graph encoder, which stage 1 trains."""

from collections.abc import Callable

from torch import Tensor, nn

from surgsafe.detectors.base import Detector, DetectorOutput
from surgsafe.graphs.head import GraphHead
from surgsafe.structures import LatentGraph, Objects, size_of


class LatentGraphEncoder(nn.Module):
    """A detector and, if it finds objects, a graph head. They share one pass of the backbone."""

    def __init__(self, detector: Detector, graph_head: Callable[..., GraphHead]) -> None:
        super().__init__()
        self.detector = detector
        self.graph_head = (
            graph_head(detector.feature_width, with_masks=detector.finds == "masks")
            if detector.max_detections
            else None
        )

    def forward(
        self, images: Tensor, truth: Objects | None = None
    ) -> tuple[DetectorOutput, LatentGraph | None]:
        found = self.detector(images, truth)
        if self.graph_head is None:
            return found, None
        return found, self.graph_head(found.detections, found.features, size_of(images))
