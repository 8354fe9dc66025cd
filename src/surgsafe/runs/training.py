"""Carrying out a plan: the needed runs first, then fitting and scoring."""

import logging
import math
from functools import partial
from pathlib import Path

import torch
from lightning.pytorch.loggers import CSVLogger

from surgsafe.reports.illustrations import illustrate
from surgsafe.runs.checkpoints import KeepBest, ResumePoint
from surgsafe.runs.folder import RunFolder
from surgsafe.runs.machine import Machine
from surgsafe.runs.plan import Plan
from surgsafe.runs.scoring import score_splits
from surgsafe.runs.workshop import produce
from surgsafe.tasks.base import Task

log = logging.getLogger(__name__)


def train(plan: Plan, machine: Machine, force: bool = False) -> RunFolder:
    """Return the finished run. `force` trains it again, but not the runs that it needs."""
    if force or not plan.folder.is_finished:
        if any(isinstance(n, Plan) and not n.folder.is_finished for n in plan.needs.values()):
            plan.spec.build_task().load_pretrained()  # fail now, and not after hours of stage 1
        needed = {
            name: train(need, machine) if isinstance(need, Plan) else need
            for name, need in plan.needs.items()
        }
        produce(plan.folder, partial(_make, plan, needed, machine), force)
    return plan.folder


def _make(plan: Plan, needed: dict[str, RunFolder], machine: Machine, draft: RunFolder) -> None:
    log.info("Training %s", plan.folder.path.name)
    models = {name: folder.load_task().model for name, folder in needed.items()}
    torch.manual_seed(plan.spec.seed)
    task = plan.spec.build_task(models).train()
    del models  # a method may keep only a part of them

    checkpoint = draft.path / "last.ckpt"
    _fit(task, plan, machine, draft, checkpoint)
    draft.write_config(plan.spec.config, plan.data_fingerprint)
    draft.write_results(*score_splits(draft.restore(task), plan.data, ("val", "test"), machine))
    illustrate(task.model, plan.data, draft.path)
    checkpoint.unlink()


def _fit(task: Task, plan: Plan, machine: Machine, draft: RunFolder, checkpoint: Path) -> None:
    resume_point = ResumePoint(checkpoint, plan.spec.seed)
    resume_from = resume_point.to_resume_from()
    if resume_from is None:
        draft.weights_file.unlink(missing_ok=True)
        task.load_pretrained()
    schedule = task.schedule
    trainer = machine.trainer(
        default_root_dir=draft.path,
        max_epochs=schedule.epochs,
        limit_train_batches=schedule.max_batches,
        check_val_every_n_epoch=math.gcd(schedule.validate_every, schedule.epochs),
        gradient_clip_val=schedule.clip,
        reload_dataloaders_every_n_epochs=1,
        num_sanity_val_steps=0,
        callbacks=[KeepBest(draft.weights_file), resume_point],
        enable_checkpointing=True,
        logger=CSVLogger(draft.path, name="logs", flush_logs_every_n_steps=1),
    )
    trainer.fit(task, datamodule=plan.data, ckpt_path=resume_from, weights_only=True)
