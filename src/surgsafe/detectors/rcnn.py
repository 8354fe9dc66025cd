"""Faster, Cascade, Mask and Cascade Mask R-CNN, assembled from torchvision's parts."""

from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Annotated

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torchvision.models.detection import (
    FasterRCNN_ResNet50_FPN_Weights,
    MaskRCNN_ResNet50_FPN_Weights,
)

from surgsafe.backbone import Backbone, ImageNetwork
from surgsafe.boxes import sides
from surgsafe.detectors.base import Detector, DetectorOutput, Weights, stack_padded
from surgsafe.detectors.box_head import Cascade, Refined, Targets
from surgsafe.detectors.mask_head import MaskHead
from surgsafe.detectors.proposals import ProposalNetwork
from surgsafe.detectors.pyramid import PyramidNetwork
from surgsafe.detectors.suppression import best_boxes
from surgsafe.errors import UserError
from surgsafe.settings import Fraction, Several
from surgsafe.structures import CLASSES, Detections, Objects, Size, size_of
from surgsafe.weights import load_strictly, torchvision_weights, under


class RCNN(Detector):
    """A two-stage detector. The defaults are torchvision's Faster R-CNN on ResNet-50.

    Args:
        backbone: A timm name, or what makes another network from its `strides`.
        head_ious: A box head for each, which counts proposals from that overlap as positive.
        anchor_scales: Anchor sizes at each level, in multiples of its stride.
        anchor_iou: The overlap with a true box from which an anchor counts as positive.
        proposals: Proposals kept for each frame.
        proposal_iou: The overlap from which the weaker of two proposals is dropped.
        samples: Proposals of each frame that train each head.
        min_proposal_stride: Finer levels propose nothing, which saves time and loses their anchors.
    """

    def __init__(
        self,
        backbone: str | Callable[..., ImageNetwork] = "resnet50.a1_in1k",
        weights: Weights = "coco",
        masks: bool = False,
        head_ious: Several[Fraction] = (0.5,),
        strides: Several[PositiveInt] = (4, 8, 16, 32),
        width: PositiveInt = 256,
        hidden: PositiveInt = 1024,
        anchor_scales: Several[PositiveFloat] = (8,),
        anchor_iou: Annotated[float, Field(ge=0.3, le=1)] = 0.7,
        proposals: PositiveInt = 1000,
        proposal_iou: Fraction = 0.7,
        samples: PositiveInt = 512,
        min_score: Fraction = 0.05,
        nms_iou: Fraction = 0.3,
        max_detections: PositiveInt = 16,
        min_proposal_stride: PositiveInt = 1,
    ) -> None:
        super().__init__("masks" if masks else "boxes", weights, width, max_detections)
        self.min_score, self.nms_iou = min_score, nms_iou
        self.pyramid = PyramidNetwork(backbone, strides, width)
        if min_proposal_stride > strides[-1]:
            raise UserError(f"Lower detector.min_proposal_stride to {strides[-1]} or less.")
        proposing = [stride for stride in strides if stride >= min_proposal_stride]
        self.rpn = ProposalNetwork(
            width, proposing, anchor_scales, anchor_iou, proposals, proposal_iou
        )
        self.cascade = Cascade(width, hidden, samples, head_ious)
        self.mask_head = MaskHead(width) if masks else None

    def forward(self, images: Tensor, truth: Objects | None = None) -> DetectorOutput:
        pyramid, size = self.pyramid(images).finished(), size_of(images)
        targets = None if truth is None else _as_targets(truth)
        proposals, losses = self.rpn(pyramid, size, targets)
        refined, box_losses, samples = self.cascade(pyramid, proposals, size, targets)
        detections = self._detect(refined, [len(own) for own in proposals], size)
        if self.mask_head:
            detections = detections._replace(masks=self.mask_head(pyramid, detections))
            if truth is not None:
                losses["masks"] = self.mask_head.loss(pyramid, samples[0], truth)
        return DetectorOutput(detections, pyramid, losses | box_losses)

    def trainable_copy(self) -> nn.Module:
        return deepcopy(self.pyramid)

    def load_coco(self, copy: Path | None) -> None:
        """torchvision has no cascade, so each of its heads starts as the plain R-CNN's."""
        if not isinstance(self.backbone, Backbone):
            raise UserError("COCO weights fit ResNet-50 alone. Set detector.weights=imagenet.")
        parts = [
            ("backbone.body", self.backbone.body),
            ("backbone.fpn", self.pyramid.fpn),
            ("rpn", self.rpn),
            *(("roi_heads.box_head", head.box_head) for head in self.cascade.heads),
        ]
        source = FasterRCNN_ResNet50_FPN_Weights.COCO_V1
        if self.mask_head:
            source = MaskRCNN_ResNet50_FPN_Weights.COCO_V1
            parts.append(("roi_heads.mask_head", self.mask_head.convolutions))
            parts.append(("roi_heads.mask_predictor.conv5_mask", self.mask_head.predictor[0]))
        state = torchvision_weights(source, copy)
        for prefix, part in parts:
            load_strictly(part, under(prefix, state), copy or source)  # type: ignore[arg-type]

    def _detect(self, refined: Refined, counts: list[int], size: Size) -> Detections:
        frames = zip(
            refined.logits.softmax(dim=1).split(counts), refined.boxes.split(counts), strict=True
        )
        found = zip(*(self._keep_best(*frame, size) for frame in frames), strict=True)
        boxes, labels, scores, probabilities = map(torch.stack, found)
        return Detections(boxes, labels, scores, probabilities)

    def _keep_best(self, probabilities: Tensor, boxes: Tensor, size: Size) -> tuple[Tensor, ...]:
        """Suppress overlaps within each class of one frame; return the fields of `Detections`."""
        # Padding reads an added row of zeros, which serves a frame with no proposals too.
        probabilities, boxes = (
            stack_padded([own], len(own) + 1)[0] for own in (probabilities, boxes)
        )
        scores, boxes = probabilities.flatten(), boxes.flatten(0, 1)
        labels = torch.arange(len(CLASSES), device=scores.device).repeat(len(probabilities))
        plausible = (labels > 0) & (scores >= self.min_score) & (sides(boxes) >= 1).all(dim=-1)
        best, valid = best_boxes(
            boxes, scores, labels, plausible, self.nms_iou, self.max_detections, size
        )
        best = torch.where(valid, best, len(scores) - len(CLASSES))
        return boxes[best], labels[best], scores[best], probabilities[best // len(CLASSES)]


def _as_targets(truth: Objects) -> Targets:
    return [
        {"boxes": boxes[valid], "labels": labels[valid]}
        for boxes, labels, valid in zip(truth.boxes, truth.labels, truth.valid, strict=True)
    ]
