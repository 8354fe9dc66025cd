"""Scoring a trained task on whole splits."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from surgsafe.data.module import DataModule
from surgsafe.errors import UserError
from surgsafe.runs.folder import RunFolder
from surgsafe.runs.machine import Machine
from surgsafe.tasks.base import Task


def score_splits(
    task: Task, data: DataModule, splits: Sequence[str], machine: Machine
) -> tuple[dict[str, float], dict[str, pd.DataFrame]]:
    """Flat metrics such as `test/cvs_map`, and each split's table of predictions."""
    metrics: dict[str, float] = {}
    tables = {}
    for split in splits:
        outcomes = list(machine.trainer().predict(task, data.scoring_loader(split)) or [])
        metrics |= {f"{split}/{name}": score for name, score in task.score(outcomes).items()}
        tables[split] = task.tabulate(outcomes)
    return metrics, tables


def evaluate(
    run: RunFolder, data_root: Path, out: Path, machine: Machine, frame_rate: float | None = None
) -> dict[str, float]:
    """Score a run on the test split under `data_root`, and write the results into `out`."""
    results = RunFolder(out)
    if results.weights_file.exists():
        raise UserError(f"{out} holds a run, whose results would be lost. Choose another --out.")
    data = run.read_spec().data_at(data_root, frame_rate)
    data.load(["test"])
    out.mkdir(parents=True, exist_ok=True)
    metrics, tables = score_splits(run.load_task(), data, ["test"], machine)
    results.write_results(metrics, tables)
    return metrics
