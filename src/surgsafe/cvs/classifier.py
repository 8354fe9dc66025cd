"""The plain baseline: a convolutional network, pooling and a linear layer (section 4.1)."""

from torch import Tensor, nn

from surgsafe.backbone import ImageNetwork, standardise
from surgsafe.cvs.base import Assessment, CanvasShape, CVSMethod
from surgsafe.structures import CRITERIA, Detections


class Classifier(CVSMethod):
    canvas_shape: CanvasShape

    def __init__(self, backbone: ImageNetwork, pretrained: bool = True) -> None:
        super().__init__()
        self.backbone, self.pretrained = backbone, pretrained
        self.embedding_width = backbone.channels[-1]
        self.classifier = nn.Linear(backbone.channels[-1], len(CRITERIA))
        self.canvas_shape = CanvasShape.of_whole_frame(self.embedding_width)

    def load_pretrained(self) -> None:
        if self.pretrained:
            self.backbone.load_pretrained()

    def forward(self, images: Tensor) -> Assessment:
        return self.assess(standardise(images))

    def assess(self, inputs: Tensor, detections: Detections | None = None) -> Assessment:
        pooled = self.backbone(inputs)[-1].mean(dim=(2, 3))
        return Assessment(self.classifier(pooled), pooled[:, None], detections, embedding=pooled)
