"""Weights & Biases, which is off until asked for."""

import logging
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import pandas as pd
from lightning.pytorch.loggers import Logger, WandbLogger
from sklearn.metrics import precision_recall_curve

from surgsafe.files import atomic
from surgsafe.reports.picture import draw_predictions
from surgsafe.runs.folder import RunFolder
from surgsafe.runs.plan import Plan
from surgsafe.structures import CRITERIA

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Tracking:
    """Logs each run that trains as one wandb run.

    Args:
        frames: Also upload a picture of a few frames with their predictions.
        table, cell: Become wandb's group and job type.
    """

    mode: Literal["disabled", "offline", "online"] = "disabled"
    project: str = "surgsafe"
    entity: str | None = None
    frames: bool = False
    table: str | None = None
    cell: str | None = None

    @contextmanager
    def following(self, plan: Plan, draft: RunFolder) -> Iterator[list[Logger]]:
        """Yield the loggers for training into `draft`, and log its results at the end."""
        if self.mode == "disabled":
            yield []
            return
        id_file = draft.path / "wandb_id"
        if not id_file.exists():
            with atomic(id_file) as new:
                new.write_text(uuid.uuid4().hex[:16])
        about = plan.spec.config["about"]
        kind = "-".join(filter(None, about.values()))
        with self._run(
            plan.folder.path.parent,
            id=id_file.read_text(),
            resume="allow",
            name=plan.name,
            job_type=(self.cell or kind)[:64],
            config=about | {"seed": plan.spec.seed, "lineage": plan.lineage} | plan.spec.settings(),
        ) as run:
            yield [WandbLogger(experiment=run)]
            self._log_results(run, plan, draft)

    def log_table(self, name: str, numbers: pd.DataFrame, runs: Path) -> None:
        if self.mode != "disabled":
            with self._run(runs, name=name, job_type="table") as run:
                run.log({"results": _table(numbers)})

    @contextmanager
    def _run(self, runs: Path, **options: Any) -> Iterator[Any]:
        import wandb

        folder = runs / ".wandb"
        folder.mkdir(exist_ok=True)
        options |= {"project": self.project, "entity": self.entity, "group": self.table}
        settings = wandb.Settings(
            # Messages, the command line and paths may name patients' files, so they stay here.
            console="off",
            x_disable_meta=True,
            x_save_requirements=False,
            disable_git=True,
            save_code=False,
            # Seconds. Without these, a lost connection would hold a finished run for ever.
            login_timeout=30,
            init_timeout=30,
            finish_timeout=300,
        )
        try:
            run = wandb.init(mode=self.mode, dir=folder, settings=settings, **options)
        except wandb.Error as error:
            log.warning(
                "wandb is out of reach (%s). Later: wandb sync %s/wandb/offline-*", error, folder
            )
            run = wandb.init(mode="offline", dir=folder, settings=settings, **options)
        with run:  # finishes with the exit code, or the next job of a sweep would join this run
            yield run

    def _log_results(self, run: Any, plan: Plan, draft: RunFolder) -> None:
        import wandb

        metrics, predictions = draft.read_metrics(), draft.read_predictions("test")
        run.summary.update(metrics)  # of the stored epoch, where the curves end with the last
        results = {"scores": _table(pd.DataFrame(metrics.items(), columns=["score", "value"]))}
        if set(CRITERIA) <= set(predictions):
            for code, name in CRITERIA.items():
                precision, recall, _ = precision_recall_curve(
                    predictions[f"{code}_label"], predictions[code], drop_intermediate=True
                )
                curve = _table(pd.DataFrame({"recall": recall, "precision": precision}))
                title = f"{code.upper()} {name}, test split"
                results[f"precision_recall/{code}"] = wandb.plot.line(
                    curve, "recall", "precision", title=title
                )
            if self.frames:
                with TemporaryDirectory() as scratch:
                    picture = Path(scratch) / "predictions.png"
                    draw_predictions(draft, plan.spec.data.arguments["root"], picture)
                    run.log({"predictions": wandb.Image(str(picture))})
        run.log(results)


def _table(frame: pd.DataFrame) -> Any:
    import wandb

    return wandb.Table(dataframe=frame.astype(object).where(frame.notna(), None))
