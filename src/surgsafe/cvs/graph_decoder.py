"""The CVS decoder of section 3.3, up to its linear layer."""

import torch
from torch import Tensor, nn

from surgsafe.graphs.gnn import GNN, mean_over_nodes
from surgsafe.graphs.layers import NodeSemantics, describe, mlp
from surgsafe.structures import RELATIONS, LatentGraph, Size


class GraphDecoder(nn.Module):
    """Bottlenecks, a GNN and the mean over nodes: a latent graph gives [B, 2 x bottleneck]."""

    def __init__(
        self, width: int, with_masks: bool, bottleneck: int, hidden: int, layers: int
    ) -> None:
        super().__init__()
        self.node_bottleneck = nn.Linear(width, bottleneck)
        self.edge_bottleneck = nn.Linear(width, bottleneck)
        self.node_semantics = NodeSemantics(hidden, bottleneck, with_masks)
        self.edge_semantics = mlp(4 + len(RELATIONS), hidden, bottleneck)
        self.gnn = GNN(2 * bottleneck, hidden, layers)

    def forward(self, graph: LatentGraph, size: Size) -> Tensor:
        nodes = [self.node_bottleneck(graph.node_features), self.node_semantics(graph.nodes, size)]
        edges = [
            self.edge_bottleneck(graph.edge_features),
            self.edge_semantics(describe(graph.edge_boxes, graph.edge_logits.softmax(-1), size)),
        ]
        valid = graph.nodes.valid
        features, _ = self.gnn(torch.cat(nodes, -1), valid, torch.cat(edges, -1), graph.edges)
        return mean_over_nodes(features, valid)
