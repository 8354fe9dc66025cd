"""Recall of (class, relation, class) triplets."""

import torch
from torch import Tensor
from torchvision.ops import box_iou

from surgsafe.graphs.edges import ends
from surgsafe.graphs.scene_graph import SceneGraph
from surgsafe.structures import LatentGraph


def triplet_recall(graph: LatentGraph, truth: SceneGraph, best: int = 10) -> Tensor:
    """The share of each frame's true triplets that its `best` predicted ones meet, [B].

    A triplet scores the product of its three probabilities. It meets a true one if relation and
    classes agree and both boxes have IoU >= 0.5. A frame with no true triplet gives NaN.
    """
    confidence, relations = graph.edge_logits.softmax(dim=-1)[..., 1:].max(dim=-1)
    scores = confidence * torch.mul(*ends(graph.nodes.scores, graph.edges))
    scores = scores.masked_fill(~graph.edges.valid, -1)
    ranks = scores.argsort(dim=1, descending=True).argsort(dim=1)
    offered = graph.edges.valid & (ranks < best)

    same_class = graph.nodes.labels[:, :, None] == truth.objects.labels[:, None, :]
    same_object = same_class & (box_iou(graph.nodes.boxes, truth.objects.boxes) >= 0.5)
    # [B, true edges, predicted edges], for each way of pairing their ends
    (first_first, first_second), (second_first, second_second) = (
        ends(end.mT, truth.edges) for end in ends(same_object, graph.edges)
    )
    same_ends = (first_first & second_second) | (first_second & second_first)
    same_relation = truth.relations[:, :, None] == 1 + relations[:, None, :]

    met = (same_ends & same_relation & offered[:, None, :]).any(dim=-1) & truth.edges.valid
    return met.sum(dim=1) / truth.edges.valid.sum(dim=1)
