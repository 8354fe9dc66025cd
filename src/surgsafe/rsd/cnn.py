"""The network that reads each frame, whose seven layers can be frozen, cached and handed on."""

from collections import OrderedDict
from collections.abc import Sequence

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from surgsafe.backbone import standardise
from surgsafe.encoder import Encoder
from surgsafe.settings import Fraction
from surgsafe.weights import load_strictly

LAYERS = ("conv1", "conv2", "conv3", "conv4", "conv5", "fc1", "fc2")  # as the paper names them
BLOCK = 16  # frames whose activations an encoder holds at once


class FrameNetwork(nn.Module):
    """Treats each frame alone: it has no batch statistics, through which the future could leak.

    Args:
        convolutions: The first five layers, which leave `features` numbers for each frame.
        colour_jitter: In training, the largest random change of each channel's gain and offset.
    """

    def __init__(
        self,
        convolutions: Sequence[Sequence[nn.Module]],
        features: int,
        width: int,
        dropout: float,
        colour_jitter: float,
    ) -> None:
        super().__init__()
        self.width, self.colour_jitter = width, colour_jitter
        connected = [
            [nn.Dropout(dropout), nn.Linear(inputs, width), nn.ReLU(inplace=True)]
            for inputs in (features, width)
        ]
        layers = (nn.Sequential(*parts) for parts in [*convolutions, *connected])
        self.layers = nn.Sequential(OrderedDict(zip(LAYERS, layers, strict=True)))

    def load_pretrained(self) -> None:
        raise NotImplementedError

    def take_over(self, trained: "FrameNetwork", depth: int = len(LAYERS)) -> None:
        """Copy the first `depth` layers of another."""
        load_strictly(self.layers[:depth], trained.layers[:depth].state_dict(), "the needed run")

    def forward(self, inputs: Tensor, start: int = 0, stop: int = len(LAYERS)) -> Tensor:
        """Apply the layers from `start` up to `stop`. The first one takes uint8 frames."""
        if start == 0:
            inputs = standardise(inputs.contiguous(memory_format=torch.channels_last))
            if self.training and self.colour_jitter:
                noise = inputs.new_empty(2, len(inputs), 3, 1, 1).uniform_(-1, 1)
                gain, offset = self.colour_jitter * noise
                inputs = inputs * (1 + gain) + offset
        return self.layers[start:stop](inputs)


class EncoderNetwork(FrameNetwork):
    """A timm network is the first layer, and stands in for the other convolutions too."""

    def __init__(
        self, backbone: Encoder, width: PositiveInt = 512, dropout: Fraction = 0.5
    ) -> None:
        super().__init__(
            [[_Pooled(backbone)], [], [], [], []], backbone.pooled_width, width, dropout, 0
        )

    def load_pretrained(self) -> None:
        self.get_submodule("layers.conv1.0.backbone").load_pretrained()  # type: ignore[operator]


class _Pooled(nn.Module):
    def __init__(self, backbone: Encoder) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(self, standardised: Tensor) -> Tensor:
        if not torch.is_grad_enabled():
            return self.backbone.pooled(standardised)
        # A clip has hundreds of frames, so their activations are recomputed and not kept.
        blocks = standardised.split(BLOCK)
        return torch.cat([checkpoint(self.backbone.pooled, b, use_reentrant=False) for b in blocks])
