"""LG-CVS: the criteria from a latent graph (sections 3.3 and 3.4)."""

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from surgsafe.backbone import sharing_first_stage
from surgsafe.boxes import jitter
from surgsafe.cvs.base import Assessment, Canvas, CanvasShape, CVSMethod
from surgsafe.cvs.frozen import FrozenDetector
from surgsafe.cvs.graph_decoder import GraphDecoder
from surgsafe.detectors.base import VisualFeatures
from surgsafe.errors import UserError
from surgsafe.graphs.encoder import LatentGraphEncoder
from surgsafe.layout import instance_layout
from surgsafe.structures import CLASSES, CRITERIA, Detections, Size, size_of


class LGCVS(CVSMethod):
    """The frozen detector says where objects are; a trainable copy says what they look like.

    Args:
        encoder: The model of stage 1, which this one takes over.
        jitter: The box perturbation factor, in training.
        visual, boxes, classes: What nodes and edges carry (Table 6). Shapes go with the boxes.
        whole_frame: With `visual`, add the frame's pooled feature to the pooled graph.
        presence: Add a linear function of each class's highest probability to the logits. On a
            few hundred frames, this generalises where the graph network alone overfits.
    """

    def __init__(
        self,
        encoder: LatentGraphEncoder,
        bottleneck: PositiveInt = 256,
        hidden: PositiveInt = 512,
        layers: PositiveInt = 2,
        jitter: NonNegativeFloat = 0.125,
        visual: bool = True,
        boxes: bool = True,
        classes: bool = True,
        whole_frame: bool = False,
        presence: bool = False,
    ) -> None:
        super().__init__()
        if encoder.graph_head is None:
            raise UserError(
                "LG-CVS needs objects, and this detector only labels pixels. Use "
                "detector=mask_rcnn, or experiment=deep_cvs or det_init."
            )
        if not (visual or boxes or classes):
            raise UserError("The graph would be empty. Turn on model.visual, boxes or classes.")
        detector, width = encoder.detector, encoder.detector.feature_width
        self.jitter, self.boxes, self.classes = jitter, boxes, classes
        self.canvas_shape = CanvasShape(detector.max_detections, width)
        self.embedding_width = 2 * bottleneck
        self.graph_backbone = detector.trainable_copy() if visual else _Blindfold(width)
        self.frozen = FrozenDetector(detector)
        self.graph_head = encoder.graph_head
        if self.graph_head.relpn:
            self.graph_head.relpn.requires_grad_(False)  # no gradient passes its top-E choice
        self.graph_head.edge_classifier.requires_grad_(classes)
        self.graph_decoder = GraphDecoder(
            width, detector.finds == "masks", bottleneck, hidden, layers
        )
        self.whole_frame = nn.Linear(width, 2 * bottleneck) if whole_frame and visual else None
        self.classifier = nn.Linear(2 * bottleneck, len(CRITERIA))
        self.presence = nn.Linear(len(CLASSES) - 1, len(CRITERIA)) if presence else None

    def forward(self, images: Tensor) -> Assessment:
        return self.assess(*self._look(images), size_of(images))

    def without_structures(self, images: Tensor) -> Tensor:
        found, features = self._look(images)
        whole = self.assess(found, features, size_of(images)).logits

        def without(label: int) -> Tensor:
            if not (found.labels == label).any():
                return whole
            return self.assess(found.only(found.labels != label), features, size_of(images)).logits

        return torch.stack([whole, *map(without, range(1, len(CLASSES)))], dim=1)

    def assess(self, detections: Detections, features: VisualFeatures, size: Size) -> Assessment:
        """Everything after the two backbones."""
        graph = self.graph_head(detections, features, size, self._carried(detections))
        if not self.classes:
            graph = graph._replace(edge_logits=torch.zeros_like(graph.edge_logits))
        pooled = self.graph_decoder(graph, size)
        if self.whole_frame:
            pooled = pooled + self.whole_frame(features.of_frames())
        logits = self.classifier(pooled)
        if self.presence:
            logits = logits + self.presence(graph.nodes.probabilities[..., 1:].amax(dim=1) - 0.5)
        return Assessment(logits, graph.node_features, detections, graph, embedding=pooled)

    def canvas(self, assessment: Assessment, image_size: Size, size: Size) -> Canvas:
        assert assessment.detections is not None
        layout = instance_layout(assessment.detections, image_size, size).float()
        return Canvas(layout, regions=layout)

    def _look(self, images: Tensor) -> tuple[Detections, VisualFeatures]:
        with sharing_first_stage():
            detections = self.frozen(images)
            return detections, self.graph_backbone(images, detections)

    def _carried(self, found: Detections) -> Detections:
        """What the graph is told of the detections."""
        boxes = jitter(found.boxes, self.jitter) if self.training else found.boxes
        return found._replace(
            boxes=boxes * self.boxes,
            masks=None if found.masks is None else found.masks * self.boxes,
            probabilities=found.probabilities * self.classes,
        )


class _Blindfold(nn.Module):
    """Stands in for the trainable backbone, and gives zeros as visual features."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def forward(self, images: Tensor, detections: Detections) -> "_Blindfold":
        return self

    def of_nodes(self, detections: Detections) -> Tensor:
        return detections.scores.new_zeros(*detections.scores.shape, self.width)

    def of_edges(self, boxes: Tensor, first: Tensor, second: Tensor) -> Tensor:
        return first
