"""Folding a BatchNorm with fixed statistics into the convolution before it."""

from itertools import pairwise

import torch.nn.functional as F
from timm.models import FeatureListNet
from timm.models.resnet import BasicBlock, Bottleneck
from torch import Tensor, nn

# In these, a BatchNorm that comes right after a convolution is the only reader of its output.
CHAINS = (nn.Sequential, FeatureListNet, BasicBlock, Bottleneck)


def fold_norms(network: nn.Module) -> None:
    """Keys, values and gradients stay. It saves a pass over each map, and a copy in training."""
    for chain in network.modules():
        for first, second in pairwise(chain.children() if type(chain) in CHAINS else ()):
            if type(first) is nn.Conv2d and first.bias is None and type(second) is nn.BatchNorm2d:
                first.__class__, second.__class__ = _NormedConvolution, _FoldedNorm
                vars(first)["norm"] = second  # not as a child, which would repeat its keys


class _FoldedNorm(nn.BatchNorm2d):
    """Holds the parameters that its convolution applies."""

    def forward(self, input: Tensor) -> Tensor:
        return input


class _NormedConvolution(nn.Conv2d):
    norm: nn.BatchNorm2d

    def forward(self, input: Tensor) -> Tensor:
        norm, mean, variance = self.norm, self.norm.running_mean, self.norm.running_var
        assert mean is not None and variance is not None
        cells = input[:, 0].numel() // (self.stride[0] * self.stride[1])
        if cells < self.weight[0].numel():  # deep layers have less map to scale than weights
            output = super().forward(input)
            return F.batch_norm(output, mean, variance, norm.weight, norm.bias, eps=norm.eps)
        scale = norm.weight * (variance + norm.eps).rsqrt()
        weight = self.weight * scale[:, None, None, None]
        return self._conv_forward(input, weight, norm.bias - mean * scale)
