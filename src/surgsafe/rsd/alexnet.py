"""The AlexNet-style CNN, whose seven layers can be frozen, cached and handed on one by one."""

from collections import OrderedDict
from pathlib import Path
from typing import Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torchvision.models import AlexNet_Weights

from surgsafe.backbone import standardise
from surgsafe.errors import UserError
from surgsafe.settings import Fraction
from surgsafe.weights import load_strictly, torchvision_weights, under

# Each layer, and its name in torchvision's AlexNet
LAYERS = {
    "conv1": "features.0",
    "conv2": "features.3",
    "conv3": "features.6",
    "conv4": "features.8",
    "conv5": "features.10",
    "fc1": "classifier.1",
    "fc2": "classifier.4",
}
SMALLEST_SIDE = 63


class AlexNet(nn.Module):
    """Treats each frame alone: it has no batch statistics, through which the future could leak.

    Args:
        weights: Where training starts. A file holds a state dict of torchvision's AlexNet.
        grid: The side to which the last feature map is pooled.
        colour_jitter: In training, the largest random change of each channel's gain and offset.
    """

    def __init__(
        self,
        weights: Literal["imagenet", "random"] | Path = "imagenet",
        channels: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt, PositiveInt] = (
            64,
            192,
            384,
            256,
            256,
        ),
        grid: PositiveInt = 6,
        width: PositiveInt = 4096,
        dropout: Fraction = 0.5,
        colour_jitter: Fraction = 0,
    ) -> None:
        super().__init__()
        self.weights, self.width, self.colour_jitter = weights, width, colour_jitter
        c1, c2, c3, c4, c5 = channels
        pool, relu, drop = nn.MaxPool2d(3, 2), nn.ReLU(inplace=True), nn.Dropout(dropout)
        layers = [
            [nn.Conv2d(3, c1, 11, stride=4, padding=2), relu, pool],
            [nn.Conv2d(c1, c2, 5, padding=2), relu, pool],
            [nn.Conv2d(c2, c3, 3, padding=1), relu],
            [nn.Conv2d(c3, c4, 3, padding=1), relu],
            [nn.Conv2d(c4, c5, 3, padding=1), relu, pool, nn.AdaptiveAvgPool2d(grid), nn.Flatten()],
            [drop, nn.Linear(c5 * grid**2, width), relu],
            [drop, nn.Linear(width, width), relu],
        ]
        named = zip(LAYERS, (nn.Sequential(*parts) for parts in layers), strict=True)
        self.layers = nn.Sequential(OrderedDict(named))
        for layer in self._weighted_layers():
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
            nn.init.zeros_(layer.bias)  # type: ignore[arg-type]

    def load_pretrained(self) -> None:
        if self.weights == "random":
            return
        copy = None if self.weights == "imagenet" else self.weights
        state = torchvision_weights(AlexNet_Weights.IMAGENET1K_V1, copy, "cnn.weights")
        for layer, name in zip(self._weighted_layers(), LAYERS.values(), strict=True):
            load_strictly(layer, under(name, state), self.weights)

    def take_over(self, trained: "AlexNet", depth: int = len(LAYERS)) -> None:
        """Copy the first `depth` layers of another."""
        load_strictly(self.layers[:depth], trained.layers[:depth].state_dict(), "the needed run")

    def forward(self, inputs: Tensor, start: int = 0, stop: int = len(LAYERS)) -> Tensor:
        """Apply the layers from `start` up to `stop`. The first one takes uint8 frames."""
        if start == 0:
            if min(inputs.shape[2:]) < SMALLEST_SIDE:
                raise UserError(f"Make each side of data.size at least {SMALLEST_SIDE}.")
            inputs = standardise(inputs.contiguous(memory_format=torch.channels_last))
            if self.training and self.colour_jitter:
                noise = self.colour_jitter * inputs.new_empty(2, len(inputs), 3, 1, 1).uniform_(
                    -1, 1
                )
                inputs = inputs * (1 + noise[0]) + noise[1]
        return self.layers[start:stop](inputs)

    def _weighted_layers(self) -> list[nn.Conv2d | nn.Linear]:
        return [module for module in self.modules() if isinstance(module, nn.Conv2d | nn.Linear)]
