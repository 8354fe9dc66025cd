"""The plain baseline: a convolutional network, pooling and a linear layer (section 4.1)."""

from torch import Tensor, nn

from surgsafe.backbone import ImageNetwork, standardise
from surgsafe.cvs.base import Assessment, Canvas, CanvasShape, CVSMethod
from surgsafe.structures import CRITERIA, Detections, Size

GRAPH_NODES = 16  # one pooled feature stands in for this many in reconstruction


class Classifier(CVSMethod):
    def __init__(self, backbone: ImageNetwork, pretrained: bool = True) -> None:
        super().__init__()
        self.backbone, self.pretrained = backbone, pretrained
        self.embedding_width = backbone.channels[-1]
        self.classifier = nn.Linear(backbone.channels[-1], len(CRITERIA))
        self.canvas_shape = CanvasShape(0, backbone.channels[-1], GRAPH_NODES)

    def load_pretrained(self) -> None:
        if self.pretrained:
            self.backbone.load_pretrained()

    def forward(self, images: Tensor) -> Assessment:
        return self.assess(standardise(images))

    def assess(self, inputs: Tensor, detections: Detections | None = None) -> Assessment:
        pooled = self.backbone(inputs)[-1].mean(dim=(2, 3))
        return Assessment(self.classifier(pooled), pooled[:, None], detections, embedding=pooled)

    def canvas(self, assessment: Assessment, image_size: Size, size: Size) -> Canvas:
        """No layout: the pooled feature covers the frame."""
        everywhere = assessment.features.new_ones(len(assessment.features), 1, *size)
        return Canvas(everywhere[:, :0], everywhere)
