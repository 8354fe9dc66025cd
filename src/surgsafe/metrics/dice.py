"""The Dice score of semantic segmentation."""

import torch
from torch import Tensor
from torchmetrics.functional.classification import multiclass_confusion_matrix

from surgsafe.layout import instance_layout, paint_semantic
from surgsafe.metrics.detection import Batches
from surgsafe.structures import CLASSES, IGNORED, Detections, Size, size_of

PAINTED_SCORE = 0.5  # weaker instances are left out of the semantic mask


def dice_scores(batches: Batches) -> dict[str, float]:
    """Each class's Dice over all pixels that are not ignored, and the mean, with background."""
    confusion = torch.zeros(len(CLASSES), len(CLASSES), dtype=torch.long)
    for frames, found in batches:
        truth = frames.objects.semantic
        assert truth is not None
        predicted = _semantic(found, size_of(truth))
        confusion += multiclass_confusion_matrix(
            predicted.long(), truth.long(), len(CLASSES), ignore_index=IGNORED, validate_args=False
        )
    dice = 2 * confusion.diagonal() / (confusion.sum(dim=0) + confusion.sum(dim=1))
    each = zip(CLASSES, dice, strict=True)
    return {"dice": dice.nanmean().nan_to_num().item()} | {
        f"dice_{name}": score.item() for name, score in each if not score.isnan()
    }


def _semantic(found: Detections, size: Size) -> Tensor:
    if found.semantic is not None:
        return found.semantic
    sure = found.scores[..., None, None] >= PAINTED_SCORE
    return paint_semantic(instance_layout(found, size, size) & sure, found.labels)
