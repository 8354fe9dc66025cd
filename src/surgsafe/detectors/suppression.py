"""Non-maximum suppression that fills a fixed number of slots, so that it can be exported."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import batched_nms, nms

from surgsafe.structures import Size


def best_boxes(
    boxes: Tensor,
    scores: Tensor,
    groups: Tensor,
    eligible: Tensor,
    iou: float,
    slots: int,
    size: Size,
) -> tuple[Tensor, Tensor]:
    """Of one frame's eligible boxes, the best that overlap no better one of their group.

    Returns their indices, best first, and which of those are not padding: both [slots].
    """
    candidates = eligible.nonzero()[:, 0]
    boxes, scores, groups = boxes[candidates], scores[candidates], groups[candidates]
    if torch.compiler.is_exporting():  # batched_nms chooses its method by the number of boxes
        kept = nms(boxes + groups[:, None] * (max(size) + 1), scores, iou)
    else:
        kept = batched_nms(boxes, scores, groups, iou)
    padded = F.pad(candidates[kept], (0, slots), value=-1)
    best = padded[torch.arange(slots, device=padded.device)]
    return best.clamp(min=0), best >= 0


def without_padding(rows: Tensor, valid: Tensor) -> Tensor:
    """The rows that are worth work. An export keeps them all, since its shapes are fixed."""
    return rows if torch.compiler.is_exporting() else rows[valid]
