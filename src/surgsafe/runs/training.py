"""Carrying out a plan: the needed runs first, then fitting and scoring."""

import gc
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

import torch
from lightning.pytorch.loggers import CSVLogger, Logger

from surgsafe.data.phantom import is_generated
from surgsafe.data.records import SPLITS
from surgsafe.errors import UserError
from surgsafe.files import atomic
from surgsafe.reports.illustrations import illustrate
from surgsafe.runs.checkpoints import KeepBest, ResumePoint
from surgsafe.runs.folder import Provenance, RunFolder
from surgsafe.runs.machine import Machine, plain_failures
from surgsafe.runs.plan import Plan
from surgsafe.runs.scoring import score_splits
from surgsafe.runs.shared_detections import share_detections
from surgsafe.runs.tracking import Tracking
from surgsafe.runs.workshop import produce
from surgsafe.tasks.base import Task

log = logging.getLogger(__name__)

CHECKPOINT, BEGUN = "last.ckpt", "begun.txt"


def rehearse(plan: Plan) -> None:
    """Build the task and fetch its weights, so as to fail now and not after hours of stage 1."""
    plan.spec.build_task().load_pretrained()


def _drop_unlike_checkpoint(draft: RunFolder, needs: list[Provenance], is_forced: bool) -> None:
    """A draft resumes on the needed runs that it began on, and by force only if begun by force."""
    note, facts = draft.path / BEGUN, {str(need.finished) for need in needs if need.is_forced}
    facts |= {"by force"} if is_forced else set()
    if not note.exists() or not facts <= set(note.read_text().splitlines()):
        (draft.path / CHECKPOINT).unlink(missing_ok=True)
        with atomic(note) as new:
            new.write_text("\n".join(facts))


@dataclass(frozen=True)
class Training:
    machine: Machine
    tracking: Tracking
    overrides: Sequence[str]

    def finish(self, plan: Plan, force: bool = False) -> RunFolder:
        """Return the finished run. `force` trains it again, but not the runs that it needs."""
        if force or not plan.is_done:
            if plan.has_needs_left:
                rehearse(plan)
            needed = {
                name: self.finish(need) if isinstance(need, Plan) else need
                for name, need in plan.needs.items()
            }
            make = partial(self._make, plan, needed, force or plan.folder.is_finished)
            produce(plan.folder.path, make, lambda: plan.is_done, force)
        return plan.folder

    def _make(
        self, plan: Plan, needed: dict[str, RunFolder], is_forced: bool, draft: RunFolder
    ) -> None:
        log.info("Training %s", plan.name)
        origins = [RunFolder(folder.path).read_provenance() for folder in needed.values()]
        _drop_unlike_checkpoint(draft, origins, is_forced)
        gc.collect()  # a finished trainer is a cycle, which holds on to its model and optimiser
        models = {
            name: folder.restore(plan.spec.needs[name].build_task()).model
            for name, folder in needed.items()
        }
        torch.manual_seed(plan.spec.seed)
        task = plan.spec.build_task(models).train()
        del models  # a method may keep only a part of them
        share_detections(task, plan.spec, self.machine.cache_gb)

        with self.tracking.following(plan, draft) as loggers:
            self._fit(task, plan, draft, loggers)
            metrics, tables = score_splits(draft.restore(task), plan.data, SPLITS[1:], self.machine)
            if seen := plan.learned.among(plan.data.identities("test")):  # as the user allowed
                metrics["test/seen_videos"] = len(seen)
            provenance = Provenance(
                finished=datetime.now(UTC),
                overrides=list(self.overrides),
                lineage=plan.lineage,
                revisions=[plan.spec.revisions[0], *(n for one in origins for n in one.revisions)],
                test_rows=len(tables["test"]),
                needs=[folder.path.name for folder in needed.values()],
                data_fingerprint=plan.data_fingerprint,
                data_is_generated=is_generated(plan.data.root),
                data_counts={split: plan.data.count(split) for split in SPLITS},
                is_forced=is_forced,
            )
            draft.write_config(plan.spec.config, provenance)
            draft.write_learned(plan.learned)
            draft.write_results(metrics, tables)
            illustrate(task.model, plan.data, draft.path)
        for name in (CHECKPOINT, BEGUN):
            (draft.path / name).unlink()

    def _fit(self, task: Task, plan: Plan, draft: RunFolder, loggers: list[Logger]) -> None:
        if self.machine.devices > 1 and not plan.data.can_be_shared_out:
            raise UserError("RSD runs use one device each. For several, sweep with launcher=gpus.")
        resume_point = ResumePoint(draft.path / CHECKPOINT, plan.spec.seed)
        resume_from = resume_point.to_resume_from(draft.weights_file)
        if resume_from is None:
            draft.weights_file.unlink(missing_ok=True)
            task.load_pretrained()
        schedule = task.schedule
        trainer = self.machine.trainer(
            devices=self.machine.devices,
            mixed_precision=schedule.mixed_precision,
            default_root_dir=draft.path,
            max_epochs=schedule.epochs,
            limit_train_batches=schedule.max_batches,
            check_val_every_n_epoch=math.gcd(schedule.validate_every, schedule.epochs),
            gradient_clip_val=schedule.clip,
            reload_dataloaders_every_n_epochs=1,
            num_sanity_val_steps=0,
            callbacks=[KeepBest(draft.weights_file), resume_point],
            enable_checkpointing=True,
            logger=[CSVLogger(draft.path, name="logs", flush_logs_every_n_steps=1), *loggers],
        )
        with plain_failures():
            trainer.fit(task, datamodule=plan.data, ckpt_path=resume_from, weights_only=True)
