"""Choosing undirected edges among padded nodes, with shapes that do not depend on the data."""

import torch
from torch import Tensor

from surgsafe.boxes import enclosing
from surgsafe.structures import Edges


def all_pairs(nodes: Tensor) -> Edges:
    """The complete graph on the nodes that `nodes` [B, N] marks as valid."""
    frames, slots = nodes.shape
    pairs = torch.triu_indices(slots, slots, offset=1, device=nodes.device).T
    return Edges(pairs.expand(frames, -1, -1), nodes[:, pairs].all(dim=-1))


def best_edges(scores: Tensor, nodes: Tensor, per_node: int) -> Edges:
    """Each node's `per_node` best partners by `scores` [B, N, N], without duplicates."""
    slots = nodes.shape[1]
    others = nodes[:, None, :] & ~torch.eye(slots, dtype=torch.bool, device=nodes.device)
    partners = scores.masked_fill(~others, -torch.inf).topk(min(per_node, slots)).indices
    chosen = torch.zeros_like(others).scatter(-1, partners, True)

    candidates = all_pairs(nodes)
    kept = candidates.valid & of_pairs(chosen | chosen.mT, candidates)
    count = kept.shape[1]
    priority = kept * count - torch.arange(count, device=kept.device)  # ONNX has no stable sort
    order = priority.topk(min(slots * per_node, count)).indices
    return Edges(candidates.pairs.take_along_dim(order[..., None], dim=1), kept.gather(1, order))


def of_pairs(table: Tensor, edges: Edges) -> Tensor:
    """Each edge's entry in a [B, N, N] table, [B, M]."""
    first, second = edges.pairs.unbind(dim=-1)
    return table.flatten(1).gather(1, first * table.shape[1] + second)


def ends(per_node: Tensor, edges: Edges) -> tuple[Tensor, Tensor]:
    """What `per_node` [B, N, ...] holds for the two ends of each edge, both [B, M, ...]."""
    frames = torch.arange(len(per_node), device=per_node.device)[:, None]
    return per_node[frames, edges.pairs[..., 0]], per_node[frames, edges.pairs[..., 1]]


def edge_boxes(boxes: Tensor, edges: Edges) -> Tensor:
    """b_ij of equation 3."""
    return enclosing(*ends(boxes, edges))
