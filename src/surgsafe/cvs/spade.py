"""The SPADE image decoder (Park et al. 2019)."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from surgsafe.structures import size_of


class Condition:
    """An image of C channels, each a weighted sum of M maps. It is never formed.

    Painting gives a thousand channels from a few masks. Convolution and pooling are linear, so
    the weights can go into the kernel, and the maps take the channels' place.
    """

    def __init__(self, maps: Tensor, weights: Tensor) -> None:
        self.maps, self.weights = maps, weights  # [B, M, h, w] and [B, C, M]
        self._patches = F.unfold(maps, kernel_size=3, padding=1).mT  # [B, h x w, M x 9]

    def halved(self) -> "Condition":
        return Condition(F.avg_pool2d(self.maps, 2), self.weights)

    def convolved(self, conv: nn.Conv2d) -> Tensor:
        """What a padded 3x3 convolution makes of the image, [B, O, h, w]."""
        assert conv.bias is not None
        kernels = torch.einsum("oyxc,bcm->bmyxo", conv.weight.permute(0, 2, 3, 1), self.weights)
        cells = torch.baddbmm(conv.bias, self._patches, kernels.flatten(1, 3))
        return cells.unflatten(1, size_of(self.maps)).permute(0, 3, 1, 2)


def _conv(inputs: int, outputs: int, bias: bool = True) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel_size=3, padding=1, bias=bias)


class Spade(nn.Module):
    """Normalises, then scales and shifts each position by what the condition holds there."""

    def __init__(self, channels: int, condition: int, hidden: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(channels, affine=False)
        self.modulation = nn.Sequential(
            _conv(condition, hidden), nn.ReLU(), _conv(hidden, 2 * channels)
        )

    def forward(self, x: Tensor, condition: Condition) -> Tensor:
        first, activation, second = self.modulation
        assert isinstance(first, nn.Conv2d)
        scale, shift = second(activation(condition.convolved(first))).chunk(2, dim=1)
        return F.leaky_relu(shift.addcmul(self.norm(x), 1 + scale), 0.2, inplace=True)


class SpadeBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, condition: int, hidden: int) -> None:
        super().__init__()
        self.first_norm = Spade(inputs, condition, hidden)
        self.first_conv = _conv(inputs, outputs, bias=False)
        self.second_norm = Spade(outputs, condition, hidden)
        self.second_conv = _conv(outputs, outputs)
        self.shortcut = nn.Conv2d(inputs, outputs, kernel_size=1, bias=False)

    def forward(self, x: Tensor, condition: Condition) -> Tensor:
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
        self.to(memory_format=torch.channels_last)

    def forward(self, condition: Condition) -> Tensor:
        pyramid = [condition]
        for _ in self.blocks:
            pyramid.append(pyramid[-1].halved())
        x = pyramid.pop().convolved(self.stem)
        for block, level in zip(self.blocks, reversed(pyramid), strict=True):
            x = block(F.interpolate(x, size_of(level.maps)), level)
        return self.to_rgb(F.leaky_relu(x, 0.2)).float().sigmoid()
