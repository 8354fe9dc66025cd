"""The graph network of Dhamo et al. (2020), for undirected edges."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.nn import GraphNorm, global_mean_pool
from torch_geometric.utils import scatter

from surgsafe.graphs.layers import mlp
from surgsafe.structures import Edges


class TripletLayer(nn.Module):
    """An MLP maps [subject, edge, object] to a message for each end and a new edge."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.triplet = mlp(3 * width, hidden, 3 * width)
        self.norm = GraphNorm(width)

    def forward(
        self, nodes: Tensor, edges: Tensor, edge_index: Tensor, graph_of_node: Tensor, graphs: int
    ) -> tuple[Tensor, Tensor]:
        # Each edge is read in both directions, so that the order of the nodes cannot matter.
        subjects, objects = torch.cat([edge_index, edge_index.flip(0)], dim=1)
        triplets = torch.cat([nodes[subjects], edges.repeat(2, 1), nodes[objects]], dim=1)
        to_subjects, new_edges, to_objects = self.triplet(triplets).chunk(3, dim=1)

        messages, receivers = torch.cat([to_subjects, to_objects]), torch.cat([subjects, objects])
        received = scatter(messages, receivers, dim_size=len(nodes), reduce="mean")
        new_nodes = self.norm(received, graph_of_node, graphs)
        new_edges = new_edges.unflatten(0, (2, len(edges))).mean(dim=0)
        return nodes + new_nodes.relu(), edges + new_edges.relu()


class GNN(nn.Module):
    """Equation 5: updates node features [B, N, F] and edge features [B, M, F]."""

    def __init__(self, width: int, hidden: int, layers: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(TripletLayer(width, hidden) for _ in range(layers))

    def forward(
        self, node_features: Tensor, nodes: Tensor, edge_features: Tensor, edges: Edges
    ) -> tuple[Tensor, Tensor]:
        # The batch becomes one sparse graph. Padded edges meet at a spare last node, and that
        # node and the padded ones make up a spare last graph, so padding reaches no frame.
        frames, slots, width = node_features.shape
        graph_of_node = F.pad(_graph_of_node(nodes), (0, 1), value=frames)
        first_slot = slots * torch.arange(frames, device=nodes.device).view(-1, 1, 1)
        pairs = torch.where(edges.valid[..., None], first_slot + edges.pairs, frames * slots)

        x = torch.cat([node_features.flatten(0, 1), node_features.new_zeros(1, width)])
        e = edge_features.flatten(0, 1)
        for layer in self.layers:
            x, e = layer(x, e, pairs.flatten(0, 1).T, graph_of_node, frames + 1)
        return (
            x[:-1].view(node_features.shape) * nodes[..., None],
            e.view(edge_features.shape) * edges.valid[..., None],
        )


def mean_over_nodes(features: Tensor, nodes: Tensor) -> Tensor:
    """Pool [B, N, F] to [B, F]. A frame with no nodes pools to zero."""
    return global_mean_pool(features.flatten(0, 1), _graph_of_node(nodes), len(nodes) + 1)[:-1]


def _graph_of_node(nodes: Tensor) -> Tensor:
    """The frame of each slot of `nodes` [B, N], flattened; padding goes to a spare graph, B."""
    frames = torch.arange(len(nodes), device=nodes.device)[:, None]
    return torch.where(nodes, frames, len(nodes)).flatten()
