"""A timm image network, fine-tuned as detectors usually are."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import takewhile
from typing import Any, Self

import timm
import torch
import torch.nn.functional as F
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from timm.models import FeatureListNet
from torch import Tensor, nn
from torchvision.transforms.v2.functional import normalize

from surgsafe.errors import UserError
from surgsafe.folding import fold_norms
from surgsafe.weights import HUB_REMEDY, fetching, load_strictly

_shared_first_stage: ContextVar[list[Tensor]] = ContextVar("shared_first_stage")


@contextmanager
def sharing_first_stage() -> Iterator[None]:
    """Run a frozen first stage once. The block may call only one backbone and its copies, all on
    the same images."""
    token = _shared_first_stage.set([])
    try:
        yield
    finally:
        _shared_first_stage.reset(token)


def standardise(images: Tensor) -> Tensor:
    """From uint8 RGB to what ImageNet networks expect."""
    return normalize(images / 255, list(IMAGENET_DEFAULT_MEAN), list(IMAGENET_DEFAULT_STD))


def check_name(name: str) -> None:
    known = timm.list_pretrained(f"{name.partition('.')[0]}.*")
    if not timm.is_model(name) or ("." in name and name not in known):
        suggestions = ", ".join(known[:5] or ["resnet50.a1_in1k"])
        raise UserError(f"timm has no backbone '{name}'. Try {suggestions}.")


def imagenet_weights(name: str, **options: Any) -> dict[str, Tensor]:
    with fetching(f"the ImageNet weights of {name}", HUB_REMEDY):
        return timm.create_model(name, pretrained=True, **options).state_dict()


def keep_statistics(network: nn.Module) -> None:
    """Put BatchNorm back to its stored statistics, from which any `train()` wakes it."""
    for module in network.modules():
        if isinstance(module, nn.modules.batchnorm._BatchNorm):
            module.eval()


def pad_to_multiple(images: Tensor, stride: int) -> Tensor:
    """Pad right and bottom, so that a feature map's stride is exact."""
    return F.pad(images, (0, -images.shape[-1] % stride, 0, -images.shape[-2] % stride))


class ImageNetwork(nn.Module):
    """Maps standardised images to a list of feature maps, from fine to coarse."""

    channels: list[int]
    strides: tuple[int, ...]
    body: Any  # the timm network, if it is one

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
        if not isinstance(name, str):
            raise UserError(
                "`backbone=` needs an R-CNN detector. For another ResNet under this one, set "
                "network.backbone=NAME."
            )
        check_name(name)
        self.name = name
        self._options: dict[str, Any] = {"features_only": True, "in_chans": inputs}
        if dilated:
            self._options["output_stride"] = strides[-1]
        self.body = timm.create_model(name, **self._options)
        fold_norms(self.body)
        stages = self.body.feature_info.get_dicts()
        self._stages = {stage["reduction"]: (index, stage) for index, stage in enumerate(stages)}
        if not set(strides) <= set(self._stages):
            raise UserError(f"{name} has strides {list(self._stages)}; choose among those.")
        self.strides = tuple(strides)
        self._shareable = 0  # how many of the body's first layers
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
        if isinstance(self.body, FeatureListNet) and self.strides[0] >= 4:  # a plain chain
            self._shareable = 1 + list(self.body).index(
                list(self.body.return_layers)[self._stages[4][0]]
            )
        return self

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        keep_statistics(self)
        return self

    def forward(self, standardised: Tensor) -> list[Tensor]:
        inputs = standardised.contiguous(memory_format=torch.channels_last)
        shared = _shared_first_stage.get(None)
        maps = (
            self._resume(inputs, shared)
            if self._shareable and shared is not None
            else self.body(inputs)
        )
        return [maps[self._stages[stride][0]] for stride in self.strides]

    def _resume(self, inputs: Tensor, shared: list[Tensor]) -> dict[int, Tensor]:
        """The body's maps from stride 4 on, from the first stage's output if that is known."""
        layers = list(self.body.items())
        if not shared:
            for _, layer in layers[: self._shareable]:
                inputs = layer(inputs)
            shared.append(inputs)
        [features], index = shared, self._stages[4][0]
        maps = {index: features}
        for name, layer in layers[self._shareable :]:
            features = layer(features)
            if name in self.body.return_layers:
                maps[index + len(maps)] = features
        return maps
