"""From detections and visual features to the latent graph (equations 1-3, 5, 6 and 8)."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from surgsafe.boxes import rescale
from surgsafe.detectors.base import VisualFeatures
from surgsafe.graphs.edges import all_pairs, best_edges, edge_boxes, ends
from surgsafe.graphs.gnn import GNN
from surgsafe.graphs.layers import NodeSemantics, describe, mlp
from surgsafe.structures import CLASSES, RELATIONS, Detections, LatentGraph, Size


class RelPN(nn.Module):
    """Equation 2: scores each pair of nodes by a dot product (Yang et al. 2018)."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.as_subject = mlp(inputs, hidden, hidden)
        self.as_object = mlp(inputs, hidden, hidden)

    def forward(self, nodes: Tensor) -> Tensor:
        scores = self.as_subject(nodes) @ self.as_object(nodes).mT
        return (scores + scores.mT) / 2  # edges have no direction


class GraphHead(nn.Module):
    """Proposes edges among a frame's detections, refines all features and classifies the edges.

    Args:
        propose_edges: If false, there is no RelPN and the graph is complete.
    """

    def __init__(
        self,
        width: int,
        with_masks: bool = False,
        hidden: PositiveInt = 512,
        edges_per_node: PositiveInt = 4,
        layers: PositiveInt = 2,
        propose_edges: bool = True,
    ) -> None:
        super().__init__()
        self.edges_per_node = edges_per_node
        self.relpn = RelPN(4 + len(CLASSES) + width, hidden=64) if propose_edges else None
        self.node_semantics = NodeSemantics(hidden, width, with_masks)
        self.edge_semantics = mlp(4, hidden, width)
        self.gnn = GNN(width, hidden, layers)
        self.edge_classifier = mlp(width, width, len(RELATIONS))

    def forward(
        self,
        detections: Detections,
        features: VisualFeatures,
        size: Size,
        carried: Detections | None = None,
    ) -> LatentGraph:
        """Features are pooled at `detections`. The graph holds `carried`, if that is given."""
        nodes, visual = carried or detections, features.of_nodes(detections)
        if self.relpn is None:
            pair_scores, edges = None, all_pairs(nodes.valid)
        else:
            semantics = describe(nodes.boxes, nodes.probabilities, size)
            pair_scores = self.relpn(torch.cat([semantics, visual], dim=-1))
            edges = best_edges(pair_scores, nodes.valid, self.edges_per_node)
        boxes = edge_boxes(nodes.boxes, edges)
        edge_visual = features.of_edges(edge_boxes(detections.boxes, edges), *ends(visual, edges))

        node_features, edge_features = self.gnn(
            visual + self.node_semantics(nodes, size),
            nodes.valid,
            edge_visual + self.edge_semantics(rescale(boxes, size)),
            edges,
        )
        edge_logits = self.edge_classifier(edge_features)
        return LatentGraph(
            nodes, node_features, edges, boxes, edge_logits, edge_features, pair_scores
        )
