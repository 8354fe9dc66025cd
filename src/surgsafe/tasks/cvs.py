"""Stage 2: train any CVS method, with or without reconstruction."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from surgsafe.cvs.base import CanvasShape, CVSMethod
from surgsafe.cvs.reconstruction import Reconstruction
from surgsafe.metrics.cvs import cvs_scores
from surgsafe.metrics.detection import box_scores
from surgsafe.structures import CRITERIA, Detections, Frames, is_achieved
from surgsafe.tasks.base import Task
from surgsafe.tasks.schedule import Schedule


class Outcome(NamedTuple):
    frames: Frames
    probabilities: Tensor
    detections: Detections | None


class CVSTask(Task):
    revision = 1
    chosen_by = "cvs_map"
    model: CVSMethod
    positive_weights: Tensor  # from the training split, once fitting starts

    def __init__(
        self,
        model: CVSMethod,
        schedule: Schedule,
        reconstruction: Callable[[CanvasShape], Reconstruction] | None = None,
    ) -> None:
        super().__init__(model, schedule)
        self.reconstruction = reconstruction(model.canvas_shape) if reconstruction else None

    @property
    def kept(self) -> nn.Module:
        """With the reconstruction decoder, so that its pictures can be drawn later."""
        kept = super().kept
        if self.reconstruction:
            kept.add_module("bottleneck", self.reconstruction.bottleneck)
            kept.add_module("decoder", self.reconstruction.decoder)
        return kept

    def load_pretrained(self) -> None:
        self.model.load_pretrained()
        if self.reconstruction:
            self.reconstruction.load_pretrained()

    def on_fit_start(self) -> None:
        self.positive_weights = self.trainer.datamodule.positive_weights().to(self.device)  # type: ignore[attr-defined]

    def losses(self, batch: Frames) -> dict[str, Tensor]:
        assessment = self.model(batch.images)
        error = F.binary_cross_entropy_with_logits(
            assessment.logits, is_achieved(batch.votes).float(), pos_weight=self.positive_weights
        )
        if self.reconstruction is None:
            return {"cvs": error}
        return {"cvs": error} | self.reconstruction(self.model, assessment, batch)

    def predict_step(self, batch: Frames) -> Outcome:
        assessment = self.model(batch.images)
        found = assessment.detections
        boxes = Detections(*found[:4]) if found and found.semantic is None else None
        return Outcome(batch.without_pixels(), assessment.logits.sigmoid(), boxes)

    def score(self, outcomes: list[Outcome]) -> dict[str, float]:
        """The CVS scores, then those of the method's detector on the frames that have boxes."""
        found = [(one.frames, one.detections) for one in outcomes if one.detections is not None]
        return cvs_scores(*_joined(outcomes)) | box_scores(found)

    def tabulate(self, outcomes: list[Outcome]) -> pd.DataFrame:
        probabilities, achieved = _joined(outcomes)
        keys = torch.cat([outcome.frames.keys for outcome in outcomes])
        table = pd.DataFrame(keys.numpy(), columns=["video", "frame"])
        table[list(CRITERIA)] = probabilities.numpy()
        table[[f"{criterion}_label" for criterion in CRITERIA]] = achieved.int().numpy()
        return table


def _joined(outcomes: list[Outcome]) -> tuple[Tensor, Tensor]:
    """The probabilities and labels of a split."""
    votes = torch.cat([outcome.frames.votes for outcome in outcomes])
    return torch.cat([outcome.probabilities for outcome in outcomes]), is_achieved(votes)
