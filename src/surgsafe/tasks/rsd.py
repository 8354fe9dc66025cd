"""Learning the remaining surgery duration, by any of the paper's pipelines (section 2.3)."""

from typing import Annotated

import pandas as pd
import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor, nn

from surgsafe.data.surgeries.clips import Clip
from surgsafe.metrics.duration import duration_scores, with_baselines
from surgsafe.rsd.auxiliary import Auxiliary
from surgsafe.rsd.cnn import LAYERS
from surgsafe.rsd.interval import Interval
from surgsafe.rsd.losses import SmoothL1
from surgsafe.rsd.models import DurationModel, SequenceModel
from surgsafe.tasks.schedule import Schedule
from surgsafe.tasks.sequence import SequenceTask

HANDED_ON = LAYERS.index("fc1") + 1


class RSDTask(SequenceTask):
    """Feature extraction and pretraining give `start_from`; regularisation gives `auxiliary`.

    Args:
        start_from: A model trained on an auxiliary task, whose Conv1 to FC1 this one takes.
        frozen_layers: How many of the CNN's layers stay as they start.
        auxiliary: A task to learn at the same time, through FC4.
    """

    revision = 1
    chosen_by, more_is_better = "mae_min", False
    model: DurationModel

    def __init__(
        self,
        model: DurationModel,
        loss: SmoothL1,
        schedule: Schedule,
        start_from: SequenceModel | None = None,
        frozen_layers: Annotated[int, Field(ge=0, le=len(LAYERS))] = 0,
        auxiliary: Auxiliary | None = None,
        auxiliary_weight: NonNegativeFloat = 1,
    ) -> None:
        super().__init__(model, schedule)
        self.loss, self.auxiliary, self.auxiliary_weight = loss, auxiliary, auxiliary_weight
        self.interval = Interval()
        self.frozen_layers, self.is_handed_on = frozen_layers, start_from is not None
        if start_from:
            model.network.cnn.take_over(start_from.network.cnn, HANDED_ON)
        model.network.cnn.layers[:frozen_layers].requires_grad_(False)
        if auxiliary:
            self.fc4 = nn.Linear(model.network.lstm.hidden_size, auxiliary.outputs)

    @property
    def kept(self) -> nn.Module:
        return nn.ModuleDict({"model": self.model, "interval": self.interval})

    def load_pretrained(self) -> None:
        if not self.is_handed_on:
            super().load_pretrained()

    def on_fit_start(self) -> None:
        seconds = [video.seconds for video in self.data.videos["train"]]
        self.model.training_minutes.set(torch.tensor(seconds) / 60)
        self.freeze_layers(self.frozen_layers)

    def losses(self, clip: Clip) -> dict[str, Tensor]:
        outputs, units = self.read(clip), self.model.network.units_per_minute
        error = self.loss(
            self.model.network.fc3(outputs)[:, 0],
            clip.seconds / 60 * units,
            clip.duration / 60 * units,
            self.model.training_minutes.value * units,
        )
        if self.auxiliary is None:
            return {"duration": error}
        side_error = self.auxiliary.loss(self.fc4(outputs), clip)
        return {"duration": error, "auxiliary": self.auxiliary_weight * side_error}

    def predict_step(self, clip: Clip) -> pd.DataFrame:
        truth = (clip.duration - clip.seconds) / 60
        return self.rows(clip, rsd_min=self.model.minutes(self.read(clip)), true_rsd_min=truth)

    def calibrate(self, outcomes: list[pd.DataFrame]) -> None:
        self.interval.fit(super().tabulate(outcomes))

    def tabulate(self, outcomes: list[pd.DataFrame]) -> pd.DataFrame:
        table = super().tabulate(outcomes)
        minutes = self.interval.errors.new_tensor(table["rsd_min"].to_numpy())
        table["rsd_low"], table["rsd_high"] = (end.cpu().numpy() for end in self.interval(minutes))
        return with_baselines(table, self.model.training_minutes.value.cpu())

    def score(self, outcomes: list[pd.DataFrame]) -> dict[str, float]:
        return duration_scores(self.tabulate(outcomes), self.model.training_minutes.value.cpu())

    def score_ensemble(self, table: pd.DataFrame, members: list["RSDTask"]) -> dict[str, float]:
        return duration_scores(table, self.model.training_minutes.value.cpu())
