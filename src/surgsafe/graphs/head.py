"""From detections and visual features to the latent graph (equations 1-3, 5, 6 and 8)."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from surgsafe.boxes import jitter, rescale
from surgsafe.detectors.base import VisualFeatures
from surgsafe.graphs.edges import best_edges, edge_boxes, ends
from surgsafe.graphs.gnn import GNN
from surgsafe.graphs.layers import describe, mlp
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
    """Proposes edges among a frame's detections, refines all features and classifies the edges."""

    def __init__(
        self,
        width: int,
        hidden: PositiveInt = 512,
        edges_per_node: PositiveInt = 4,
        layers: PositiveInt = 2,
    ) -> None:
        super().__init__()
        self.edges_per_node = edges_per_node
        self.relpn = RelPN(4 + len(CLASSES) + width, hidden=64)
        self.node_semantics = mlp(4 + len(CLASSES), hidden, width)
        self.edge_semantics = mlp(4, hidden, width)
        self.gnn = GNN(width, hidden, layers)
        self.edge_classifier = mlp(width, width, len(RELATIONS))

    def forward(
        self, detections: Detections, features: VisualFeatures, size: Size, box_jitter: float = 0
    ) -> LatentGraph:
        # Jitter moves the boxes that the graph carries; features come from the detector's own.
        nodes = detections
        if box_jitter:
            nodes = nodes._replace(boxes=jitter(nodes.boxes, box_jitter))
        semantics = describe(nodes.boxes, nodes.probabilities, size)
        visual = features.of_nodes(detections)

        pair_scores = self.relpn(torch.cat([semantics, visual], dim=-1))
        edges = best_edges(pair_scores, nodes.valid, self.edges_per_node)
        boxes = edge_boxes(nodes.boxes, edges)
        edge_visual = features.of_edges(edge_boxes(detections.boxes, edges), *ends(visual, edges))

        node_features, edge_features = self.gnn(
            visual + self.node_semantics(semantics),
            nodes.valid,
            edge_visual + self.edge_semantics(rescale(boxes, size)),
            edges,
        )
        edge_logits = self.edge_classifier(edge_features)
        return LatentGraph(
            nodes, node_features, edges, boxes, edge_logits, edge_features, pair_scores
        )
