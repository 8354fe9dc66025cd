"""DeepLabV3+ (Chen et al. 2018), on segmentation-models-pytorch. It labels pixels, not objects."""

from pathlib import Path

import torch
import torch.nn.functional as F
from pydantic import PositiveInt
from torch import Tensor, nn
from torchvision.models.segmentation import DeepLabV3_ResNet50_Weights

from surgsafe.backbone import Backbone, pad_to_multiple, standardise
from surgsafe.detectors.base import Detector, DetectorOutput, Weights
from surgsafe.extras import from_extra
from surgsafe.structures import CLASSES, IGNORED, Detections, Objects, size_of
from surgsafe.weights import load_strictly, torchvision_weights, under

with from_extra("segmentation"):
    from segmentation_models_pytorch.decoders.deeplabv3.decoder import DeepLabV3PlusDecoder

STRIDE = 16


class DeepLabV3Plus(Detector):
    def __init__(
        self,
        backbone: str = "resnet50.a1_in1k",
        weights: Weights = "coco",
        width: PositiveInt = 256,
    ) -> None:
        super().__init__("classes", weights, feature_width=0, max_detections=0)
        self.body = nn.ModuleDict(  # `lr_factors` finds a backbone by this name
            {"backbone": Backbone(backbone, (4, STRIDE), dilated=True).freeze_first_stage()}
        )
        self.decoder = DeepLabV3PlusDecoder(
            encoder_channels=[0, 0, *self.backbone.channels],  # it reads the third and the last
            encoder_depth=5,
            out_channels=width,
            atrous_rates=(6, 12, 18),  # the reach of torchvision's 12, 24 and 36 at stride 8
            output_stride=STRIDE,
            aspp_separable=False,
            aspp_dropout=0.5,
        )
        self.classifier = nn.Conv2d(width, len(CLASSES), kernel_size=1)

    def forward(self, images: Tensor, truth: Objects | None = None) -> DetectorOutput:
        # BatchNorm cannot train on the single pooled value of a batch of one.
        self.decoder.aspp[0].convs[-1].train(self.training and len(images) > 1)
        padded, (height, width) = pad_to_multiple(standardise(images), STRIDE), size_of(images)
        logits = self.classifier(self.decoder([None, None, *self.backbone(padded)]))
        logits = F.interpolate(logits, size_of(padded), mode="bilinear")[..., :height, :width]

        nothing = logits.new_zeros(len(images), 0)
        detections = Detections(
            boxes=nothing[..., None].expand(-1, -1, 4),
            labels=nothing.long(),
            scores=nothing,
            probabilities=nothing[..., None].expand(-1, -1, len(CLASSES)),
            semantic=logits.max(dim=1).indices.to(torch.uint8),
        )
        return DetectorOutput(detections, None, {} if truth is None else _loss(logits, truth))

    def load_coco(self, copy: Path | None) -> None:
        """The nearest COCO network is torchvision's DeepLabV3: the same backbone and ASPP."""
        source = DeepLabV3_ResNet50_Weights.COCO_WITH_VOC_LABELS_V1
        state = torchvision_weights(source, copy)
        load_strictly(self.backbone.body, under("backbone", state), copy or source)
        load_strictly(self.decoder.aspp[0], under("classifier.0", state), copy or source)


def _loss(logits: Tensor, truth: Objects) -> dict[str, Tensor]:
    assert truth.semantic is not None
    total = F.cross_entropy(logits, truth.semantic.long(), ignore_index=IGNORED, reduction="sum")
    return {"pixels": total / truth.known_pixels.sum().clamp(min=1)}
