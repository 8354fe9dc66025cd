"""COCO's mean average precision, of boxes and of masks.

This calls pycocotools itself: torchmetrics' wrapper overlooks false masks on empty frames.
"""

import io
from collections.abc import Iterable, Iterator
from contextlib import redirect_stdout
from typing import Any, Literal

import numpy as np
import pycocotools.mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torch import Tensor
from torchvision.ops import box_convert

from surgsafe.layout import instance_layout
from surgsafe.structures import CLASSES, Detections, Frames, Objects, size_of

Batches = Iterable[tuple[Frames, Detections]]
_Frame = list[dict[str, Any]]  # COCO's annotations of one image


def box_scores(batches: Batches) -> dict[str, float]:
    """mAP, AP50 and the AP of each class that occurs, over the frames that have true boxes."""
    predicted: list[_Frame] = []
    true: list[_Frame] = []
    for frames, found in batches:
        for frame in frames.annotated.nonzero().flatten().tolist():
            predicted.append(list(_annotations(found, frame)))
            true.append(list(_annotations(frames.objects, frame)))
    return _average_precision("box", "bbox", predicted, true)


def mask_scores(batches: Batches) -> dict[str, float]:
    """The same for masks, without ignored pixels. A mask that those fill does not count."""
    predicted: list[_Frame] = []
    true: list[_Frame] = []
    for frames, found in batches:
        truth, size = frames.objects, size_of(frames.images)
        assert truth.masks is not None
        masks = instance_layout(found, size, size)
        for frame, known in enumerate(truth.known_pixels):
            predicted.append(list(_with_masks(found, frame, masks[frame], known)))
            true.append(list(_with_masks(truth, frame, truth.masks[frame], known)))
    return _average_precision("mask", "segm", predicted, true)


def _annotations(objects: Objects | Detections, frame: int) -> Iterator[dict[str, Any]]:
    boxes = box_convert(objects.boxes[frame], "xyxy", "xywh").tolist()
    for slot in objects.valid[frame].nonzero().flatten().tolist():
        yield {
            "category_id": objects.labels[frame, slot].item(),
            "bbox": boxes[slot],
            "score": objects.scores[frame, slot].item() if isinstance(objects, Detections) else 1,
        }


def _with_masks(
    objects: Objects | Detections, frame: int, masks: Tensor, known: Tensor
) -> Iterator[dict[str, Any]]:
    own = zip(_annotations(objects, frame), masks[objects.valid[frame]], strict=True)
    for annotation, mask in own:
        if (rest := mask & known).any() or not mask.any():
            yield annotation | {"segmentation": coco_mask.encode(np.asfortranarray(rest.numpy()))}


def _average_precision(
    name: str, kind: Literal["bbox", "segm"], predicted: list[_Frame], true: list[_Frame]
) -> dict[str, float]:
    if not true:
        return {}
    with redirect_stdout(io.StringIO()):
        evaluation = COCOeval(_data_set(true), _data_set(predicted), kind)
        evaluation.params.areaRng, evaluation.params.maxDets = [[0, 1]], [100]
        evaluation.evaluate()
        evaluation.accumulate()
    precision = evaluation.eval["precision"][..., 0, 0].mean(axis=1)  # [IoU thresholds, classes]
    occurs = precision[0] >= 0
    if not occurs.any():
        return {f"{name}_map": 0.0, f"{name}_map_50": 0.0}
    scores = {
        f"{name}_map": precision[:, occurs].mean(),
        f"{name}_map_50": precision[0, occurs].mean(),
    }
    scores |= {f"{name}_ap_{CLASSES[1 + k]}": precision[:, k].mean() for k in occurs.nonzero()[0]}
    return {key: float(score) for key, score in scores.items()}


def _data_set(frames: list[_Frame]) -> COCO:
    placed = (one | {"image_id": image} for image, own in enumerate(frames) for one in own)
    data_set = COCO()
    data_set.dataset = {
        # Sizes and areas serve only polygons and the scores by size, and we have neither.
        "images": [{"id": image, "height": 0, "width": 0} for image in range(len(frames))],
        "categories": [{"id": label} for label in range(1, len(CLASSES))],
        "annotations": [
            one | {"id": n, "area": 1, "iscrowd": 0} for n, one in enumerate(placed, 1)
        ],
    }
    data_set.createIndex()
    return data_set
