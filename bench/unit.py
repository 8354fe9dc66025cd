"""The unit I: one forward pass of torchvision's ResNet-50 on a 224x399 frame, in 32 bits."""

import torch
from torchvision.models import resnet50

from bench.timing import Setup

PASSES = 5


class Unit:
    """Always on the CPU."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup._replace(repeats=1 + PASSES)
        self.network, self.frame = resnet50().eval(), torch.randn(1, 3, 224, 399)

    @torch.inference_mode()
    def samples(self) -> list[float]:
        return self.setup.repeated(lambda: self.network(self.frame))[1:]
