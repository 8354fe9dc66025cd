"""Steps of training and prediction, through the real configs, loaders, tasks and trainer."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from lightning import Callback, Trainer
from torch import Tensor, nn

from bench.timing import Measurement, Setup
from surgsafe.cvs.frozen import FrozenDetector
from surgsafe.data.cache import Rows
from surgsafe.data.module import DataModule
from surgsafe.data.surgeries.clips import Video
from surgsafe.graphs.encoder import LatentGraphEncoder
from surgsafe.runs.config import composer, job_of
from surgsafe.runs.job import Job
from surgsafe.runs.shared_detections import share_detections
from surgsafe.structures import Detections
from surgsafe.tasks.base import Task
from surgsafe.tasks.rsd import RSDTask

SURGERIES, SURGERY_SECONDS = 80, 2304  # Cholec80's videos last 38 minutes on average
RSD_STEPS = 12


class Stopwatch(Callback):
    """Times from the end of one step to the end of the next, so that loading counts.

    An epoch's first step, which starts the loader and warms up, is therefore never timed.
    """

    def __init__(self, setup: Setup) -> None:
        self._now = setup.now
        self._ends: list[list[float]] = []
        self._monitor: subprocess.Popen[str] | None = None
        self.facts: dict[str, float] = {}

    def seconds(self, epoch: int, per: float) -> list[float]:
        return (np.diff(self._ends[epoch]) / per).tolist()

    def on_train_epoch_start(self, *_: Any) -> None:
        self._ends.append([])

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if (device := trainer.strategy.root_device).type == "cuda":
            torch.cuda.synchronize(device)
            self._monitor = self._monitor or _watch_utilisation(device)
        self._ends[-1].append(self._now())

    def on_predict_epoch_start(self, *_: Any) -> None:
        self.on_train_epoch_start()

    def on_predict_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        self.on_train_batch_end(trainer)

    def teardown(self, *_: Any, **__: Any) -> None:
        if self._monitor:
            self._monitor.terminate()
            if percents := [int(w) for w in self._monitor.communicate()[0].split() if w.isdigit()]:
                self.facts["gpu_utilisation"] = mean(percents) / 100
            self.facts["gpu_peak_gib"] = torch.cuda.max_memory_allocated() / 2**30


def _watch_utilisation(device: torch.device) -> "subprocess.Popen[str]":
    gpu = f"--id=GPU-{torch.cuda.get_device_properties(device).uuid}"
    query = "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop-ms=100"
    return subprocess.Popen(["nvidia-smi", gpu, *query], stdout=subprocess.PIPE, text=True)


def train(setup: Setup, root: Path, overrides: Sequence[str]) -> Measurement:
    """With a frozen detector, the same batches come twice: to be detected, and from the cache."""
    job, task, data = _on_frames(setup, root, overrides)
    nodes, stopwatch = _count_nodes(task), Stopwatch(setup)
    is_shared = any(isinstance(module, FrozenDetector) for module in task.modules())
    with TemporaryDirectory() as cache:
        os.environ["SURGSAFE_CACHE"] = cache
        share_detections(task, job.spec(), job.machine.cache_gb)
        _fit(job, task, data, stopwatch, 1 + setup.steps, epochs=1 + is_shared)
    cached = stopwatch.seconds(1, setup.batch) if is_shared else []
    facts = stopwatch.facts | {"nodes": torch.cat(nodes).mean().item()}
    return Measurement(stopwatch.seconds(0, setup.batch), cached, facts)


def predict(setup: Setup, root: Path, overrides: Sequence[str]) -> Measurement:
    job, task, data = _on_frames(setup, root, overrides)
    nodes, stopwatch = _count_nodes(task), Stopwatch(setup)
    trainer = job.machine.trainer(callbacks=[stopwatch], limit_predict_batches=1 + setup.steps)
    trainer.predict(task.eval(), data.scoring_loader("train"))
    facts = stopwatch.facts | {"nodes": torch.cat(nodes).mean().item()}
    return Measurement(stopwatch.seconds(0, setup.batch), facts=facts)


def rsd_epoch(setup: Setup, recipe: str) -> Measurement:
    """A dozen steps on cached features, each multiplied by the steps in an epoch."""
    job = _job(setup, ["experiment=rsd", "pipeline=features", f"recipe={recipe}", "data.root=."])
    task, data, stopwatch = job.spec().build_task(), job.spec().data.build(), Stopwatch(setup)
    assert isinstance(task, RSDTask)
    depth, task.frozen_layers = task.frozen_layers, 0  # they stay frozen, but are not run
    with TemporaryDirectory() as cache:
        features = torch.rand(SURGERY_SECONDS, task.model.network.cnn.width)
        rows = Rows(Path(cache, "features.npy")).fill(SURGERY_SECONDS, lambda: [features])
        videos = [Video(str(n), SURGERY_SECONDS, None, rows, depth) for n in range(SURGERIES)]
        data.videos = {"train": videos}
        _fit(job, task, data, stopwatch, 1 + RSD_STEPS, default_root_dir=cache)
    return Measurement(stopwatch.seconds(0, 1 / len(data.train_dataloader())), [], stopwatch.facts)


def _job(setup: Setup, overrides: Sequence[str]) -> Job:
    torch.manual_seed(0)
    with composer() as compose:
        return job_of(compose([*overrides, f"machine.accelerator={setup.accelerator}"]))


def _on_frames(setup: Setup, root: Path, overrides: Sequence[str]) -> tuple[Job, Task, DataModule]:
    batches = [f"batch_size.{stage}={setup.batch}" for stage in ("stage1", "stage2")]
    # With no threshold, even random weights fill all 16 slots.
    fixed = [*batches, "detector.min_score=0", f"data.root='{root}'"]
    # Workers would load the few timed batches beforehand.
    job = _job(setup, [*fixed, "data.workers=0", *overrides])
    data = job.spec().data.build()
    data.load(["train"])
    if (frames := data.count("train")["frames"]) < setup.batch * (1 + setup.steps):
        raise SystemExit(f"{root} has only {frames} training frames. Lower --steps or --batch.")
    return job, job.spec().build_task(), data


def _fit(
    job: Job,
    task: Task,
    data: DataModule,
    stopwatch: Stopwatch,
    steps: int,
    epochs: int = 1,
    **options: Any,
) -> None:
    trainer = job.machine.trainer(
        mixed_precision=task.schedule.mixed_precision,
        gradient_clip_val=task.schedule.clip,
        max_epochs=epochs,
        limit_train_batches=steps,
        limit_val_batches=0,
        callbacks=[stopwatch],
        **options,
    )
    trainer.fit(task.train(), datamodule=data)


def _count_nodes(task: Task) -> list[Tensor]:
    """A list that will gather how many objects each frame had."""
    counts = []

    def count(_: nn.Module, __: Any, output: Any) -> None:
        found = output if isinstance(output, Detections) else output[0].detections
        counts.append(found.valid.sum(dim=1).float())

    for module in task.modules():
        if isinstance(module, FrozenDetector | LatentGraphEncoder):
            module.register_forward_hook(count)
    return counts
