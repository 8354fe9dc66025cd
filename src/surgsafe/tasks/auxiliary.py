"""Learning an auxiliary task alone, for the pipelines that hand on its layers (section 3.1)."""

from collections.abc import Callable

import pandas as pd
from torch import Tensor

from surgsafe.data.surgeries.clips import Clip
from surgsafe.rsd.auxiliary import Auxiliary
from surgsafe.rsd.models import SequenceModel
from surgsafe.rsd.network import SequenceNetwork
from surgsafe.tasks.schedule import Schedule
from surgsafe.tasks.sequence import SequenceTask


class AuxiliaryTask(SequenceTask):
    revision = 1
    chosen_by, more_is_better = "auxiliary_loss", False

    def __init__(
        self, network: Callable[..., SequenceNetwork], auxiliary: Auxiliary, schedule: Schedule
    ) -> None:
        super().__init__(SequenceModel(network(outputs=auxiliary.outputs)), schedule)
        self.auxiliary = auxiliary

    def losses(self, clip: Clip) -> dict[str, Tensor]:
        return {"auxiliary": self.auxiliary.loss(self.model.network.fc3(self.read(clip)), clip)}

    def predict_step(self, clip: Clip) -> pd.DataFrame:
        logits = self.model.network.fc3(self.read(clip))
        return self.rows(
            clip,
            answer=self.auxiliary.answer(logits),
            truth=self.auxiliary.truth(clip),
            clip_loss=self.auxiliary.loss(logits, clip).expand(len(logits)),
        )

    def score(self, outcomes: list[pd.DataFrame]) -> dict[str, float]:
        per_video = self.tabulate(outcomes).groupby("video")["clip_loss"].mean()
        return {"auxiliary_loss": float(per_video.mean())}
