"""Pretraining the CNN on second-order temporal coherence (section 2.2)."""

from typing import Self

import pandas as pd
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor

from surgsafe.rsd.cnn import FrameNetwork
from surgsafe.rsd.losses import TemporalCoherence
from surgsafe.tasks.base import Task
from surgsafe.tasks.schedule import Schedule

Batch = tuple[list[str], Tensor]  # videos' names, and frames [B, 4, 3, H, W]


class CoherenceTask(Task):
    revision = 1
    chosen_by, more_is_better = "coherence_loss", False
    model: FrameNetwork

    def __init__(
        self,
        model: FrameNetwork,
        schedule: Schedule,
        margin: PositiveFloat = 2,
        steadiness_weight: NonNegativeFloat = 0.5,
    ) -> None:
        super().__init__(model, schedule)
        self.loss = TemporalCoherence(margin, steadiness_weight)

    def load_pretrained(self) -> None:
        self.model.load_pretrained()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.model.layers.eval()  # dropout's noise would swamp the distances between frames
        return self

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        return {"coherence": self._loss_of_tuples(batch[1]).mean()}

    def predict_step(self, batch: Batch) -> pd.DataFrame:
        losses = self._loss_of_tuples(batch[1]).cpu().numpy()
        return pd.DataFrame({"video": batch[0], "coherence_loss": losses})

    def score(self, outcomes: list[pd.DataFrame]) -> dict[str, float]:
        return {"coherence_loss": float(self.tabulate(outcomes)["coherence_loss"].mean())}

    def tabulate(self, outcomes: list[pd.DataFrame]) -> pd.DataFrame:
        return pd.concat(outcomes).groupby("video", as_index=False).mean()

    def _loss_of_tuples(self, frames: Tensor) -> Tensor:
        features = self.model(frames.flatten(0, 1)).unflatten(0, frames.shape[:2])
        return self.loss(*features.unbind(dim=1))
