"""What training a CNN-LSTM on whole videos involves, whatever it is asked."""

import hashlib
import shutil
from pathlib import Path

import pandas as pd
import torch
from safetensors.torch import save
from torch import Tensor

from surgsafe.data.cache import Rows
from surgsafe.data.surgeries.clips import Clip, Video
from surgsafe.data.surgeries.module import ClipData
from surgsafe.errors import UserError
from surgsafe.rsd.models import SequenceModel
from surgsafe.rsd.network import Memory
from surgsafe.tasks.base import Task
from surgsafe.tasks.schedule import Schedule

BLOCK = 256  # frames that go through the frozen layers at once


class SequenceTask(Task):
    """Carries the LSTM's memory through each video, and runs frozen layers only once.

    Its outcomes are tables with a row for each second.
    """

    model: SequenceModel

    def __init__(self, model: SequenceModel, schedule: Schedule) -> None:
        super().__init__(model, schedule)
        if schedule.mixed_precision:
            raise UserError("16 bits would round the minutes. Leave mixed_precision off for RSD.")
        self._memory: Memory | None = None
        self._frozen_depth = 0
        self._features: Path | None = None

    @property
    def data(self) -> ClipData:
        return self.trainer.datamodule  # type: ignore[attr-defined]

    def load_pretrained(self) -> None:
        self.model.network.cnn.load_pretrained()

    def setup(self, stage: str) -> None:
        if stage == "fit":
            self.data.prepare = self._with_features

    def read(self, clip: Clip) -> Tensor:
        """The LSTM's outputs for a clip. Gradients reach back to the start of the clip."""
        memory = None if clip.is_first else self._memory
        outputs, memory = self.model.network(clip.inputs, clip.seconds, memory, clip.depth)
        self._memory = memory.detach()
        return outputs

    def rows(self, clip: Clip, **columns: Tensor) -> pd.DataFrame:
        arrays = {name: column.cpu().numpy() for name, column in columns.items()}
        return pd.DataFrame({"video": clip.name, "second": clip.seconds.cpu().numpy()} | arrays)

    def tabulate(self, outcomes: list[pd.DataFrame]) -> pd.DataFrame:
        return pd.concat(outcomes, ignore_index=True)

    def freeze_layers(self, depth: int) -> None:
        """From now on, train on what the CNN's first `depth` layers make of the frames."""
        frozen = self.model.network.cnn.layers[:depth].state_dict()
        weights = hashlib.sha256(save({key: frozen[key].contiguous() for key in frozen}))
        self._frozen_depth, self._features = depth, self._scratch / weights.hexdigest()[:16]
        for other in set(self._scratch.glob("*")) - {self._features}:
            shutil.rmtree(other)

    def on_fit_end(self) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)

    @property
    def _scratch(self) -> Path:
        return Path(self.trainer.default_root_dir) / "features"

    def _with_features(self, video: Video) -> Video:
        if not self._frozen_depth or self._features is None:
            return video
        rows = Rows(self._features / video.rows.path.name)
        blocks = torch.arange(video.seconds).split(BLOCK)
        rows.fill(video.seconds, lambda: (self._frozen(video.rows.read(b)) for b in blocks))
        return video._replace(rows=rows, depth=self._frozen_depth)

    @torch.no_grad()
    def _frozen(self, frames: Tensor) -> Tensor:
        cnn = self.model.network.cnn
        was_training = cnn.training
        features = cnn.eval()(frames.to(self.device), stop=self._frozen_depth)
        cnn.train(was_training)
        return features
