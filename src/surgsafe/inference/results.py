"""What a predictor says of T frames. Tensors are on the CPU, and boxes in each frame's pixels."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only
from torch_geometric.data import Data

from surgsafe.inference.graphs import as_data
from surgsafe.layout import class_layout, instance_layout
from surgsafe.structures import Detections, LatentGraph, Size


class Scene(NamedTuple):
    """What was found in each frame, padded as `structures` describes."""

    sizes: Tensor  # [T, 2], height and width
    detections: Detections
    graph: LatentGraph | None = None

    @classmethod
    def of(
        cls, frames: list[Tensor], size: Size, found: Detections, graph: LatentGraph | None
    ) -> "Scene":
        """From what a network found in `frames` after they were resized to `size`."""
        sizes = torch.tensor([frame.shape[1:] for frame in frames])
        scale = (sizes / torch.tensor(size)).flip(1).tile(2)[:, None].to(found.boxes)
        found = found._replace(boxes=found.boxes * scale, origins={})
        if graph:
            graph = graph._replace(nodes=found, edge_boxes=graph.edge_boxes * scale)
        return cls(sizes, found, graph)

    def masks(self, index: int) -> Tensor:
        """One frame's objects, [n, H, W], bool: their masks, or else their boxes."""
        one = part(self, index)
        size = one.sizes[0].tolist()
        return instance_layout(one.detections, size, size)[one.detections.valid]

    def classes(self, index: int) -> Tensor:
        """Where each class is in one frame, [classes, H, W], bool."""
        one = part(self, index)
        size = one.sizes[0].tolist()
        return class_layout(one.detections, size, size)[0].bool()

    def graphs(self) -> list[Data]:
        """Each frame's latent graph, with its features; none if the model has no graphs."""
        return as_data(self.graph, self.sizes) if self.graph else []


class CVSResult(NamedTuple):
    probabilities: Tensor  # [T, 3], calibrated; NaN where the frame is blank
    achieved: Tensor  # [T, 3], bool: at the stored thresholds
    blank: Tensor  # [T], bool
    scene: Scene | None  # if the model has a detector


class RSDResult(NamedTuple):
    minutes: Tensor  # [T], left
    low: Tensor  # [T], the ends of the 80% interval
    high: Tensor


def part(result: Any, index: int) -> Any:
    """A result's one frame, as a result of its own."""
    return tree_map_only(Tensor, lambda tensor: tensor[[index]], result)
