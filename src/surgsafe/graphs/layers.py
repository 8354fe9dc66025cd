"""Small networks and descriptions that the encoder and the decoder share."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from surgsafe.boxes import rescale
from surgsafe.structures import CLASSES, Detections, Size

SHAPE_SIDE = 7


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


def describe(boxes: Tensor, probabilities: Tensor, size: Size) -> Tensor:
    """The semantics of a node or an edge: its box, in fractions of the image, and its classes."""
    return torch.cat([rescale(boxes, size), probabilities], dim=-1)


class NodeSemantics(nn.Module):
    """Embeds each node's box and classes and, with masks, a thumbnail of its shape."""

    def __init__(self, hidden: int, width: int, with_masks: bool) -> None:
        super().__init__()
        self.mlp = mlp(4 + len(CLASSES) + with_masks * SHAPE_SIDE**2, hidden, width)

    def forward(self, nodes: Detections, size: Size) -> Tensor:
        parts = [describe(nodes.boxes, nodes.probabilities, size)]
        if nodes.masks is not None:
            parts.append(F.adaptive_avg_pool2d(nodes.masks, SHAPE_SIDE).flatten(2))
        return self.mlp(torch.cat(parts, dim=-1))
