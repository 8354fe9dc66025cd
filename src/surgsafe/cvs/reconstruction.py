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
from surgsafe.cvs.layout import backgroundise, box_layout, feature_layout
from surgsafe.cvs.perceptual import PerceptualDistance
from surgsafe.cvs.spade import SpadeDecoder
from surgsafe.errors import UserError
from surgsafe.structures import Frames, size_of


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
        channels: tuple[PositiveInt, ...] = (1024, 512, 256, 128, 64),
        perceptual: Literal["imagenet", "random"] | None = "imagenet",
    ) -> None:
        super().__init__()
        smallest = max(2 ** len(channels), 16)
        if min(size) < smallest:
            raise UserError(f"reconstructor.size is {size}. Make each side at least {smallest}.")
        self.weight, self.size, self.perceptual_weights = weight, size, perceptual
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
        target = resize(frames.images, list(self.size))
        drawn = self.decoder(self.condition(method, assessment, frames, target))
        return self.losses(drawn, target / 255)

    def condition(
        self, method: CVSMethod, assessment: Assessment, frames: Frames, target: Tensor
    ) -> Tensor:
        """L, L_feat and I_bg, joined along the channels."""
        image_size = size_of(frames.images)
        layout, regions = method.canvas(assessment, image_size, self.size)
        painted = feature_layout(regions, self.bottleneck(assessment.features))
        true_foreground = box_layout(frames.objects, image_size, self.size).bool().any(dim=1)
        foreground = torch.where(
            frames.annotated[:, None, None], true_foreground, regions.bool().any(dim=1)
        )
        return torch.cat([layout, painted, backgroundise(standardise(target), foreground)], dim=1)

    def losses(self, drawn: Tensor, target: Tensor) -> dict[str, Tensor]:
        terms = {"l1": F.l1_loss(drawn, target), "ssim": 1 - ssim(drawn, target, data_range=1)}
        if self.perceptual:
            terms["lpips"] = self.perceptual(drawn, target)
        return {f"reconstruction_{name}": self.weight * term for name, term in terms.items()}
