"""What to draw over a frame: its surer detections, and the edges between them."""

from typing import NamedTuple

import torch
from torch import Tensor

from surgsafe.boxes import centres
from surgsafe.graphs.edges import ends
from surgsafe.structures import CLASSES, RELATIONS, Detections, LatentGraph

CLASS_COLOURS = ("#000000", "#f0e442", "#cc79a7", "#ff5030", "#00d090", "#56b4e9", "#ffffff")
CLASS_NAMES = [name.replace("calot", "hepatocystic").replace("_", " ") for name in CLASSES]
SHOWN_SCORE = 0.4  # the graph holds weaker detections too, which would hide the picture


class Box(NamedTuple):
    corners: list[float]
    name: str
    colour: str
    score: float


class Link(NamedTuple):
    points: list[list[float]]  # the centres of its two boxes
    relation: str


def shown(found: Detections) -> Tensor:
    return found.valid & (found.scores >= SHOWN_SCORE)


def boxes_of(found: Detections, index: int = 0) -> list[Box]:
    fields = (field[index, shown(found)[index]].tolist() for field in found[:3])
    return [
        Box(corners, CLASS_NAMES[label], CLASS_COLOURS[label], score)
        for corners, label, score in zip(*fields, strict=True)
    ]


def links_of(found: Detections, graph: LatentGraph | None, index: int = 0) -> list[Link]:
    if graph is None:
        return []
    relations = graph.edge_logits.argmax(dim=-1)
    drawn = (
        graph.edges.valid & torch.logical_and(*ends(shown(found), graph.edges)) & (relations > 0)
    )
    points = torch.stack(ends(centres(found.boxes), graph.edges), dim=-2)
    fields = (field[index, drawn[index]].tolist() for field in (points, relations))
    return [Link(own, RELATIONS[relation]) for own, relation in zip(*fields, strict=True)]
