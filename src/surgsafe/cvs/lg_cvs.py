"""LG-CVS: the criteria from a latent graph (sections 3.3 and 3.4)."""

from copy import deepcopy

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from surgsafe.cvs.base import Assessment, Canvas, CanvasShape, CVSMethod
from surgsafe.cvs.frozen import FrozenDetector
from surgsafe.cvs.layout import box_layout
from surgsafe.graphs.encoder import LatentGraphEncoder
from surgsafe.graphs.gnn import GNN, mean_over_nodes
from surgsafe.graphs.layers import describe, mlp
from surgsafe.structures import CLASSES, CRITERIA, RELATIONS, LatentGraph, Size, size_of


class GraphDecoder(nn.Module):
    """Bottlenecks, a GNN and the mean over nodes: a latent graph gives [B, 2 x bottleneck]."""

    def __init__(self, width: int, bottleneck: int, hidden: int, layers: int) -> None:
        super().__init__()
        self.node_bottleneck = nn.Linear(width, bottleneck)
        self.edge_bottleneck = nn.Linear(width, bottleneck)
        self.node_semantics = mlp(4 + len(CLASSES), hidden, bottleneck)
        self.edge_semantics = mlp(4 + len(RELATIONS), hidden, bottleneck)
        self.gnn = GNN(2 * bottleneck, hidden, layers)

    def forward(self, graph: LatentGraph, size: Size) -> Tensor:
        nodes = [
            self.node_bottleneck(graph.node_features),
            self.node_semantics(describe(graph.nodes.boxes, graph.nodes.probabilities, size)),
        ]
        edges = [
            self.edge_bottleneck(graph.edge_features),
            self.edge_semantics(describe(graph.edge_boxes, graph.edge_logits.softmax(-1), size)),
        ]
        valid = graph.nodes.valid
        features, _ = self.gnn(torch.cat(nodes, -1), valid, torch.cat(edges, -1), graph.edges)
        return mean_over_nodes(features, valid)


class LGCVS(CVSMethod):
    """The frozen detector says where objects are; a trainable copy says what they look like.

    Args:
        encoder: The model of stage 1, which this one takes over.
        jitter: The box perturbation factor, in training.
        whole_frame: Add the frame's pooled feature to the pooled graph. The paper does not.
    """

    def __init__(
        self,
        encoder: LatentGraphEncoder,
        bottleneck: PositiveInt = 256,
        hidden: PositiveInt = 512,
        layers: PositiveInt = 2,
        jitter: NonNegativeFloat = 0.125,
        whole_frame: bool = False,
    ) -> None:
        super().__init__()
        detector, width = encoder.detector, encoder.detector.feature_width
        self.jitter = jitter
        self.canvas_shape = CanvasShape(detector.max_detections, width)
        self.backbone = deepcopy(detector.feature_extractor())
        self.frozen = FrozenDetector(detector)
        self.graph_head = encoder.graph_head
        self.graph_head.relpn.requires_grad_(False)  # no gradient passes its top-E choice
        self.decoder = GraphDecoder(width, bottleneck, hidden, layers)
        self.whole_frame = nn.Linear(width, 2 * bottleneck) if whole_frame else None
        self.classifier = nn.Linear(2 * bottleneck, len(CRITERIA))

    def forward(self, images: Tensor) -> Assessment:
        detections, features, size = self.frozen(images), self.backbone(images), size_of(images)
        graph = self.graph_head(detections, features, size, self.jitter if self.training else 0)
        pooled = self.decoder(graph, size)
        if self.whole_frame:
            pooled = pooled + self.whole_frame(features.of_frames())
        return Assessment(self.classifier(pooled), graph.node_features, detections, graph)

    def canvas(self, assessment: Assessment, image_size: Size, size: Size) -> Canvas:
        assert assessment.detections is not None
        layout = box_layout(assessment.detections, image_size, size)
        return Canvas(layout, regions=layout)
