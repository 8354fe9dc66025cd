"""Synthetic scene graphs from annotated boxes (section 3.1), and the labels that they give."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import generalized_box_iou

from surgsafe.boxes import centres, intersection_area, sides
from surgsafe.graphs.edges import best_edges, edge_boxes, ends
from surgsafe.structures import RELATIONS, Edges, Objects

LEFT_RIGHT, UP_DOWN, INSIDE_OUTSIDE = range(1, len(RELATIONS))
INSIDE_SHARE = 0.8  # of the smaller box
MATCHING_GIOU = 0.5


class SceneGraph(NamedTuple):
    objects: Objects
    edges: Edges
    relations: Tensor  # [B, M], indices into RELATIONS


def relation(first: Tensor, second: Tensor) -> Tensor:
    """The geometric relation of two boxes, whichever comes first."""
    smaller_area = sides(first).prod(dim=-1).minimum(sides(second).prod(dim=-1))
    inside = intersection_area(first, second) >= INSIDE_SHARE * smaller_area
    dx, dy = (centres(first) - centres(second)).abs().unbind(dim=-1)
    return torch.where(inside, INSIDE_OUTSIDE, torch.where(dx >= dy, LEFT_RIGHT, UP_DOWN))


def scene_graph(objects: Objects, edges_per_node: int) -> SceneGraph:
    """Join each object to its nearest by gIoU."""
    nearness = generalized_box_iou(objects.boxes, objects.boxes)
    edges = best_edges(nearness, objects.valid, edges_per_node)
    return SceneGraph(objects, edges, relation(*ends(objects.boxes, edges)))


def matched_relations(boxes: Tensor, truth: SceneGraph) -> Tensor:
    """Equation 7: the relation of the true edge closest to each of `boxes` [B, M, 4], or 0.

    Equation 4 is whether this is above 0.
    """
    overlap = generalized_box_iou(boxes, edge_boxes(truth.objects.boxes, truth.edges))
    overlap = overlap.masked_fill(~truth.edges.valid[:, None, :], -1)
    # The extra column lets a batch have no true edge at all.
    best, closest = F.pad(overlap, (0, 1), value=-1).max(dim=-1)
    return F.pad(truth.relations, (0, 1)).gather(1, closest) * (best >= MATCHING_GIOU)
