"""A trained detector that stage 2 cannot change."""

from collections.abc import Callable
from typing import Self

import torch
from torch import Tensor, nn

from surgsafe.detectors.base import Detector
from surgsafe.structures import Detections

Detect = Callable[[Tensor], Detections]


class FrozenDetector(nn.Module):
    """A training may set `recall`, which gives earlier detections of the images or else detects."""

    def __init__(self, detector: Detector) -> None:
        super().__init__()
        self.detector = detector.requires_grad_(False).eval()
        self.recall: Callable[[Tensor, Detect], Detections] | None = None

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    @torch.no_grad()
    def forward(self, images: Tensor) -> Detections:
        return self.recall(images, self._detect) if self.recall else self._detect(images)

    def _detect(self, images: Tensor) -> Detections:
        return self.detector(images).detections
