"""The convolutional part of the original DeepCVS network, whose sixth layer is the linear one."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from surgsafe.backbone import ImageNetwork

WIDTHS = (16, 32, 64, 128, 256)


class SixLayers(ImageNetwork):
    def __init__(self, inputs: int = 3) -> None:
        super().__init__()
        self.channels = [WIDTHS[-1]]
        self.blocks = nn.Sequential()
        for before, after in pairwise([inputs, *WIDTHS]):
            convolution = nn.Conv2d(before, after, kernel_size=3, padding=1, bias=False)
            self.blocks.extend([convolution, nn.BatchNorm2d(after), nn.ReLU(), nn.MaxPool2d(2)])

    def forward(self, standardised: Tensor) -> list[Tensor]:
        return [self.blocks(standardised.contiguous(memory_format=torch.channels_last))]
