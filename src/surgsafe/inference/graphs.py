"""Latent graphs as torch-geometric data, and in files."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor
from torch_geometric.data import Data

from surgsafe.files import atomic
from surgsafe.structures import LatentGraph


def as_data(graph: LatentGraph, sizes: Tensor) -> list[Data]:
    """Without the padding, and with each edge in both directions."""
    return [_of_frame(graph, frame, size) for frame, size in enumerate(sizes)]


def save_graphs(graphs: Iterable[Data], path: Path | str) -> None:
    """As safetensors, which anyone can open without running code."""
    tensors = {
        f"{index}/{name}": tensor.clone(memory_format=torch.contiguous_format)
        for index, graph in enumerate(graphs)
        for name, tensor in graph.items()
    }
    with atomic(Path(path)) as draft:
        draft.write_bytes(save(tensors))


def load_graphs(path: Path | str) -> list[Data]:
    fields: dict[int, dict[str, Tensor]] = defaultdict(dict)
    for key, tensor in load_file(path).items():
        index, _, name = key.partition("/")
        fields[int(index)][name] = tensor
    return [Data(**fields[index]) for index in sorted(fields)]


def _of_frame(graph: LatentGraph, frame: int, size: Tensor) -> Data:
    nodes, edges = graph.nodes.valid[frame], graph.edges.valid[frame]
    pairs = (nodes.cumsum(dim=0) - 1)[graph.edges.pairs[frame, edges]].T

    def of_nodes(field: Tensor) -> Tensor:
        return field[frame, nodes]

    def of_edges(field: Tensor) -> Tensor:
        return field[frame, edges].repeat(2, 1)

    return Data(
        x=of_nodes(graph.node_features),
        boxes=of_nodes(graph.nodes.boxes),
        labels=of_nodes(graph.nodes.labels),
        scores=of_nodes(graph.nodes.scores),
        probabilities=of_nodes(graph.nodes.probabilities),
        masks=None if graph.nodes.masks is None else of_nodes(graph.nodes.masks),
        edge_index=torch.cat([pairs, pairs.flip(0)], dim=1),
        edge_attr=of_edges(graph.edge_features),
        edge_boxes=of_edges(graph.edge_boxes),
        edge_relations=of_edges(graph.edge_logits).softmax(dim=1),
        image_size=size[None],
    )
