"""COCO's mean average precision, of boxes and of masks."""

from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np
from torch import Tensor
from torchmetrics.detection import MeanAveragePrecision

from surgsafe.layout import instance_layout
from surgsafe.structures import CLASSES, Detections, Frames, size_of

Batches = Iterable[tuple[Frames, Detections]]
_Pair = tuple[dict[str, Tensor], dict[str, Tensor]]  # one frame's predictions and truth


def box_scores(batches: Batches) -> dict[str, float]:
    """mAP, AP50 and the AP of each class that occurs, over the frames that have true boxes."""

    def pairs() -> Iterator[_Pair]:
        for frames, found in batches:
            truth = frames.objects
            for frame in frames.annotated.nonzero().flatten().tolist():
                yield (
                    _kept(frame, found.valid, found.labels, boxes=found.boxes, scores=found.scores),
                    _kept(frame, truth.valid, truth.labels, boxes=truth.boxes),
                )

    return _average_precision("box", "bbox", pairs())


def mask_scores(batches: Batches) -> dict[str, float]:
    """The same for masks, with ignored pixels taken out of all."""

    def pairs() -> Iterator[_Pair]:
        for frames, found in batches:
            truth, size = frames.objects, size_of(frames.images)
            assert truth.masks is not None
            known = truth.known_pixels[:, None]
            masks, left = _known_part(instance_layout(found, size, size), found.valid, known)
            true_masks, true_left = _known_part(truth.masks, truth.valid, known)
            for frame in range(len(masks)):
                yield (
                    _kept(frame, left, found.labels, masks=masks, scores=found.scores),
                    _kept(frame, true_left, truth.labels, masks=true_masks),
                )

    return _average_precision("mask", "segm", pairs())


def _known_part(masks: Tensor, valid: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    """The masks without ignored pixels, and which still count: not those that these filled."""
    rest = masks & known
    return rest, valid & (rest.flatten(2).any(dim=2) == masks.flatten(2).any(dim=2))


def _kept(frame: int, valid: Tensor, labels: Tensor, **fields: Tensor) -> dict[str, Tensor]:
    return {
        name: field[frame, valid[frame]] for name, field in (fields | {"labels": labels}).items()
    }


def _average_precision(
    name: str, iou_type: Literal["bbox", "segm"], pairs: Iterable[_Pair]
) -> dict[str, float]:
    metric = MeanAveragePrecision(
        iou_type=iou_type,
        # torchmetrics' own are in single precision, which moves small sets' scores off COCO's.
        iou_thresholds=np.linspace(0.5, 0.95, 10).tolist(),
        rec_thresholds=np.linspace(0, 1, 101).tolist(),
        class_metrics=True,
    )
    for predicted, true in pairs:
        metric.update([predicted], [true])
    if not metric.groundtruth_labels:
        return {}
    result = metric.compute()
    scores = {f"{name}_map": result["map"], f"{name}_map_50": result["map_50"]}
    per_class = zip(result["classes"].view(-1), result["map_per_class"].view(-1), strict=False)
    scores |= {f"{name}_ap_{CLASSES[label]}": ap for label, ap in per_class if ap >= 0}
    return {key: max(score.item(), 0) for key, score in scores.items()}  # COCO's "none" is -1
