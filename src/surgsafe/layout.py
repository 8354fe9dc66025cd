"""Painting objects onto a grid of any size."""

import torch
import torch.nn.functional as F
from torch import Tensor

from surgsafe.boxes import rescale
from surgsafe.structures import CLASSES, Detections, Objects, Size


def box_layout(objects: Objects | Detections, image_size: Size, size: Size) -> Tensor:
    """Equation 9, [B, N, h, w], bool: whether a cell's centre lies in the object's box."""
    rows, columns = (
        (place >= 0) & (place <= 1) for place in _places_in_boxes(objects.boxes, image_size, size)
    )
    return (rows & objects.valid[..., None])[..., :, None] & columns[..., None, :]


def instance_layout(detections: Detections, image_size: Size, size: Size) -> Tensor:
    """[B, N, h, w], bool: each detection's mask, or its box if it has none."""
    boxes = box_layout(detections, image_size, size)
    if detections.masks is None:
        return boxes
    side = detections.masks.shape[-1]
    cells = torch.arange(side, device=boxes.device)
    rows, columns = (  # bilinear weights of the mask's cells
        (1 - ((place * side - 0.5).clamp(0, side - 1)[..., None] - cells).abs()).clamp(min=0)
        for place in _places_in_boxes(detections.boxes, image_size, size)
    )
    return boxes & (rows @ detections.masks @ columns.mT >= 0.5)


def class_layout(detections: Detections, image_size: Size, size: Size) -> Tensor:
    """Algorithm 1, [B, classes, h, w]: 1 where a class is. The background's channel is empty."""
    if detections.semantic is not None:
        semantic = F.interpolate(detections.semantic[:, None], size, mode="nearest-exact")
        classes = torch.arange(len(CLASSES), device=semantic.device)[:, None, None]
        return ((semantic == classes) & (classes > 0)).float()
    members = F.one_hot(detections.labels, len(CLASSES)).float().mT
    counts = members @ instance_layout(detections, image_size, size).flatten(2).float()
    return counts.clamp(max=1).unflatten(2, size)


def paint_semantic(masks: Tensor, labels: Tensor) -> Tensor:
    """Class indices, [..., H, W], from masks [..., n, H, W]. The first mask on a pixel wins."""
    semantic = labels.new_zeros((*masks.shape[:-3], *masks.shape[-2:]), dtype=torch.uint8)
    for mask, label in zip(masks.unbind(-3)[::-1], labels.unbind(-1)[::-1], strict=True):
        semantic = torch.where(mask, label.to(torch.uint8)[..., None, None], semantic)
    return semantic


def _places_in_boxes(boxes: Tensor, image_size: Size, size: Size) -> tuple[Tensor, Tensor]:
    """How far through each box every row [B, N, h] and column [B, N, w] is: 0 to 1 inside."""
    x1, y1, x2, y2 = rescale(boxes, image_size, size)[..., None].unbind(dim=-2)
    y, x = (torch.arange(side, device=boxes.device) + 0.5 for side in size)
    return (y - y1) / (y2 - y1).clamp(min=1e-6), (x - x1) / (x2 - x1).clamp(min=1e-6)
