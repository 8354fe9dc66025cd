"""The LPIPS distance on VGG-16 (Zhang et al. 2018)."""

import warnings
from typing import Self

import lpips
import torch
from timm.models import load_state_dict_from_hf
from torch import Tensor, nn

from surgsafe.weights import HUB_REMEDY, fetching, load_strictly, under

VGG = "timm/vgg16.tv_in1k"  # torchvision's weights, on which LPIPS was calibrated


class PerceptualDistance(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        with warnings.catch_warnings(action="ignore"):  # lpips calls torchvision in an old way
            self.lpips = lpips.LPIPS(net="vgg", pnet_rand=True, verbose=False)
        self.requires_grad_(False).to(memory_format=torch.channels_last)

    def load_pretrained(self) -> None:
        with fetching(f"the weights of {VGG}", HUB_REMEDY):
            # Building the whole network would take a gigabyte, for a classifier that goes unused.
            layers = under("features", load_state_dict_from_hf(VGG))
        # lpips cuts VGG into slices, in which the layers keep their numbers.
        state = {key: layers[key.split(".", 1)[1]] for key in self.lpips.net.state_dict()}
        load_strictly(self.lpips.net, state, VGG)

    def train(self, mode: bool = True) -> Self:
        return super().train(False)  # or its dropout would wake

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        """The mean distance of images in [0, 1]."""
        return self.lpips(first, second, normalize=True).mean()
