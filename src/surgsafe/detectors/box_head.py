"""The second stage of an R-CNN: classify proposals and refine their boxes."""

from typing import NamedTuple

from torch import Tensor
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.roi_heads import RoIHeads, fastrcnn_loss
from torchvision.ops import clip_boxes_to_image

from surgsafe.detectors.pyramid import Pyramid
from surgsafe.structures import CLASSES, Size

BINS = 7

Targets = list[dict[str, Tensor]]  # torchvision's form: `boxes` and `labels` of each frame


class Refined(NamedTuple):
    """A head's answer for the R proposals of a batch."""

    logits: Tensor  # [R, classes]
    boxes: Tensor  # [R, classes, 4]


class BoxHead(RoIHeads):
    """torchvision's layers, sampling and loss, on our pooling and with all class scores kept."""

    def __init__(self, width: int, hidden: int, samples: int) -> None:
        super().__init__(
            box_roi_pool=None,
            box_head=TwoMLPHead(width * BINS**2, hidden),
            box_predictor=FastRCNNPredictor(hidden, len(CLASSES)),
            fg_iou_thresh=0.5,
            bg_iou_thresh=0.5,
            batch_size_per_image=samples,
            positive_fraction=0.25,
            bbox_reg_weights=None,
            score_thresh=None,
            nms_thresh=None,
            detections_per_img=None,
        )

    def forward(self, pyramid: Pyramid, proposals: list[Tensor], size: Size) -> Refined:
        logits, deltas = self._predict(pyramid, proposals)
        boxes = self.box_coder.decode(deltas.float(), proposals).view(-1, len(CLASSES), 4)
        return Refined(logits.float(), clip_boxes_to_image(boxes, size))

    def losses(
        self, pyramid: Pyramid, proposals: list[Tensor], targets: Targets
    ) -> dict[str, Tensor]:
        sampled, _, labels, true_deltas = self.select_training_samples(proposals, targets)
        classes, boxes = fastrcnn_loss(*self._predict(pyramid, sampled), labels, true_deltas)
        return {"classes": classes, "boxes": boxes}

    def _predict(self, pyramid: Pyramid, proposals: list[Tensor]) -> tuple[Tensor, Tensor]:
        return self.box_predictor(self.box_head(pyramid.crop(proposals, BINS)))
