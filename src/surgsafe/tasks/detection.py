"""Stage 1: train the detector and the graph head together (equation 11)."""

from typing import NamedTuple

import pandas as pd
import torch
from torch import Tensor

from surgsafe.boxes import rescale
from surgsafe.graphs.encoder import LatentGraphEncoder
from surgsafe.graphs.loss import GraphLoss
from surgsafe.graphs.scene_graph import SceneGraph, scene_graph
from surgsafe.metrics.detection import box_scores
from surgsafe.metrics.scene_graph import triplet_recall
from surgsafe.structures import CLASSES, Detections, Frames, size_of
from surgsafe.tasks.base import Task
from surgsafe.tasks.schedule import Schedule

COLUMNS = ["video", "frame", "category", "score", "x1", "y1", "x2", "y2"]


class Outcome(NamedTuple):
    frames: Frames
    detections: Detections
    recall: Tensor


class DetectionTask(Task):
    revision = 1
    chosen_by = "box_map"
    model: LatentGraphEncoder

    def __init__(
        self, model: LatentGraphEncoder, graph_loss: GraphLoss, schedule: Schedule
    ) -> None:
        super().__init__(model, schedule)
        self.graph_loss = graph_loss

    def load_pretrained(self) -> None:
        self.model.detector.load_pretrained()

    def losses(self, batch: Frames) -> dict[str, Tensor]:
        found, graph = self.model(batch.images, batch.objects)
        return found.losses | self.graph_loss(graph, self._true_graph(batch))

    def predict_step(self, batch: Frames) -> Outcome:
        found, graph = self.model(batch.images)
        recall = triplet_recall(graph, self._true_graph(batch))
        return Outcome(batch.without_pixels(), found.detections, recall)

    def score(self, outcomes: list[Outcome]) -> dict[str, float]:
        scores = box_scores((outcome.frames, outcome.detections) for outcome in outcomes)
        recall = torch.cat([outcome.recall for outcome in outcomes]).nanmean()
        return scores | ({} if recall.isnan() else {"graph_recall_10": recall.item()})

    def tabulate(self, outcomes: list[Outcome]) -> pd.DataFrame:
        """A row for each detection, in pixels of the image as it is stored."""
        rows = []
        for frames, found, _ in outcomes:
            for frame, slot in found.valid.nonzero().tolist():
                height, width = frames.stored_sizes[frame].tolist()
                box = rescale(found.boxes[frame, slot], size_of(frames.images), (height, width))
                category, score = CLASSES[found.labels[frame, slot]], found.scores[frame, slot]
                rows.append([*frames.keys[frame].tolist(), category, score.item(), *box.tolist()])
        return pd.DataFrame(rows, columns=COLUMNS)

    def _true_graph(self, batch: Frames) -> SceneGraph:
        return scene_graph(batch.objects, self.model.graph_head.edges_per_node)
