"""The SPADE image decoder (Park et al. 2019)."""

from collections.abc import Sequence
from itertools import pairwise

import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from surgsafe.structures import size_of


def _conv(inputs: int, outputs: int, bias: bool = True) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel_size=3, padding=1, bias=bias)


class Spade(nn.Module):
    """Normalises, then scales and shifts each position by what the condition holds there."""

    def __init__(self, channels: int, condition: int, hidden: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(channels, affine=False)
        self.modulation = nn.Sequential(
            _conv(condition, hidden), nn.ReLU(inplace=True), _conv(hidden, 2 * channels)
        )

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        scale, shift = self.modulation(condition).chunk(2, dim=1)
        return F.leaky_relu(self.norm(x) * (1 + scale) + shift, 0.2, inplace=True)


class SpadeBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, condition: int, hidden: int) -> None:
        super().__init__()
        self.first_norm = Spade(inputs, condition, hidden)
        self.first_conv = _conv(inputs, outputs, bias=False)
        self.second_norm = Spade(outputs, condition, hidden)
        self.second_conv = _conv(outputs, outputs)
        self.shortcut = nn.Conv2d(inputs, outputs, kernel_size=1, bias=False)

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        residual = self.first_conv(self.first_norm(x, condition))
        return self.shortcut(x) + self.second_conv(self.second_norm(residual, condition))


class SpadeDecoder(nn.Module):
    """Grows an RGB image in [0, 1] of its condition's size, doubling it before each block."""

    def __init__(self, condition: int, channels: Sequence[int]) -> None:
        super().__init__()
        hidden = 2 * channels[-1]
        self.stem = _conv(condition, channels[0])
        self.blocks = nn.ModuleList(
            SpadeBlock(inputs, outputs, condition, hidden)
            for inputs, outputs in pairwise([channels[0], *channels])
        )
        self.to_rgb = _conv(channels[-1], 3)

    def forward(self, condition: Tensor) -> Tensor:
        pyramid = [condition]
        for _ in self.blocks:
            pyramid.append(F.avg_pool2d(pyramid[-1], 2))
        x = self.stem(pyramid.pop())
        for block, level in zip(self.blocks, reversed(pyramid), strict=True):
            # Recomputing each block in the backward pass saves most of the decoder's memory.
            x = checkpoint(block, F.interpolate(x, size_of(level)), level, use_reentrant=False)
        return self.to_rgb(F.leaky_relu(x, 0.2)).sigmoid()
