"""Lightning trainers for the machine at hand."""

import logging
import re
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.plugins import MixedPrecision, Precision
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.exceptions import SIGTERMException
from lightning.pytorch.utilities.warnings import PossibleUserWarning
from pydantic import NonNegativeFloat, PositiveInt
from torch.multiprocessing import ProcessRaisedException

from surgsafe.cvs.spade import SpadeDecoder
from surgsafe.errors import UserError, warn_once
from surgsafe.runs.checkpoints import AtomicCheckpoints
from surgsafe.runs.progress import Progress


@dataclass(frozen=True)
class Machine:
    """Where to compute. `auto` takes a CUDA GPU if there is one; `devices` share each batch.

    Args:
        cache_gb: The most that shared detections may take on disk. At 0, none are shared.
        compile: Train the reconstruction decoder through `torch.compile`.
    """

    accelerator: Literal["auto", "cpu", "cuda"] = "auto"
    devices: PositiveInt = 1
    cache_gb: NonNegativeFloat = 10
    compile: bool = False

    def trainer(self, devices: int = 1, mixed_precision: bool = False, **options: Any) -> Trainer:
        _quieten_lightning()
        gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
        if not gpus and self.accelerator != "cpu" and torch.cuda.device_count():
            warn_once(
                f"This PyTorch cannot use the GPU: it needs a driver for CUDA {torch.version.cuda}."
            )
        if devices > 1:
            _allow_many_open_files()
        use_gpu = self.accelerator == "cuda" or (self.accelerator == "auto" and gpus > 0)
        if use_gpu and gpus < devices:
            raise UserError(
                f"PyTorch sees {gpus} CUDA GPUs. Change machine.accelerator or devices."
            )
        options = {"logger": False, "enable_checkpointing": False} | options
        # Without hardware for it, bfloat16 is slower than 32 bits.
        in_16_bits = (
            mixed_precision and use_gpu and torch.cuda.is_bf16_supported(including_emulation=False)
        )
        precision = BFloat16("cuda") if in_16_bits else Precision()
        compiling = [Compile()] if self.compile else []
        return Trainer(
            accelerator="cuda" if use_gpu else "cpu",
            devices=devices,
            # Spawned ranks, unlike Lightning's default, do not run the whole command again.
            strategy="ddp_spawn_find_unused_parameters_true" if devices > 1 else "auto",
            use_distributed_sampler=False,  # it pads with duplicates, which would skew scores
            # On SLURM too: submitit, and not Lightning, then does the requeueing.
            plugins=[AtomicCheckpoints(), LightningEnvironment(), precision],
            callbacks=[*options.pop("callbacks", []), *compiling, Progress()],
            enable_progress_bar=False,
            enable_model_summary=False,
            **options,
        )


class BFloat16(MixedPrecision):
    """Lightning will not clip a fused optimiser's gradients, lest they be scaled. These are not."""

    def __init__(self, device: str) -> None:
        super().__init__("bf16-mixed", device)

    def clip_gradients(self, *arguments: Any, **options: Any) -> None:
        Precision.clip_gradients(self, *arguments, **options)


class Compile(Callback):
    """SPADE has fixed shapes and long chains of elementwise steps, which a compiler can fuse."""

    def on_fit_start(self, trainer: Trainer, task: LightningModule) -> None:
        for module in task.modules():
            if isinstance(module, SpadeDecoder):
                module.compile(dynamic=False)  # in place, so the weights keep their names


@contextmanager
def plain_failures() -> Iterator[None]:
    """Undo Lightning's wrapping of what ends a training."""
    try:
        yield
    except SIGTERMException:  # which would exit as if all were well
        sys.exit(128 + signal.SIGTERM)
    except SystemExit as stop:
        if isinstance(stop.__context__, KeyboardInterrupt):
            raise stop.__context__ from None
        raise
    except ProcessRaisedException as error:
        if message := re.search(r"^(?:surgsafe.errors.UserError|OSError): (.*)", str(error), re.M):
            raise UserError(message[1]) from error
        raise


def _allow_many_open_files() -> None:
    """Ranks receive each weight through a file of its own, and some models have over 1,024."""
    if sys.platform == "linux":
        import resource

        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _quieten_lightning() -> None:
    """Its tips and its guesses about workers and frozen modules do not apply here."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", category=PossibleUserWarning)
    warnings.filterwarnings("ignore", message=".*Experiment logs directory.*")
    warnings.filterwarnings("ignore", message=".*LeafSpec.*")
