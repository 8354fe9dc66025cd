"""What a draft keeps while it trains: the best weights so far, and a point to resume from."""

import logging
import pickle
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import Callback, Checkpoint
from lightning.pytorch.plugins import TorchCheckpointIO
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from surgsafe.files import atomic
from surgsafe.tasks.base import Task

log = logging.getLogger(__name__)


class KeepBest(Callback):
    """Stores the model of the best validation. The file carries its own score for resuming."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def on_validation_end(self, trainer: Trainer, task: LightningModule) -> None:
        assert isinstance(task, Task)
        if trainer.is_global_zero and task.merit > _stored_merit(self.path):
            state = {name: value.contiguous() for name, value in task.kept.state_dict().items()}
            with atomic(self.path) as draft:
                # `save_file` would let only its owner read it, and would hide a full disk.
                draft.write_bytes(save(state, {"merit": repr(task.merit)}))


def _stored_merit(weights: Path) -> float:
    if not weights.exists():
        return -np.inf
    with safe_open(weights, "pt") as stored:
        return float(stored.metadata()["merit"])


class ResumePoint(Checkpoint):
    """Saves after every epoch, and seeds each epoch anew so that resuming changes nothing."""

    def __init__(self, path: Path, seed: int) -> None:
        self.path, self.seed = path, seed

    def to_resume_from(self, best_weights: Path) -> Path | None:
        if not self.path.exists():
            return None
        try:
            with ZipFile(self.path) as archive:  # torch.load does not verify its checksums
                if archive.testzip():
                    raise BadZipFile
            epoch = torch.load(self.path, "cpu", weights_only=True, mmap=True)["epoch"]
            _stored_merit(best_weights)
        except (BadZipFile, RuntimeError, OSError, pickle.UnpicklingError, SafetensorError):
            log.warning("%s is damaged, so training starts again.", self.path.parent)
            return None
        log.info("Resuming after epoch %d", epoch + 1)
        return self.path

    def on_train_epoch_start(self, trainer: Trainer, task: LightningModule) -> None:
        entropy = np.random.SeedSequence([self.seed, trainer.current_epoch, trainer.global_rank])
        torch.manual_seed(int(entropy.generate_state(1)[0]))

    def on_train_epoch_end(self, trainer: Trainer, task: LightningModule) -> None:
        trainer.save_checkpoint(self.path, weights_only=False)


class AtomicCheckpoints(TorchCheckpointIO):
    """Lightning's own writer holds a second copy of the checkpoint in memory."""

    def save_checkpoint(self, checkpoint: Any, path: Any, storage_options: Any = None) -> None:
        with atomic(Path(path)) as draft, draft.open("wb") as file:
            try:
                torch.save(checkpoint, file)
            except RuntimeError as error:  # from closing the archive after a write has failed
                raise error.__context__ or error from None
