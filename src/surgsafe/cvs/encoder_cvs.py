"""A linear layer on any timm network's own summary of the frame."""

import torch
from torch import Tensor, nn

from surgsafe.backbone import standardise
from surgsafe.cvs.base import Assessment, CanvasShape, TwoPartMethod
from surgsafe.encoder import Encoder
from surgsafe.structures import CRITERIA


class EncoderCVS(TwoPartMethod):
    """Each feature is standardised first, since what frames share dwarfs what sets them apart.

    Args:
        peaks: Also read the peaks of a middle layer, where a small structure still shows.
    """

    def __init__(self, backbone: Encoder, peaks: bool = False) -> None:
        super().__init__()
        self.backbone, self.peaks = backbone, peaks
        self.embedding_width = backbone.pooled_width + (backbone.peaks_width if peaks else 0)
        self.canvas_shape = CanvasShape.of_whole_frame(self.embedding_width)
        self.norm = nn.BatchNorm1d(self.embedding_width, momentum=0.05, affine=False)
        self.classifier = nn.Linear(self.embedding_width, len(CRITERIA))
        nn.init.zeros_(self.classifier.weight)  # a random head would pull the features about
        nn.init.constant_(self.classifier.bias, -1.5)  # about one frame in six is positive

    def load_pretrained(self) -> None:
        self.backbone.load_pretrained()

    def forward(self, images: Tensor) -> Assessment:
        embedding = self._standardised(self.embed(images))
        return Assessment(self.classifier(embedding), embedding[:, None], embedding=embedding)

    def embed(self, images: Tensor) -> Tensor:
        if self.peaks:
            return torch.cat(self.backbone.pooled_and_peaks(standardise(images)), dim=1)
        return self.backbone.pooled(standardise(images))

    def judge(self, windows: Tensor) -> Tensor:
        return self.classifier(self._standardised(windows[:, -1]))

    def _standardised(self, features: Tensor) -> Tensor:
        return self.norm.train(self.training and len(features) > 1)(features)  # one has no spread
