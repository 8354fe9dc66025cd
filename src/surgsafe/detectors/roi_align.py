"""RoIAlign over a feature pyramid, as products that use every core.

torchvision's kernel runs on one CPU thread and takes about half of a training step. Bilinear
sampling is linear and separable, so the functions here give its numbers from per-axis weights.
"""

from collections.abc import Iterator, Sequence
from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from surgsafe.boxes import sides

SAMPLES_PER_BIN = 2  # along each axis, as in torchvision's R-CNNs


def pyramid_level(boxes: Tensor, strides: Sequence[int]) -> Tensor:
    """The level that suits each box: stride 16 at 224 pixels (Lin et al. 2017, equation 1)."""
    ideal_stride = sides(boxes).prod(dim=-1).sqrt() * 16 / 224
    level = torch.floor(torch.log2(ideal_stride / strides[0]) + 1e-6)
    return level.clamp(0, len(strides) - 1).long()


def mean_in_boxes(maps: Sequence[Tensor], strides: Sequence[int], boxes: Tensor) -> Tensor:
    """A 1x1 RoIAlign (aligned, adaptive sampling): [B, R, 4] boxes give [B, R, C]."""
    pooled = [
        (rows[..., :, None] * columns[..., None, :]).flatten(2) @ features.flatten(2).mT
        for features, rows, columns in _weights_by_level(maps, strides, boxes)
    ]
    return torch.stack(pooled).sum(dim=0)


def mean_after_convolutions(
    maps: Sequence[Tensor], convolutions: Sequence[nn.Conv2d], strides: Sequence[int], boxes: Tensor
) -> Tensor:
    """`mean_in_boxes` of what a 3x3 convolution would make of each map, without making it.

    Both are linear, so the kernel can be applied to the means of the nine shifted boxes.
    """
    pooled = []
    levels = _weights_by_level(maps, strides, boxes)
    for layer, (features, rows, columns) in zip(convolutions, levels, strict=True):
        along_rows = _shifted(columns).flatten(1, 2)[:, None] @ features.permute(0, 2, 3, 1)
        means = torch.einsum("briy,byrjc->brijc", _shifted(rows), along_rows.unflatten(2, (-1, 3)))
        kernel = layer.weight.permute(0, 2, 3, 1).flatten(1)
        total = (rows.sum(dim=-1) * columns.sum(dim=-1))[..., None]  # 0 for other levels' boxes
        assert layer.bias is not None
        pooled.append(F.linear(means.flatten(2), kernel) + total * layer.bias)
    return torch.stack(pooled).sum(dim=0)


def crop_boxes(
    maps: Sequence[Tensor], strides: Sequence[int], boxes: Sequence[Tensor], bins: int
) -> Tensor:
    """torchvision's MultiScaleRoIAlign: one [r, 4] tensor per frame gives [R, C, bins, bins]."""
    rois = torch.cat(list(boxes))
    frames = torch.cat([torch.full_like(own[:, 0], i).long() for i, own in enumerate(boxes)])
    table = torch.cat([features.flatten(2).mT for features in maps], dim=1)  # [B, pixels, C]

    levels = pyramid_level(rois, strides)
    shapes = levels.new_tensor([features.shape[2:] for features in maps])
    first_pixel = (shapes.prod(dim=1).cumsum(dim=0) - shapes.prod(dim=1))[levels]
    height, width = shapes[levels, :, None].unbind(dim=1)
    rois = rois / levels.new_tensor(strides)[levels, None]

    steps = bins * SAMPLES_PER_BIN
    fractions = (torch.arange(steps, device=rois.device) + 0.5) / steps
    x, y = (rois[:, :2, None] + sides(rois).clamp(min=1)[..., None] * fractions).unbind(dim=1)
    by_row, by_column = (-1, bins, 1, 2 * SAMPLES_PER_BIN, 1), (-1, 1, bins, 1, 2 * SAMPLES_PER_BIN)
    rows, row_weights = (taps.view(by_row) for taps in _bilinear_taps(y, height))
    columns, column_weights = (taps.view(by_column) for taps in _bilinear_taps(x, width))

    start = (frames * table.shape[1] + first_pixel).view(-1, 1, 1, 1, 1)
    pixels = start + rows * width.view(-1, 1, 1, 1, 1) + columns
    weights = row_weights * column_weights / SAMPLES_PER_BIN**2
    taps_per_bin = 4 * SAMPLES_PER_BIN**2
    crops = _weighted_rows(
        table.flatten(0, 1), pixels.reshape(-1, taps_per_bin), weights.reshape(-1, taps_per_bin)
    )
    return crops.view(-1, bins, bins, table.shape[2]).permute(0, 3, 1, 2)


def _weighted_rows(table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    """The weighted sum of some rows [n, k] of a table, [n, C]."""
    if torch.compiler.is_exporting():  # in ONNX, embedding_bag becomes a loop over n
        terms = (
            table.index_select(0, rows[:, k]) * weights[:, k, None] for k in range(rows.shape[1])
        )
        return reduce(torch.add, terms)
    return F.embedding_bag(rows, table, per_sample_weights=weights.to(table.dtype), mode="sum")


def _weights_by_level(
    maps: Sequence[Tensor], strides: Sequence[int], boxes: Tensor
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Each map, with the boxes' weights for its rows [B, R, h] and its columns [B, R, w]."""
    levels = pyramid_level(boxes, strides)
    for level, (features, stride) in enumerate(zip(maps, strides, strict=True)):
        x1, y1, x2, y2 = (boxes / stride - 0.5).unbind(dim=-1)
        rows = _axis_weights(y1, y2, features.shape[2]) * (levels == level)[..., None]
        yield features, rows, _axis_weights(x1, x2, features.shape[3])


def _shifted(weights: Tensor) -> Tensor:
    """[..., 3, n]: the weights that an axis's pixels get through each of a kernel's three taps."""
    padded = F.pad(weights, (1, 1))
    return torch.stack([padded[..., 2:], weights, padded[..., :-2]], dim=-2)


def _axis_weights(start: Tensor, end: Tensor, length: int) -> Tensor:
    """Each pixel's weight in the mean of ceil(end - start) even samples, [..., length]."""
    count = (end - start).ceil()[..., None]
    sample = torch.arange(length + 1, device=start.device)
    points = start[..., None] + (sample + 0.5) * (end - start)[..., None] / count.clamp(min=1)
    pixels, weights = _bilinear_taps(points, start.new_full((), length))
    weights = weights * ((sample < count) / count.clamp(min=1))[..., None]
    totals = weights.new_zeros(*start.shape, length)
    return totals.scatter_add(-1, pixels.flatten(-2), weights.flatten(-2))


def _bilinear_taps(points: Tensor, length: Tensor) -> tuple[Tensor, Tensor]:
    """The two pixels around each point of an axis and their weights, both [..., 2]."""
    inside = (points >= -1) & (points <= length)
    points = points.clamp(min=0).minimum(length - 1)
    before = points.floor()
    pixels = torch.stack([before, (before + 1).minimum(length - 1)], dim=-1).long()
    weights = torch.stack([1 - (points - before), points - before], dim=-1)
    return pixels, weights * inside[..., None]
