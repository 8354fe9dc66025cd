"""Stage 2: train any CVS method, with or without reconstruction."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from surgsafe.cvs.base import CanvasShape, CVSMethod
from surgsafe.cvs.calibration import Calibration
from surgsafe.cvs.reconstruction import Reconstruction
from surgsafe.errors import UserError
from surgsafe.metrics.cvs import columns, cvs_scores
from surgsafe.metrics.detection import box_scores
from surgsafe.metrics.raters import rater_agreement
from surgsafe.structures import Detections, Frames, is_achieved
from surgsafe.tasks.base import Task
from surgsafe.tasks.schedule import Schedule


class Outcome(NamedTuple):
    frames: Any  # Frames, or at least their `keys` and `votes`
    logits: Tensor
    detections: Detections | None


class CVSTask(Task):
    """Trains any CVS method.

    Args:
        soft_labels: Learn the share of the raters' votes, and not the majority's verdict.
        balanced: Weigh each criterion's positives by their rarity.
    """

    revision = 1
    chosen_by = "cvs_map"
    model: CVSMethod
    positive_weights: Tensor  # from the training split, once fitting starts

    def __init__(
        self,
        model: CVSMethod,
        schedule: Schedule,
        reconstruction: Callable[[CanvasShape], Reconstruction] | None = None,
        soft_labels: bool = False,
        balanced: bool = True,
    ) -> None:
        super().__init__(model, schedule)
        self.soft_labels, self.balanced, self.calibration = soft_labels, balanced, Calibration()
        self.reconstruction = None
        if reconstruction:
            if model.canvas_shape is None:
                raise UserError("This method gives no features to draw. Set reconstruction=false.")
            self.reconstruction = reconstruction(model.canvas_shape)

    @property
    def kept(self) -> nn.Module:
        """With the reconstruction decoder, so that its pictures can be drawn later."""
        kept = super().kept
        kept.add_module("calibration", self.calibration)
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
        error = self.error(assessment.logits, batch.votes)
        if self.reconstruction is None:
            return {"cvs": error}
        return {"cvs": error} | self.reconstruction(self.model, assessment, batch)

    def error(self, logits: Tensor, votes: Tensor) -> Tensor:
        targets = votes if self.soft_labels else is_achieved(votes).float()
        weights = self.positive_weights if self.balanced else None
        return F.binary_cross_entropy_with_logits(logits, targets, pos_weight=weights)

    def predict_step(self, batch: Frames) -> Outcome:
        assessment = self.model(batch.images)
        found = assessment.detections
        boxes = Detections(*found[:4]) if found and found.semantic is None else None
        return Outcome(batch.without_pixels(), assessment.logits.float(), boxes)

    def calibrate(self, outcomes: list[Outcome]) -> None:
        logits, votes = _joined(outcomes)
        self.calibration.fit(logits, is_achieved(votes))

    def score(self, outcomes: list[Outcome]) -> dict[str, float]:
        """The CVS scores, then those of the method's detector on the frames that have boxes."""
        found = [(one.frames, one.detections) for one in outcomes if one.detections is not None]
        thresholds = self.calibration.thresholds.cpu()
        scores = cvs_scores(self.tabulate(outcomes), thresholds)
        return scores | rater_agreement(_joined(outcomes)[1]) | box_scores(found)

    def score_ensemble(self, table: pd.DataFrame, members: list["CVSTask"]) -> dict[str, float]:
        thresholds = torch.stack([member.calibration.thresholds.cpu() for member in members])
        return cvs_scores(table, thresholds.mean(dim=0))

    def tabulate(self, outcomes: list[Outcome]) -> pd.DataFrame:
        logits, votes = _joined(outcomes)
        keys = torch.cat([outcome.frames.keys for outcome in outcomes])
        table = pd.DataFrame(keys.numpy(), columns=["video", "frame"])
        table[columns()] = self.calibration(logits).numpy()
        table[columns("_label")] = is_achieved(votes).int().numpy()
        table[columns("_votes")] = votes.numpy()
        table[columns("_raw")] = logits.sigmoid().numpy()
        return table


def _joined(outcomes: list[Outcome]) -> tuple[Tensor, Tensor]:
    """The logits and votes of a split."""
    votes = torch.cat([outcome.frames.votes for outcome in outcomes])
    return torch.cat([outcome.logits for outcome in outcomes]), votes
