"""The two graph terms of equation 11."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from surgsafe.graphs.edges import all_pairs, edge_boxes, of_pairs
from surgsafe.graphs.scene_graph import SceneGraph, matched_relations
from surgsafe.structures import Detections, LatentGraph


@dataclass(frozen=True)
class GraphLoss:
    """Trains RelPN on a sample of all pairs, and the edge classifier on the edges kept."""

    presence_weight: NonNegativeFloat = 0.4
    relation_weight: NonNegativeFloat = 0.25
    sampled_pairs: PositiveInt = 32

    def __call__(self, graph: LatentGraph, truth: SceneGraph) -> dict[str, Tensor]:
        terms = {}
        if graph.pair_scores is not None:
            presence = self._presence(graph.nodes, graph.pair_scores, truth)
            terms["edge_presence"] = self.presence_weight * presence
        if self.relation_weight:
            terms["edge_relation"] = self.relation_weight * self._relation(graph, truth)
        return terms

    def _presence(self, nodes: Detections, pair_scores: Tensor, truth: SceneGraph) -> Tensor:
        pairs = all_pairs(nodes.valid)
        present = matched_relations(edge_boxes(nodes.boxes, pairs), truth) > 0
        errors = F.binary_cross_entropy_with_logits(
            of_pairs(pair_scores, pairs), present.float(), reduction="none"
        )
        return _mean_where(errors, sample_pairs(present, pairs.valid, self.sampled_pairs))

    def _relation(self, graph: LatentGraph, truth: SceneGraph) -> Tensor:
        relations = matched_relations(graph.edge_boxes, truth)
        errors = F.cross_entropy(graph.edge_logits.mT, relations, reduction="none")
        return _mean_where(errors, graph.edges.valid)


def sample_pairs(present: Tensor, valid: Tensor, count: int) -> Tensor:
    """Mark up to `count` valid pairs in each frame, of which at most count / 2 are present."""
    positives = _draw(valid & present, count // 2)
    return positives | _draw(valid & ~present, count - positives.sum(dim=1, keepdim=True))


def _draw(eligible: Tensor, count: Tensor | int) -> Tensor:
    lots = torch.rand(eligible.shape, device=eligible.device) + ~eligible
    return eligible & (lots.argsort(dim=1).argsort(dim=1) < count)


def _mean_where(values: Tensor, where: Tensor) -> Tensor:
    return (values * where).sum() / where.sum().clamp(min=1)
