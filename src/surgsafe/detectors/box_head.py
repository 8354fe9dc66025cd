"""The second stage of an R-CNN: classify proposals and refine their boxes, once or in a cascade."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.roi_heads import RoIHeads, fastrcnn_loss
from torchvision.ops import clip_boxes_to_image

from surgsafe.detectors.pyramid import Pyramid
from surgsafe.structures import CLASSES, Size

BINS = 7
CROPS_AT_ONCE = 1000  # they take 100 MB

Targets = list[dict[str, Tensor]]  # torchvision's form: `boxes` and `labels` of each frame


class Samples(NamedTuple):
    """The proposals that train a head, a tensor for each frame."""

    boxes: list[Tensor]
    objects: list[Tensor]  # which of the frame's true objects each overlaps most
    labels: list[Tensor]  # 0 if it overlaps too little
    deltas: list[Tensor]
    places: list[Tensor]  # among the frame's proposals, which its true boxes follow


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

    def forward(self, pyramid: Pyramid, proposals: list[Tensor], size: Size) -> Refined:
        return self._refine(self._answer_untaught(pyramid, proposals), proposals, size)

    def learn(
        self, pyramid: Pyramid, proposals: list[Tensor], size: Size, samples: Samples
    ) -> tuple[Refined, Tensor, Tensor]:
        """What `forward` gives, then the two losses. No proposal goes through the layers twice."""
        taught = self._answer(pyramid, samples.boxes)
        left = [
            ~torch.isin(torch.arange(len(own), device=own.device), places)
            for own, places in zip(proposals, samples.places, strict=True)
        ]
        is_left = torch.cat(left)
        is_proposal = [
            places < len(own) for own, places in zip(proposals, samples.places, strict=True)
        ]
        answers = taught.new_empty(len(is_left), taught.shape[1])
        answers[~is_left] = taught.detach()[torch.cat(is_proposal)]
        answers[is_left] = self._answer_untaught(pyramid, _picked(proposals, left))
        classes, boxes = fastrcnn_loss(*_logits_and_deltas(taught), samples.labels, samples.deltas)
        return self._refine(answers, proposals, size), classes, boxes

    def sample(self, proposals: list[Tensor], targets: Targets) -> Samples:
        """torchvision's `select_training_samples`, which does not say which ones it took."""
        true_boxes, true_labels = ([own[key] for own in targets] for key in ("boxes", "labels"))
        boxes = self.add_gt_proposals(proposals, true_boxes)
        objects, labels = self.assign_targets_to_proposals(boxes, true_boxes, true_labels)
        places = self.subsample(labels)  # in rising order
        boxes, objects, labels = (_picked(each, places) for each in (boxes, objects, labels))
        matched = [  # the added row serves a frame with no objects
            F.pad(own, (0, 0, 0, 1))[index] for own, index in zip(true_boxes, objects, strict=True)
        ]
        return Samples(boxes, objects, labels, self.box_coder.encode(matched, boxes), places)

    def _answer(self, pyramid: Pyramid, proposals: list[Tensor]) -> Tensor:
        """The logits and the deltas side by side, in full precision."""
        hidden = self.box_head(pyramid.crop(proposals, BINS))
        return torch.cat(self.box_predictor(hidden), dim=1).float()

    @torch.no_grad()
    def _answer_untaught(self, pyramid: Pyramid, proposals: list[Tensor]) -> Tensor:
        together = max(CROPS_AT_ONCE // max(1, *map(len, proposals)), 1)
        groups = [slice(start, start + together) for start in range(0, len(proposals), together)]
        return torch.cat([self._answer(pyramid.only(group), proposals[group]) for group in groups])

    def _refine(self, answers: Tensor, proposals: list[Tensor], size: Size) -> Refined:
        logits, deltas = _logits_and_deltas(answers)
        boxes = self.box_coder.decode(deltas, proposals).view(-1, len(CLASSES), 4)
        return Refined(logits, clip_boxes_to_image(boxes, size))


def _picked(by_frame: list[Tensor], choices: list[Tensor]) -> list[Tensor]:
    return [own[chosen] for own, chosen in zip(by_frame, choices, strict=True)]


def _logits_and_deltas(answers: Tensor) -> tuple[Tensor, Tensor]:
    return answers[:, : len(CLASSES)], answers[:, len(CLASSES) :]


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
            if targets is None:
                refined = head(pyramid, proposals, size)
            else:
                samples.append(head.sample(proposals, targets))
                refined, classes, boxes = head.learn(pyramid, proposals, size, samples[-1])
                losses[f"classes_{index}"] = classes / 2**index
                losses[f"boxes_{index}"] = boxes / 2**index
            logits.append(refined.logits)
            proposals = list(refined.likeliest_boxes().split(counts))
        return refined._replace(logits=torch.stack(logits).mean(dim=0)), losses, samples
