"""Faster R-CNN, assembled from torchvision's parts."""

from pathlib import Path
from typing import Annotated, Literal

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torchvision.models.detection import FasterRCNN_ResNet50_FPN_Weights
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.rpn import RegionProposalNetwork, RPNHead
from torchvision.ops import batched_nms

from surgsafe.boxes import sides
from surgsafe.detectors.base import Detector, DetectorOutput, stack_padded
from surgsafe.detectors.box_head import BoxHead, Targets
from surgsafe.detectors.pyramid import Pyramid, PyramidNetwork
from surgsafe.settings import Fraction
from surgsafe.structures import Detections, Objects, Size, size_of
from surgsafe.weights import fetching, load_strictly, read_weights, under

ASPECT_RATIOS = (0.5, 1.0, 2.0)


class RCNN(Detector):
    """A two-stage detector. The defaults are torchvision's ResNet-50 FPN network.

    Args:
        weights: Where training starts. A file holds a state dict of torchvision's detector.
        anchor_scales: Anchor sizes at each level, in multiples of its stride.
        anchor_iou: The overlap with a true box from which an anchor counts as positive.
        proposals: Proposals kept for each frame.
        proposal_iou: The overlap from which the weaker of two proposals is dropped.
        samples: Proposals of each frame that train the box head.
    """

    def __init__(
        self,
        backbone: str = "resnet50.a1_in1k",
        weights: Literal["coco", "imagenet", "random"] | Path = "coco",
        strides: tuple[PositiveInt, ...] = (4, 8, 16, 32),
        width: PositiveInt = 256,
        hidden: PositiveInt = 1024,
        anchor_scales: tuple[float, ...] = (8,),
        anchor_iou: Annotated[float, Field(ge=0.3, le=1)] = 0.7,
        proposals: PositiveInt = 1000,
        proposal_iou: Fraction = 0.7,
        samples: PositiveInt = 512,
        min_score: Fraction = 0.05,
        nms_iou: Fraction = 0.3,
        max_detections: PositiveInt = 16,
    ) -> None:
        super().__init__()
        self.weights = weights
        self.feature_width, self.max_detections = width, max_detections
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
        self.box_head = BoxHead(width, hidden, samples)
        if weights not in ("imagenet", "random"):
            # torchvision trained its COCO detectors with no epsilon in BatchNorm.
            for module in self.pyramid.modules():
                if isinstance(module, nn.BatchNorm2d):
                    module.eps = 1e-30

    def feature_extractor(self) -> nn.Module:
        return self.pyramid

    def forward(self, images: Tensor, truth: Objects | None = None) -> DetectorOutput:
        pyramid, size = self.pyramid(images), size_of(images)
        targets = None if truth is None else _as_targets(truth)
        proposals, losses = self._propose(pyramid, size, targets)
        if targets is not None:
            losses |= self.box_head.losses(pyramid, proposals, targets)
        return DetectorOutput(self._detect(pyramid, proposals, size), pyramid, losses)

    def load_pretrained(self) -> None:
        """Everything but the last layers, whose classes are ours, comes from `weights`."""
        if self.weights == "random":
            return
        if self.weights == "imagenet":
            self.pyramid.backbone.load_pretrained()
            return
        state = _coco_weights() if self.weights == "coco" else read_weights(self.weights)
        parts = {
            "backbone.body": self.pyramid.backbone.body,
            "backbone.fpn": self.pyramid.fpn,
            "rpn": self.rpn,
            "roi_heads.box_head": self.box_head.box_head,
        }
        for prefix, part in parts.items():
            load_strictly(part, under(prefix, state), self.weights)

    def _propose(
        self, pyramid: Pyramid, size: Size, targets: Targets | None
    ) -> tuple[list[Tensor], dict[str, Tensor]]:
        coarsest, stride = pyramid.maps[-1], pyramid.strides[-1]
        levels = dict(enumerate([*pyramid.maps, coarsest[..., ::2, ::2]]))
        padded = coarsest.new_empty(0, *(side * stride for side in size_of(coarsest)))
        self.rpn.train(targets is not None)  # this flag is how torchvision asks for losses
        return self.rpn(ImageList(padded, [size] * len(coarsest)), levels, targets)

    @torch.no_grad()
    def _detect(self, pyramid: Pyramid, proposals: list[Tensor], size: Size) -> Detections:
        logits, boxes = self.box_head(pyramid, proposals, size)
        counts = [len(own) for own in proposals]
        frames = map(self._keep_best, logits.softmax(dim=1).split(counts), boxes.split(counts))
        fields = zip(*frames, strict=True)
        return Detections(*(stack_padded(field, self.max_detections) for field in fields))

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


def _coco_weights() -> dict[str, Tensor]:
    source = FasterRCNN_ResNet50_FPN_Weights.COCO_V1
    remedy = f"Download {source.url} elsewhere and pass detector.weights=FILE."
    with fetching("the COCO weights of the detector", remedy):
        return dict(source.get_state_dict(check_hash=True, weights_only=True))
