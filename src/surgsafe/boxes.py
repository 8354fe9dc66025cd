"""Box geometry that torchvision lacks. Boxes are [..., 4], as `structures` describes them."""

import torch
from torch import Tensor

from surgsafe.structures import Size


def sides(boxes: Tensor) -> Tensor:
    """Width and height, [..., 2]."""
    return boxes[..., 2:] - boxes[..., :2]


def centres(boxes: Tensor) -> Tensor:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def enclosing(first: Tensor, second: Tensor) -> Tensor:
    """The smallest box around both: the union of equation 3."""
    corners = first[..., :2].minimum(second[..., :2]), first[..., 2:].maximum(second[..., 2:])
    return torch.cat(corners, dim=-1)


def intersection_area(first: Tensor, second: Tensor) -> Tensor:
    overlap = first[..., 2:].minimum(second[..., 2:]) - first[..., :2].maximum(second[..., :2])
    return overlap.clamp(min=0).prod(dim=-1)


def rescale(boxes: Tensor, source: Size, target: Size = (1, 1)) -> Tensor:
    """Follow an image from one size to another; by default, to fractions of the image."""
    y_scale, x_scale = target[0] / source[0], target[1] / source[1]
    x, y = boxes[..., 0::2] * x_scale, boxes[..., 1::2] * y_scale  # no tensor to send to a device
    return torch.stack([x, y], dim=-1).flatten(-2)


def jitter(boxes: Tensor, strength: float) -> Tensor:
    """Section 3.4: move each x by strength * U(-w, w) and each y by strength * U(-h, h)."""
    return boxes + strength * sides(boxes).tile(2) * torch.empty_like(boxes).uniform_(-1, 1)
