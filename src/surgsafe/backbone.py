"""A timm image network, fine-tuned as detectors usually are."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any, Self

import timm
import torch
import torch.nn.functional as F
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torchvision.transforms.v2.functional import normalize

from surgsafe.errors import UserError
from surgsafe.weights import fetching, load_strictly


def standardise(images: Tensor) -> Tensor:
    """From uint8 RGB to what ImageNet networks expect."""
    return normalize(images / 255, list(IMAGENET_DEFAULT_MEAN), list(IMAGENET_DEFAULT_STD))


def imagenet_weights(name: str, **options: Any) -> dict[str, Tensor]:
    remedy = "Connect to huggingface.co once, or copy its cache (HF_HOME) to this machine."
    with fetching(f"the ImageNet weights of {name}", remedy):
        return timm.create_model(name, pretrained=True, **options).state_dict()


def pad_to_multiple(images: Tensor, stride: int) -> Tensor:
    """Pad right and bottom, so that a feature map's stride is exact."""
    return F.pad(images, (0, -images.shape[-1] % stride, 0, -images.shape[-2] % stride))


class ImageNetwork(nn.Module):
    """Maps standardised images to a list of feature maps, from fine to coarse."""

    channels: list[int]

    def load_pretrained(self) -> None:
        """Load ImageNet weights, if there are any for this network."""


class Backbone(ImageNetwork):
    """A timm network's maps at the given strides. BatchNorm keeps its pretrained statistics.

    Args:
        inputs: Input channels. timm spreads the pretrained RGB filters over any other number.
        dilated: Reach the network's full depth at the last stride, by dilating its convolutions.
    """

    def __init__(
        self, name: str, strides: Sequence[int] = (32,), inputs: int = 3, dilated: bool = False
    ) -> None:
        super().__init__()
        if not timm.is_model(name) or ("." in name and name not in timm.list_pretrained(name)):
            raise UserError(f"timm has no backbone '{name}'. Try resnet50.a1_in1k.")
        self.name = name
        self._options: dict[str, Any] = {"features_only": True, "in_chans": inputs}
        if dilated:
            self._options["output_stride"] = strides[-1]
        body: Any = timm.create_model(name, **self._options)
        self.body = body
        stages = self.body.feature_info.get_dicts()
        self._stages = {stage["reduction"]: (index, stage) for index, stage in enumerate(stages)}
        if not set(strides) <= set(self._stages):
            raise UserError(f"{name} has strides {list(self._stages)}; choose among those.")
        self.strides = tuple(strides)
        self.channels: list[int] = [self._stages[stride][1]["num_chs"] for stride in strides]
        self.to(memory_format=torch.channels_last)
        self.train()

    def load_pretrained(self) -> None:
        load_strictly(self.body, imagenet_weights(self.name, **self._options), self.name)

    def freeze_first_stage(self) -> Self:
        """Freeze every layer up to the feature map of stride 4."""
        last = f"{self._stages[4][1]['module']}."
        for _, parameter in takewhile(
            lambda named: not named[0].startswith(last), self.body.named_parameters()
        ):
            parameter.requires_grad_(False)
        self.body.get_submodule(last[:-1]).requires_grad_(False)
        return self

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.eval()
        return self

    def forward(self, standardised: Tensor) -> list[Tensor]:
        maps = self.body(standardised.contiguous(memory_format=torch.channels_last))
        return [maps[self._stages[stride][0]] for stride in self.strides]
