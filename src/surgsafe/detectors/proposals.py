"""The first stage of an R-CNN: the region proposal network of Ren et al. (2015)."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.rpn import RegionProposalNetwork, RPNHead
from torchvision.ops import clip_boxes_to_image

from surgsafe.boxes import sides
from surgsafe.detectors.box_head import Targets
from surgsafe.detectors.pyramid import Pyramid
from surgsafe.detectors.suppression import best_boxes, without_padding
from surgsafe.structures import Size, size_of

ASPECT_RATIOS = (0.5, 1.0, 2.0)


class ProposalNetwork(RegionProposalNetwork):
    """torchvision's layers, anchors, sampling and loss, with gradients only where they are not 0.

    The loss reads 256 anchors of a frame's 23,000, so the head runs over the whole maps without
    a gradient, and again, with one, at those anchors alone.
    """

    cell_anchors: Tensor  # [levels, anchors of a cell, 4]

    def __init__(
        self,
        width: int,
        strides: Sequence[int],
        anchor_scales: Sequence[float],
        anchor_iou: float,
        proposals: int,
        proposal_iou: float,
    ) -> None:
        super().__init__(
            anchor_generator=None,
            head=RPNHead(width, len(anchor_scales) * len(ASPECT_RATIOS)),
            fg_iou_thresh=anchor_iou,
            bg_iou_thresh=0.3,
            batch_size_per_image=256,
            positive_fraction=0.5,
            pre_nms_top_n=dict.fromkeys(["training", "testing"], max(proposals, 300)),
            post_nms_top_n=dict.fromkeys(["training", "testing"], proposals),
            nms_thresh=proposal_iou,
        )
        self.levels = len(strides)
        sizes = [[scale * s for scale in anchor_scales] for s in (*strides, 2 * strides[-1])]
        cells = AnchorGenerator(sizes, [ASPECT_RATIOS] * len(sizes)).cell_anchors
        self.register_buffer("cell_anchors", torch.stack(cells), persistent=False)

    def forward(
        self, pyramid: Pyramid, size: Size, targets: Targets | None
    ) -> tuple[list[Tensor], dict[str, Tensor]]:
        """Each frame's proposals and, given targets, the losses."""
        coarsest = pyramid.maps[-1]
        maps = [*pyramid.maps[-self.levels :], coarsest[..., ::2, ::2]]
        height, width = (side * pyramid.strides[-1] for side in size_of(coarsest))
        anchors = [
            _tile(cell, size_of(level), (height, width))
            for cell, level in zip(self.cell_anchors, maps, strict=True)
        ]
        losses = {} if targets is None else self._losses(maps, anchors, targets)
        return self._propose(maps, anchors, size), losses

    @torch.no_grad()
    def _propose(self, maps: list[Tensor], anchors: list[Tensor], size: Size) -> list[Tensor]:
        candidates = []
        for level, (logits, deltas) in enumerate(zip(*self.head(maps), strict=True)):
            logits, deltas = _by_anchor(logits, deltas)
            logits, best = logits.topk(min(self.pre_nms_top_n(), logits.shape[1]))
            deltas = deltas.gather(1, best[..., None].expand(-1, -1, 4)).flatten(0, 1)
            boxes = self.box_coder.decode_single(deltas, anchors[level][best.flatten()])
            candidates.append((boxes.view(*best.shape, 4), logits, torch.full_like(best, level)))
        boxes, logits, levels = (torch.cat(part, dim=1) for part in zip(*candidates, strict=True))

        proposals = []
        for frame, own in enumerate(clip_boxes_to_image(boxes, size)):
            large = (sides(own) >= self.min_size).all(dim=-1)
            best, valid = best_boxes(
                own,
                logits[frame],
                levels[frame],
                large,
                self.nms_thresh,
                self.post_nms_top_n(),
                size,
            )
            proposals.append(without_padding(own[best] * valid[:, None], valid))
        return proposals

    def _losses(
        self, maps: list[Tensor], by_level: list[Tensor], targets: Targets
    ) -> dict[str, Tensor]:
        anchors = torch.cat(by_level)
        labels, matched = self.assign_targets_to_anchors([anchors] * len(targets), targets)
        positive, negative = (torch.stack(drawn).bool() for drawn in self.fg_bg_sampler(labels))
        sampled = (positive | negative).split([len(own) for own in by_level], dim=1)

        windows, places, start = [], [], 0
        per_cell = self.cell_anchors.shape[1]
        for level, chosen in zip(maps, sampled, strict=True):
            frames, indices = chosen.nonzero(as_tuple=True)
            windows.append(_windows(level, frames, indices // per_cell))
            places.append(torch.stack([frames, start + indices]))
            start += chosen.shape[1]
        frames, indices = torch.cat(places, dim=1)

        convolution = self.head.conv[0][0]
        hidden = F.conv2d(torch.cat(windows), convolution.weight, convolution.bias).relu()
        answers = _by_anchor(self.head.cls_logits(hidden), self.head.bbox_pred(hidden))
        samples = torch.arange(len(indices), device=indices.device)
        logits, deltas = (answer[samples, indices % per_cell] for answer in answers)

        is_object = positive[frames, indices]
        frames, indices = frames[is_object], indices[is_object]
        wanted = self.box_coder.encode_single(
            torch.stack(matched)[frames, indices], anchors[indices]
        )
        box_error = F.smooth_l1_loss(deltas[is_object], wanted, beta=1 / 9, reduction="sum")
        return {
            "loss_objectness": F.binary_cross_entropy_with_logits(logits, is_object.float()),
            "loss_rpn_box_reg": box_error / len(samples),
        }


def _tile(cell_anchors: Tensor, grid: Size, padded_size: Size) -> Tensor:
    """A level's anchors, [h x w x A, 4]. As in torchvision, the step is rounded down."""
    y, x = (
        torch.arange(cells, device=cell_anchors.device) * (pixels // cells)
        for cells, pixels in zip(grid, padded_size, strict=True)
    )
    y, x = torch.meshgrid(y, x, indexing="ij")
    return (torch.stack([x, y, x, y], dim=-1).view(-1, 1, 4) + cell_anchors).flatten(0, 1)


def _by_anchor(logits: Tensor, deltas: Tensor) -> tuple[Tensor, Tensor]:
    """The head's maps as [B, h x w x A] and [B, h x w x A, 4], in full precision."""
    logits, deltas = (part.permute(0, 2, 3, 1).flatten(1).float() for part in (logits, deltas))
    return logits, deltas.unflatten(1, (-1, 4))


def _windows(features: Tensor, frames: Tensor, cells: Tensor) -> Tensor:
    """The 3x3 window around some cells of [B, C, h, w], with zeros beyond the edge."""
    height, width = size_of(features)
    steps = torch.arange(-1, 2, device=cells.device)
    y, x = (cells // width)[:, None, None] + steps[:, None], (cells % width)[:, None, None] + steps
    inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
    pixels = features.permute(0, 2, 3, 1)[frames[:, None, None], y % height, x % width]
    return (pixels * inside[..., None]).permute(0, 3, 1, 2)
