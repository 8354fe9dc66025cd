"""Painting objects onto a grid (equations 9 and 10)."""

import torch
from torch import Tensor

from surgsafe.boxes import rescale
from surgsafe.structures import Detections, Objects, Size, size_of


def box_layout(objects: Objects | Detections, image_size: Size, size: Size) -> Tensor:
    """Equation 9, [B, N, h, w]: 1 where a cell's centre lies in the object's box."""
    x1, y1, x2, y2 = rescale(objects.boxes, image_size, size)[..., None].unbind(dim=-2)
    y, x = (torch.arange(side, device=x1.device) + 0.5 for side in size)
    rows = (y1 <= y) & (y <= y2) & objects.valid[..., None]
    columns = (x1 <= x) & (x <= x2)
    return (rows[..., :, None] & columns[..., None, :]).float()


def feature_layout(regions: Tensor, features: Tensor) -> Tensor:
    """Equation 10, [B, F, h, w]: each cell sums the features [B, R, F] of the regions on it."""
    return (features.mT @ regions.flatten(2)).unflatten(2, size_of(regions))


def backgroundise(images: Tensor, foreground: Tensor) -> Tensor:
    """Replace the `foreground` [B, h, w] of standardised images with Gaussian noise."""
    return torch.where(foreground[:, None], torch.randn_like(images), images)
