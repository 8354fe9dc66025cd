"""Small networks that the encoder and the decoder share."""

import torch
from torch import Tensor, nn

from surgsafe.boxes import rescale
from surgsafe.structures import Size


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


def describe(boxes: Tensor, probabilities: Tensor, size: Size) -> Tensor:
    """The semantics of a node or an edge: its box, in fractions of the image, and its classes."""
    return torch.cat([rescale(boxes, size), probabilities], dim=-1)
