"""The second stage of an R-CNN: classify proposals and refine their boxes, once or in a cascade."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.roi_heads import RoIHeads, fastrcnn_loss
from torchvision.ops import clip_boxes_to_image

from surgsafe.detectors.pyramid import Pyramid
from surgsafe.structures import CLASSES, Size

BINS = 7

Targets = list[dict[str, Tensor]]  # torchvision's form: `boxes` and `labels` of each frame


class Samples(NamedTuple):
    """The proposals that train a head, a tensor for each frame."""

    boxes: list[Tensor]
    objects: list[Tensor]  # which of the frame's true objects each overlaps most
    labels: list[Tensor]  # 0 if it overlaps too little
    deltas: list[Tensor]


class Refined(NamedTuple):
    """The answer for the R proposals of a batch."""

    logits: Tensor  # [R, classes]
    boxes: Tensor  # [R, classes, 4]

    def likeliest_boxes(self) -> Tensor:
        labels = 1 + self.logits[:, 1:].argmax(dim=1)
        return self.boxes[torch.arange(len(labels), device=labels.device), labels]


class BoxHead(RoIHeads):
    """torchvision's layers, sampling and loss, on our pooling and with all class scores kept."""

    def __init__(self, width: int, hidden: int, samples: int, iou: float, rank: int) -> None:
        super().__init__(
            box_roi_pool=None,
            box_head=TwoMLPHead(width * BINS**2, hidden),
            box_predictor=FastRCNNPredictor(hidden, len(CLASSES)),
            fg_iou_thresh=iou,
            bg_iou_thresh=iou,
            batch_size_per_image=samples,
            positive_fraction=0.25,
            bbox_reg_weights=(10 * rank, 10 * rank, 5 * rank, 5 * rank),  # later steps are finer
            score_thresh=None,
            nms_thresh=None,
            detections_per_img=None,
        )

    @torch.no_grad()
    def forward(self, pyramid: Pyramid, proposals: list[Tensor], size: Size) -> Refined:
        # A frame at a time: the crops of 1,000 proposals take 100 MB.
        each = (self._predict(pyramid.only(n), [own]) for n, own in enumerate(proposals))
        logits, deltas = map(torch.cat, zip(*each, strict=True))
        boxes = self.box_coder.decode(deltas.float(), proposals).view(-1, len(CLASSES), 4)
        return Refined(logits.float(), clip_boxes_to_image(boxes, size))

    def sample(self, proposals: list[Tensor], targets: Targets) -> Samples:
        return Samples(*self.select_training_samples(proposals, targets))

    def losses(self, pyramid: Pyramid, samples: Samples) -> tuple[Tensor, Tensor]:
        return fastrcnn_loss(*self._predict(pyramid, samples.boxes), samples.labels, samples.deltas)

    def _predict(self, pyramid: Pyramid, proposals: list[Tensor]) -> tuple[Tensor, Tensor]:
        return self.box_predictor(self.box_head(pyramid.crop(proposals, BINS)))


class Cascade(nn.Module):
    """Each head refines the boxes of the one before, and counts half as much in the loss.

    Cai and Vasconcelos (2018). With one head, this is Faster R-CNN's second stage.
    """

    def __init__(self, width: int, hidden: int, samples: int, ious: Sequence[float]) -> None:
        super().__init__()
        self.heads = nn.ModuleList(
            BoxHead(width, hidden, samples, iou, rank) for rank, iou in enumerate(ious, start=1)
        )

    def forward(
        self, pyramid: Pyramid, proposals: list[Tensor], size: Size, targets: Targets | None
    ) -> tuple[Refined, dict[str, Tensor], list[Samples]]:
        """The mean logits with the last boxes; given targets, each head's losses and samples."""
        counts = [len(own) for own in proposals]
        logits, losses, samples = [], {}, []
        for index, head in enumerate(self.heads):
            assert isinstance(head, BoxHead)
            if targets is not None:
                samples.append(head.sample(proposals, targets))
                classes, boxes = head.losses(pyramid, samples[-1])
                losses[f"classes_{index}"] = classes / 2**index
                losses[f"boxes_{index}"] = boxes / 2**index
            refined = head(pyramid, proposals, size)
            logits.append(refined.logits)
            proposals = list(refined.likeliest_boxes().split(counts))
        return refined._replace(logits=torch.stack(logits).mean(dim=0)), losses, samples
