"""Faster, Cascade, Mask and Cascade Mask R-CNN, assembled from torchvision's parts."""

from copy import deepcopy
from pathlib import Path
from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torchvision.models.detection import (
    FasterRCNN_ResNet50_FPN_Weights,
    MaskRCNN_ResNet50_FPN_Weights,
)
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.rpn import RegionProposalNetwork, RPNHead
from torchvision.ops import batched_nms

from surgsafe.boxes import sides
from surgsafe.detectors.base import Detector, DetectorOutput, Weights, stack_padded
from surgsafe.detectors.box_head import Cascade, Refined, Targets
from surgsafe.detectors.mask_head import MaskHead
from surgsafe.detectors.pyramid import Pyramid, PyramidNetwork
from surgsafe.settings import Fraction, Several
from surgsafe.structures import Detections, Objects, Size, size_of
from surgsafe.weights import load_strictly, torchvision_weights, under

ASPECT_RATIOS = (0.5, 1.0, 2.0)


class RCNN(Detector):
    """A two-stage detector. The defaults are torchvision's Faster R-CNN on ResNet-50.

    Args:
        head_ious: A box head for each, which counts proposals from that overlap as positive.
        anchor_scales: Anchor sizes at each level, in multiples of its stride.
        anchor_iou: The overlap with a true box from which an anchor counts as positive.
        proposals: Proposals kept for each frame.
        proposal_iou: The overlap from which the weaker of two proposals is dropped.
        samples: Proposals of each frame that train each head.
    """

    def __init__(
        self,
        backbone: str = "resnet50.a1_in1k",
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
    ) -> None:
        super().__init__("masks" if masks else "boxes", weights, width, max_detections)
        self.min_score, self.nms_iou = min_score, nms_iou
        self.pyramid = PyramidNetwork(backbone, strides, width)
        sizes = [[scale * s for scale in anchor_scales] for s in (*strides, 2 * strides[-1])]
        self.rpn = RegionProposalNetwork(
            AnchorGenerator(sizes, [ASPECT_RATIOS] * len(sizes)),
            RPNHead(width, len(anchor_scales) * len(ASPECT_RATIOS)),
            fg_iou_thresh=anchor_iou,
            bg_iou_thresh=0.3,
            batch_size_per_image=256,
            positive_fraction=0.5,
            pre_nms_top_n=dict.fromkeys(["training", "testing"], max(proposals, 300)),
            post_nms_top_n=dict.fromkeys(["training", "testing"], proposals),
            nms_thresh=proposal_iou,
        )
        self.cascade = Cascade(width, hidden, samples, head_ious)
        self.mask_head = MaskHead(width) if masks else None

    def forward(self, images: Tensor, truth: Objects | None = None) -> DetectorOutput:
        pyramid, size = self.pyramid(images), size_of(images)
        targets = None if truth is None else _as_targets(truth)
        proposals, losses = self._propose(pyramid, size, targets)
        refined, box_losses, samples = self.cascade(pyramid, proposals, size, targets)
        detections = self._detect(refined, [len(own) for own in proposals])
        if self.mask_head:
            detections = detections._replace(masks=self.mask_head(pyramid, detections))
            if truth is not None:
                losses["masks"] = self.mask_head.loss(pyramid, samples[0], truth)
        return DetectorOutput(detections, pyramid, losses | box_losses)

    def trainable_copy(self) -> nn.Module:
        return deepcopy(self.pyramid)

    def load_coco(self, copy: Path | None) -> None:
        """torchvision has no cascade, so each of its heads starts as the plain R-CNN's."""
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

    def _propose(
        self, pyramid: Pyramid, size: Size, targets: Targets | None
    ) -> tuple[list[Tensor], dict[str, Tensor]]:
        coarsest, stride = pyramid.maps[-1], pyramid.strides[-1]
        levels = dict(enumerate([*pyramid.maps, coarsest[..., ::2, ::2]]))
        padded = coarsest.new_empty(0, *(side * stride for side in size_of(coarsest)))
        self.rpn.train(targets is not None)  # this flag is how torchvision asks for losses
        return self.rpn(ImageList(padded, [size] * len(coarsest)), levels, targets)

    def _detect(self, refined: Refined, counts: list[int]) -> Detections:
        probabilities = refined.logits.softmax(dim=1)
        frames = map(self._keep_best, probabilities.split(counts), refined.boxes.split(counts))
        boxes, labels, scores, probabilities = (
            stack_padded(field, self.max_detections) for field in zip(*frames, strict=True)
        )
        return Detections(boxes, labels, scores, probabilities)

    def _keep_best(self, probabilities: Tensor, boxes: Tensor) -> tuple[Tensor, ...]:
        """Suppress overlaps within each class of one frame; return the fields of `Detections`."""
        plausible = (probabilities >= self.min_score) & (sides(boxes) >= 1).all(dim=-1)
        plausible[:, 0] = False
        proposal, labels = plausible.nonzero(as_tuple=True)
        boxes, scores = boxes[proposal, labels], probabilities[proposal, labels]
        best = batched_nms(boxes, scores, labels, self.nms_iou)[: self.max_detections]
        return boxes[best], labels[best], scores[best], probabilities[proposal[best]]


def _as_targets(truth: Objects) -> Targets:
    return [
        {"boxes": boxes[valid], "labels": labels[valid]}
        for boxes, labels, valid in zip(truth.boxes, truth.labels, truth.valid, strict=True)
    ]
