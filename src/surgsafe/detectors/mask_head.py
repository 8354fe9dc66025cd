"""Mask R-CNN's mask branch."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor
from torchvision.ops import roi_align

from surgsafe.detectors.base import stack_padded
from surgsafe.detectors.box_head import Samples
from surgsafe.detectors.pyramid import Pyramid
from surgsafe.detectors.suppression import without_padding
from surgsafe.structures import CLASSES, Detections, Objects

BINS = 14
SIDE = 2 * BINS


class MaskHead(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolutions = MaskRCNNHeads(width, [width] * 4, dilation=1)
        self.predictor = MaskRCNNPredictor(width, width, len(CLASSES))

    @torch.no_grad()
    def forward(self, pyramid: Pyramid, detections: Detections) -> Tensor:
        """Each detection's mask within its box, [B, N, SIDE, SIDE]."""
        valid = detections.valid
        boxes = list(map(without_padding, detections.boxes, valid))
        labels = without_padding(detections.labels.flatten(), valid.flatten())
        masks = self._logits(pyramid, boxes, labels).float().sigmoid()
        by_frame = masks.split([len(own) for own in boxes])
        return stack_padded(by_frame, valid.shape[1]) * valid[..., None, None]

    def loss(self, pyramid: Pyramid, samples: Samples, truth: Objects) -> Tensor:
        """Cross-entropy inside the positive samples, over the pixels that are not ignored."""
        assert truth.masks is not None
        boxes, labels, crops = [], [], []
        for frame, known in enumerate(truth.known_pixels):
            positive = samples.labels[frame] > 0
            boxes.append(samples.boxes[frame][positive])
            labels.append(samples.labels[frame][positive])
            masks = truth.masks[frame, truth.valid[frame]] & known
            layers = torch.stack([masks, known.expand_as(masks)], dim=1).float()
            rois = torch.cat([samples.objects[frame][positive, None], boxes[-1]], dim=1)
            crops.append(roi_align(layers, rois, SIDE, sampling_ratio=2, aligned=True))
        inside, known = torch.cat(crops).unbind(dim=1)
        logits = self._logits(pyramid, boxes, torch.cat(labels))
        targets = (inside > known / 2).float()
        total = F.binary_cross_entropy_with_logits(logits, targets, known, reduction="sum")
        return total / known.sum().clamp(min=1)

    def _logits(self, pyramid: Pyramid, boxes: list[Tensor], labels: Tensor) -> Tensor:
        logits = self.predictor(self.convolutions(pyramid.crop(boxes, BINS)))
        return logits[torch.arange(len(labels), device=labels.device), labels]
