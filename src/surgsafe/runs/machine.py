"""Lightning trainers for the machine at hand."""

import logging
import warnings
from dataclasses import dataclass
from typing import Any, Literal

import torch
from lightning import Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.warnings import PossibleUserWarning

from surgsafe.errors import UserError
from surgsafe.runs.checkpoints import AtomicCheckpoints
from surgsafe.runs.progress import Progress


@dataclass(frozen=True)
class Machine:
    """Where to compute. `auto` takes a CUDA GPU if there is one."""

    accelerator: Literal["auto", "cpu", "cuda"] = "auto"

    def __post_init__(self) -> None:
        if self.accelerator == "cuda" and not torch.cuda.is_available():
            raise UserError("PyTorch sees no CUDA GPU. Set machine.accelerator=auto.")

    def trainer(self, **options: Any) -> Trainer:
        _quieten_lightning()
        use_gpu = self.accelerator != "cpu" and torch.cuda.is_available()
        options = {"logger": False, "enable_checkpointing": False} | options
        return Trainer(
            accelerator="cuda" if use_gpu else "cpu",
            devices=1,
            plugins=[AtomicCheckpoints(), LightningEnvironment()],
            callbacks=[*options.pop("callbacks", []), Progress()],
            enable_progress_bar=False,
            enable_model_summary=False,
            **options,
        )


def _quieten_lightning() -> None:
    """Its tips and its guesses about workers and frozen modules do not apply here."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", category=PossibleUserWarning)
    warnings.filterwarnings("ignore", message=".*Experiment logs directory.*")
    warnings.filterwarnings("ignore", message=".*LeafSpec.*")
