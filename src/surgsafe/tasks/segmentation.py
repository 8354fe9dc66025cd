"""Unsupervised temporal segmentation: learn features and labels in turn (section 2.2)."""

import math
from typing import Any

import numpy as np
import pandas as pd
import torch
from pydantic import PositiveInt
from torch import Tensor

from surgsafe.data.surgeries.clips import Clip
from surgsafe.data.surgeries.phases import PHASES
from surgsafe.errors import UserError
from surgsafe.metrics.segmentation import commonest_phases, tc_measure
from surgsafe.progress import progress_bar
from surgsafe.rsd.appearance import log_likelihoods
from surgsafe.rsd.auxiliary import Segments
from surgsafe.rsd.cnn import LAYERS, FrameNetwork
from surgsafe.rsd.models import Segmenter
from surgsafe.rsd.sampler import TemporalModel
from surgsafe.tasks.schedule import Schedule
from surgsafe.tasks.sequence import SequenceTask


class SegmentationTask(SequenceTask):
    """An iteration is the epochs between two validations, and ends by sampling new labels.

    Args:
        start_from: The CNN, pretrained on temporal coherence.
        sweeps: Of the sampler, in each iteration.
        components: Of each label's Gaussian mixture.
        candidates: The last iterations, of which the one with the best TC measure is kept.
    """

    revision = 1
    chosen_by = "tc"
    model: Segmenter

    def __init__(
        self,
        model: Segmenter,
        start_from: FrameNetwork,
        temporal_model: TemporalModel,
        schedule: Schedule,
        sweeps: PositiveInt = 5,
        components: PositiveInt = 3,
        candidates: PositiveInt = 3,
    ) -> None:
        super().__init__(model, schedule)
        self.iterations, leftover = divmod(schedule.epochs, schedule.validate_every)
        if leftover:
            raise UserError("Make segmentation_training.epochs a multiple of its validate_every.")
        self.temporal_model, self.sweeps = temporal_model, sweeps
        self.components, self.candidates = components, candidates
        self.segments = Segments(model)
        model.network.cnn.take_over(start_from)

    @property
    def iteration(self) -> int:
        return self.current_epoch // self.schedule.validate_every

    @property
    def merit(self) -> float:
        return super().merit if self.iteration >= self.iterations - self.candidates else -math.inf

    def load_pretrained(self) -> None:
        """The CNN comes whole from `start_from`."""

    def on_fit_start(self) -> None:
        if not self.model.lengths.value.numel():  # or else it has been resumed
            seconds = [video.seconds for video in self.data.videos["train"]]
            self.model.remember(self.temporal_model.uniform(seconds, self.model.labels))

    def on_train_epoch_start(self) -> None:
        """The LSTM and FC3 learn first, and one more layer joins them with each iteration."""
        self.freeze_layers(max(len(LAYERS) - self.iteration, 0))

    def losses(self, clip: Clip) -> dict[str, Tensor]:
        return {"labels": self.segments.loss(self._logits(clip), clip)}

    def on_validation_start(self) -> None:
        rng = np.random.default_rng([self.data.seed, self.iteration])
        state, videos = self.model.segmentation, self.data.videos["train"]
        labels = [state.labels(video) for video in range(len(videos))]
        fits = log_likelihoods(self._embeddings(), labels, self.model.labels, self.components, rng)
        for _ in progress_bar("Sampling segments", range(self.sweeps)):
            state = self.temporal_model.sweep(state, fits, rng)
        self.model.remember(state)

        known = [(state.labels(n), v.phases) for n, v in enumerate(videos) if v.phases is not None]
        if known:  # for scoring alone
            sampled, phases = map(np.concatenate, zip(*known, strict=True))
            self.model.phase_of_label.set(commonest_phases(sampled, phases, self.model.labels))

    def predict_step(self, clip: Clip) -> pd.DataFrame:
        table = self.rows(clip, label=self._logits(clip).argmax(dim=1))
        phases: Any = None if clip.phases is None else np.array(PHASES)[clip.phases.cpu().numpy()]
        return table.assign(phase=phases)

    def score(self, outcomes: list[pd.DataFrame]) -> dict[str, float]:
        table = self.tabulate(outcomes)
        labels = (video["label"].to_numpy() for _, video in table.groupby("video"))
        scores = {"tc": float(np.mean([tc_measure(own, self.model.labels) for own in labels]))}
        known, phase_of_label = table.dropna(), self.model.phase_of_label.numpy()
        if len(known) and len(phase_of_label):
            guesses = np.array(PHASES)[phase_of_label[known["label"]]]
            scores["phase_accuracy"] = float((known["phase"] == guesses).mean())
        return scores

    def _logits(self, clip: Clip) -> Tensor:
        return self.model.network.fc3(self.read(clip))

    @torch.no_grad()
    def _embeddings(self) -> list[np.ndarray]:
        """Each training frame's K label scores, which are Sener and Yao's embedding."""
        per_video: list[list[Tensor]] = [[] for _ in self.data.videos["train"]]
        for clip in progress_bar("Embedding frames", self.data.prepared("train")):
            on_device = self.transfer_batch_to_device(clip, self.device, 0)
            per_video[clip.video].append(self._logits(on_device).cpu())
        return [torch.cat(parts).numpy() for parts in per_video]
