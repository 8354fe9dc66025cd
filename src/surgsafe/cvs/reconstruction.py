"""The auxiliary reconstruction objective (section 3.3)."""

from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import PositiveFloat, PositiveInt
from pytorch_msssim import ssim
from torch import Tensor, nn
from torchvision.transforms.v2.functional import resize

from surgsafe.backbone import standardise
from surgsafe.cvs.base import Assessment, CanvasShape, CVSMethod
from surgsafe.cvs.perceptual import PerceptualDistance
from surgsafe.cvs.spade import Condition, SpadeDecoder
from surgsafe.errors import UserError
from surgsafe.layout import box_layout, class_layout
from surgsafe.settings import Several
from surgsafe.structures import Detections, Frames, size_of


class Reconstruction(nn.Module):
    """Redraws each frame from a method's features, its layout and the frame's background.

    Args:
        channels: The widths of the SPADE blocks.
        perceptual: The weights of the VGG under LPIPS; None leaves that term out.
    """

    def __init__(
        self,
        shape: CanvasShape,
        weight: PositiveFloat = 0.1,
        bottleneck: PositiveInt = 64,
        size: tuple[PositiveInt, PositiveInt] = (64, 96),
        channels: Several[PositiveInt] = (1024, 512, 256, 128, 64),
        perceptual: Literal["imagenet", "random"] | None = "imagenet",
    ) -> None:
        super().__init__()
        smallest = max(2 ** len(channels), 16)
        if min(size) < smallest:
            raise UserError(f"reconstructor.size is {size}. Make each side at least {smallest}.")
        self.weight, self.size, self.perceptual_weights = weight, size, perceptual
        bottleneck *= shape.objects_per_region
        self.bottleneck = nn.Linear(shape.feature_width, bottleneck)
        self.decoder = SpadeDecoder(shape.layout_channels + bottleneck + 3, channels)
        self.perceptual = PerceptualDistance() if perceptual else None

    def load_pretrained(self) -> None:
        if self.perceptual and self.perceptual_weights == "imagenet":
            self.perceptual.load_pretrained()

    def forward(
        self, method: CVSMethod, assessment: Assessment, frames: Frames
    ) -> dict[str, Tensor]:
        """The weighted terms of the loss."""
        return self.losses(*self.draw(method, assessment, frames))

    def draw(
        self, method: CVSMethod, assessment: Assessment, frames: Frames
    ) -> tuple[Tensor, Tensor]:
        """The reconstructions and the frames that they stand for, both in [0, 1]."""
        target = resize(frames.images, list(self.size))
        return self.decoder(self.condition(method, assessment, frames, target)), target / 255

    def condition(
        self, method: CVSMethod, assessment: Assessment, frames: Frames, target: Tensor
    ) -> Condition:
        """L, L_feat and I_bg, joined along the channels."""
        image_size = size_of(frames.images)
        layout, regions = method.canvas(assessment, image_size, self.size)
        background = backgroundise(standardise(target), frames, assessment.detections)
        return feature_layout(layout, regions, self.bottleneck(assessment.features), background)

    def losses(self, drawn: Tensor, target: Tensor) -> dict[str, Tensor]:
        # SSIM takes variances as differences of squares, which 16 bits would turn into noise.
        with torch.autocast(drawn.device.type, enabled=False):
            terms = {"l1": F.l1_loss(drawn, target), "ssim": 1 - ssim(drawn, target, data_range=1)}
        if self.perceptual:
            terms["lpips"] = self.perceptual(drawn, target)
        return {f"reconstruction_{name}": self.weight * term for name, term in terms.items()}


def feature_layout(
    layout: Tensor, regions: Tensor, features: Tensor, background: Tensor
) -> Condition:
    """Equation 10: each cell sums the features [B, R, F] of the regions on it.

    The channels of the layout come before these, and those of the background after them.
    """
    before, after = layout.shape[1], background.shape[1]
    unchanged = torch.block_diag(
        torch.eye(before, device=features.device),
        torch.zeros(features.mT.shape[1:], device=features.device),
        torch.eye(after, device=features.device),
    )
    weights = unchanged + F.pad(features.mT, (before, after, before, after))
    return Condition(torch.cat([layout, regions, background], dim=1), weights)


def backgroundise(images: Tensor, frames: Frames, detections: Detections | None) -> Tensor:
    """Put Gaussian noise over the true boxes or, where they are unknown, the predicted ones.

    A method without a detector uses no boxes at all, so it gets noise alone.
    """
    noise = torch.randn_like(images)
    if detections is None:
        return noise
    sizes = size_of(frames.images), size_of(images)
    true = box_layout(frames.objects, *sizes).any(dim=1)
    predicted = class_layout(detections._replace(masks=None), *sizes).bool().any(dim=1)
    foreground = torch.where(frames.annotated[:, None, None], true, predicted)
    return torch.where(foreground[:, None], noise, images)
