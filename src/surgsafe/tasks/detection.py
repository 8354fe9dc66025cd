"""Stage 1: train the detector and the graph head together (equation 11)."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd
import torch
from torch import Tensor

from surgsafe.boxes import rescale
from surgsafe.graphs.encoder import LatentGraphEncoder
from surgsafe.graphs.loss import GraphLoss
from surgsafe.graphs.scene_graph import SceneGraph, scene_graph
from surgsafe.metrics.detection import box_scores, mask_scores
from surgsafe.metrics.dice import dice_scores
from surgsafe.metrics.scene_graph import triplet_recall
from surgsafe.structures import CLASSES, Detections, Frames, size_of
from surgsafe.tasks.base import Task
from surgsafe.tasks.schedule import Schedule

SCORES = {  # by what the detector finds: the score that chooses the epoch, and all that apply
    "boxes": ("box_map", [box_scores]),
    "masks": ("mask_map", [box_scores, mask_scores, dice_scores]),
    "classes": ("dice", [dice_scores]),
}


class Outcome(NamedTuple):
    frames: Frames
    detections: Detections
    recall: Tensor


class DetectionTask(Task):
    revision = 1
    model: LatentGraphEncoder

    def __init__(
        self, model: LatentGraphEncoder, graph_loss: GraphLoss, schedule: Schedule
    ) -> None:
        super().__init__(model, schedule)
        self.graph_loss = graph_loss
        self.chosen_by, self._scorers = SCORES[model.detector.finds]

    def load_pretrained(self) -> None:
        self.model.detector.load_pretrained()

    def losses(self, batch: Frames) -> dict[str, Tensor]:
        found, graph = self.model(batch.images, batch.objects)
        return found.losses | (self.graph_loss(graph, self._true_graph(batch)) if graph else {})

    def predict_step(self, batch: Frames) -> Outcome:
        found, graph = self.model(batch.images)
        recall = triplet_recall(graph, self._true_graph(batch)) if graph else torch.empty(0)
        return Outcome(batch.without_pixels(), found.detections._replace(origins={}), recall)

    def score(self, outcomes: list[Outcome]) -> dict[str, float]:
        batches = [(outcome.frames, outcome.detections) for outcome in outcomes]
        scores = {
            name: score for scorer in self._scorers for name, score in scorer(batches).items()
        }
        recall = torch.cat([outcome.recall for outcome in outcomes]).nanmean()
        return scores | ({} if recall.isnan() else {"graph_recall_10": recall.item()})

    def tabulate(self, outcomes: list[Outcome]) -> pd.DataFrame:
        """A row for each detection; without objects, each class's share of each frame."""
        rows, columns = (
            (_detection_rows, ["category", "score", "x1", "y1", "x2", "y2"])
            if self.model.detector.max_detections
            else (_share_rows, list(CLASSES))
        )
        table = [row for frames, found, _ in outcomes for row in rows(frames, found)]
        return pd.DataFrame(table, columns=["video", "frame", *columns])

    def _true_graph(self, batch: Frames) -> SceneGraph:
        assert self.model.graph_head is not None
        return scene_graph(batch.objects, self.model.graph_head.edges_per_node)


def _detection_rows(frames: Frames, found: Detections) -> Iterator[list[object]]:
    for frame, slot in found.valid.nonzero().tolist():
        height, width = frames.stored_sizes[frame].tolist()
        box = rescale(found.boxes[frame, slot], size_of(frames.images), (height, width))
        category, score = CLASSES[found.labels[frame, slot]], found.scores[frame, slot]
        yield [*frames.keys[frame].tolist(), category, score.item(), *box.tolist()]


def _share_rows(frames: Frames, found: Detections) -> Iterator[list[object]]:
    assert found.semantic is not None
    for key, classes in zip(frames.keys.tolist(), found.semantic.flatten(1), strict=True):
        yield [*key, *(classes.bincount(minlength=len(CLASSES)) / len(classes)).tolist()]
