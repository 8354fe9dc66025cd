"""A linear layer on any timm network's own summary of the frame."""

from torch import Tensor, nn

from surgsafe.backbone import standardise
from surgsafe.cvs.base import Assessment, CanvasShape, TwoPartMethod
from surgsafe.encoder import Encoder
from surgsafe.structures import CRITERIA


class EncoderCVS(TwoPartMethod):
    def __init__(self, backbone: Encoder) -> None:
        super().__init__()
        self.backbone, self.embedding_width = backbone, backbone.pooled_width
        self.canvas_shape = CanvasShape.of_whole_frame(self.embedding_width)
        self.norm = nn.LayerNorm(self.embedding_width, elementwise_affine=False)
        self.classifier = nn.Linear(self.embedding_width, len(CRITERIA))
        nn.init.zeros_(self.classifier.weight)  # a random head would pull the features about

    def load_pretrained(self) -> None:
        self.backbone.load_pretrained()

    def forward(self, images: Tensor) -> Assessment:
        embedding = self.embed(images)
        return Assessment(self.classifier(embedding), embedding[:, None], embedding=embedding)

    def embed(self, images: Tensor) -> Tensor:
        return self.norm(self.backbone.pooled(standardise(images)))

    def judge(self, windows: Tensor) -> Tensor:
        return self.classifier(windows[:, -1])
