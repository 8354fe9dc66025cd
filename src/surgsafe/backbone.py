"""A timm image network, fine-tuned as detectors usually are."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Self

import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torchvision.transforms.v2.functional import normalize

from surgsafe.errors import UserError
from surgsafe.weights import fetching, load_strictly


def standardise(images: Tensor) -> Tensor:
    """From uint8 RGB to what ImageNet networks expect."""
    return normalize(images / 255, list(IMAGENET_DEFAULT_MEAN), list(IMAGENET_DEFAULT_STD))


def imagenet_weights(name: str, **options: object) -> dict[str, Tensor]:
    remedy = "Connect to huggingface.co once, or copy its cache (HF_HOME) to this machine."
    with fetching(f"the ImageNet weights of {name}", remedy):
        return timm.create_model(name, pretrained=True, **options).state_dict()  # type: ignore[arg-type]


class Backbone(nn.Module):
    """Feature maps at the given strides. BatchNorm keeps its pretrained statistics."""

    def __init__(self, name: str, strides: Sequence[int] = (32,)) -> None:
        super().__init__()
        if not timm.is_model(name):
            raise UserError(f"timm has no backbone '{name}'. Try resnet50.a1_in1k.")
        self.name = name
        self.body = timm.create_model(name, features_only=True)
        stages = self.body.feature_info.get_dicts()
        self._stages = {stage["reduction"]: (index, stage) for index, stage in enumerate(stages)}
        if not set(strides) <= set(self._stages):
            raise UserError(f"{name} has strides {list(self._stages)}; choose among those.")
        self.strides = tuple(strides)
        self.channels: list[int] = [self._stages[stride][1]["num_chs"] for stride in strides]
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.train()

    def load_pretrained(self) -> None:
        load_strictly(self.body, imagenet_weights(self.name, features_only=True), self.name)

    def freeze_first_stage(self) -> None:
        """Freeze every layer up to the feature map of stride 4."""
        last = f"{self._stages[4][1]['module']}."
        for _, parameter in takewhile(
            lambda named: not named[0].startswith(last), self.body.named_parameters()
        ):
            parameter.requires_grad_(False)
        self.body.get_submodule(last[:-1]).requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.eval()
        return self

    def forward(self, standardised: Tensor) -> list[Tensor]:
        maps = self.body(standardised.contiguous(memory_format=torch.channels_last))
        return [maps[self._stages[stride][0]] for stride in self.strides]
