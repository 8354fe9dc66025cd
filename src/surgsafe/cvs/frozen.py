"""A trained detector that stage 2 cannot change."""

from typing import Self

import torch
from torch import Tensor, nn

from surgsafe.detectors.base import Detector
from surgsafe.structures import Detections


class FrozenDetector(nn.Module):
    def __init__(self, detector: Detector) -> None:
        super().__init__()
        self.detector = detector.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    @torch.no_grad()
    def forward(self, images: Tensor) -> Detections:
        return self.detector(images).detections
