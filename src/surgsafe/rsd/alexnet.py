"""The RSD paper's AlexNet-style CNN."""

from pathlib import Path
from typing import Literal

from pydantic import PositiveInt
from torch import Tensor, nn
from torchvision.models import AlexNet_Weights

from surgsafe.errors import UserError
from surgsafe.rsd.cnn import LAYERS, FrameNetwork
from surgsafe.settings import Fraction
from surgsafe.weights import load_strictly, torchvision_weights, under

IN_TORCHVISION = (*(f"features.{n}" for n in (0, 3, 6, 8, 10)), "classifier.1", "classifier.4")
SMALLEST_SIDE = 63

Widths = tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt, PositiveInt]


class AlexNet(FrameNetwork):
    """The defaults are torchvision's.

    Args:
        weights: Where training starts. A file holds a state dict of torchvision's AlexNet.
        grid: The side to which the last feature map is pooled.
    """

    def __init__(
        self,
        weights: Literal["imagenet", "random"] | Path = "imagenet",
        channels: Widths = (64, 192, 384, 256, 256),
        grid: PositiveInt = 6,
        width: PositiveInt = 4096,
        dropout: Fraction = 0.5,
        colour_jitter: Fraction = 0,
    ) -> None:
        c1, c2, c3, c4, c5 = channels
        pool, relu = nn.MaxPool2d(3, 2), nn.ReLU(inplace=True)
        convolutions = [
            [nn.Conv2d(3, c1, 11, stride=4, padding=2), relu, pool],
            [nn.Conv2d(c1, c2, 5, padding=2), relu, pool],
            [nn.Conv2d(c2, c3, 3, padding=1), relu],
            [nn.Conv2d(c3, c4, 3, padding=1), relu],
            [nn.Conv2d(c4, c5, 3, padding=1), relu, pool, nn.AdaptiveAvgPool2d(grid), nn.Flatten()],
        ]
        super().__init__(convolutions, c5 * grid**2, width, dropout, colour_jitter)
        self.weights = weights
        for layer in self._weighted_layers():
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
            nn.init.zeros_(layer.bias)  # type: ignore[arg-type]

    def load_pretrained(self) -> None:
        if self.weights == "random":
            return
        copy = None if self.weights == "imagenet" else self.weights
        state = torchvision_weights(AlexNet_Weights.IMAGENET1K_V1, copy, "cnn.weights")
        for layer, name in zip(self._weighted_layers(), IN_TORCHVISION, strict=True):
            load_strictly(layer, under(name, state), self.weights)

    def forward(self, inputs: Tensor, start: int = 0, stop: int = len(LAYERS)) -> Tensor:
        if start == 0 and min(inputs.shape[2:]) < SMALLEST_SIDE:
            raise UserError(f"Make each side of data.size at least {SMALLEST_SIDE}.")
        return super().forward(inputs, start, stop)

    def _weighted_layers(self) -> list[nn.Conv2d | nn.Linear]:
        return [module for module in self.modules() if isinstance(module, nn.Conv2d | nn.Linear)]
