"""DeepCVS and LayoutCVS: a classifier on the detector's class layout (Algorithms 1 and 2)."""

from collections.abc import Callable

import torch
from torch import Tensor

from surgsafe.backbone import ImageNetwork, standardise
from surgsafe.cvs.base import Assessment, Canvas
from surgsafe.cvs.classifier import Classifier
from surgsafe.cvs.frozen import FrozenDetector
from surgsafe.graphs.encoder import LatentGraphEncoder
from surgsafe.layout import class_layout
from surgsafe.settings import Fraction
from surgsafe.structures import CLASSES, Detections, Size, size_of


class DeepCVS(Classifier):
    """Classifies the image joined with its layout; without `sees_image`, the layout alone.

    Args:
        min_score: Weaker detections stay out of the layout, which cannot show their doubt.
    """

    def __init__(
        self,
        encoder: LatentGraphEncoder,
        backbone: Callable[..., ImageNetwork],
        pretrained: bool = True,
        sees_image: bool = True,
        min_score: Fraction = 0,
    ) -> None:
        super().__init__(backbone(inputs=3 * sees_image + len(CLASSES)), pretrained)
        self.frozen, self.sees_image = FrozenDetector(encoder.detector), sees_image
        self.min_score = min_score
        self.canvas_shape = self.canvas_shape._replace(layout_channels=len(CLASSES))

    def forward(self, images: Tensor) -> Assessment:
        detections = self.frozen(images)
        inputs = self._layout(detections, size_of(images), size_of(images))
        if self.sees_image:
            inputs = torch.cat([standardise(images), inputs], dim=1)
        return self.assess(inputs, detections)

    def canvas(self, assessment: Assessment, image_size: Size, size: Size) -> Canvas:
        assert assessment.detections is not None
        layout = self._layout(assessment.detections, image_size, size)
        return Canvas(layout, regions=layout.amax(dim=1, keepdim=True))

    def _layout(self, found: Detections, image_size: Size, size: Size) -> Tensor:
        return class_layout(found.only(found.scores >= self.min_score), image_size, size)
