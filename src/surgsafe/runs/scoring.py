"""Scoring a trained task on whole splits."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from surgsafe.data.module import DataModule
from surgsafe.data.splits import WHOLE
from surgsafe.errors import UserError, listing
from surgsafe.metrics.ensemble import averaged
from surgsafe.outputs import Outputs
from surgsafe.runs.folder import RunFolder, result_files
from surgsafe.runs.learned import Learned
from surgsafe.runs.machine import Machine
from surgsafe.runs.spec import RunSpec
from surgsafe.tasks.base import Task

log = logging.getLogger(__name__)


def score_splits(
    task: Task, data: DataModule, splits: Sequence[str], machine: Machine
) -> tuple[dict[str, float], dict[str, pd.DataFrame]]:
    """Flat metrics such as `test/cvs_map`, and each split's table of predictions."""
    metrics: dict[str, float] = {}
    tables = {}
    for split in splits:
        outcomes = list(machine.trainer().predict(task, data.scoring_loader(split)) or [])
        table = tables[_title(split)] = data.with_names(task.tabulate(outcomes))
        scores = task.score(outcomes) | data.own_scores(split, table)
        metrics |= {f"{_title(split)}/{name}": score for name, score in scores.items()}
    return metrics, tables


def evaluate(
    runs: Sequence[RunFolder],
    data_root: Path,
    out: Path,
    machine: Machine,
    frame_rate: float | None = None,
    split: str | None = None,
    allow_seen_videos: bool = False,
) -> dict[str, float]:
    """Score a run or an ensemble on the data under `data_root`, and write results into `out`."""
    results, title = RunFolder(out), _title(split or "test")
    if results.weights_file.exists():
        raise UserError(f"{out} holds a run, whose results would be lost. Choose another --out.")
    subject = (
        f"{', '.join(str(run.path.resolve()) for run in runs)} on {data_root.resolve()}, {split}"
    )
    outputs = Outputs(out, result_files([title]), subject)
    tasks = [run.load_task() for run in runs]
    records = [run.read_learned() for run in runs]
    loaded = [
        data_to_score(run.read_spec(), learned, data_root, frame_rate, split)
        for run, learned in zip(runs, records, strict=True)
    ]
    data, split = loaded[0]
    if seen := Learned.together(records).among(data.identities(split)):
        who = "The run" if len(runs) == 1 else "The ensemble"
        cause = f"{who} has learned from {len(seen)} of the videos to score: {listing(seen)}."
        if not allow_seen_videos:
            raise UserError(f"{cause} Take them out, or pass --allow-seen-videos.")
        log.warning("%s Its scores will be too good.", cause)
    out.mkdir(parents=True, exist_ok=True)
    each = [
        score_splits(task, own_data, [own_split], machine)
        for task, (own_data, own_split) in zip(tasks, loaded, strict=True)
    ]
    metrics, tables = each[0]
    if len(runs) > 1:
        tables = {title: averaged([own[title] for _, own in each])}
        scores = tasks[0].score_ensemble(tables[title], tasks) | data.own_scores(
            split, tables[title]
        )
        metrics = {f"{title}/{name}": score for name, score in scores.items()}
    if seen:
        metrics[f"{title}/seen_videos"] = len(seen)
    results.write_results(metrics, tables, outputs)
    return metrics


def data_to_score(
    spec: RunSpec, learned: Learned, root: Path, frame_rate: float | None, split: str | None
) -> tuple[DataModule, str]:
    """Loaded data, and its split. Unless one is asked for, we split only the run's own data."""
    frame_rate = frame_rate or trained_rate(spec, learned, root)
    data = spec.data_at(root, frame_rate, folds=None, test_fold=0)
    is_declared, is_own = data.declares_test_split(), False
    if spec.data.arguments.get("folds") or not (is_declared or split):
        data.load([WHOLE])
        videos = data.identities(WHOLE)
        is_own = len(videos) / 2 < len(learned.among(videos)) < len(videos)
    split = split or ("test" if is_own or is_declared else WHOLE)
    data = spec.data_at(root, frame_rate) if is_own else data
    data.load([split])
    scope = "the whole set" if split == WHOLE else f"the {split} split"
    log.info("Scoring %s: %d videos", scope, data.count(split)["videos"])
    return data, split


def trained_rate(spec: RunSpec, learned: Learned, root: Path) -> float | None:
    """The frame rate that the run was told holds for its own data, wherever that now lies."""
    if spec.frame_rate:
        with suppress(UserError):  # other data need not be readable at that rate
            data = spec.data_at(root, spec.frame_rate, folds=None, test_fold=0)
            data.load([WHOLE])
            if learned.among(data.identities(WHOLE)):
                return spec.frame_rate
        log.warning(
            "The run's data.frame_rate is not used on other data. Give --frame-rate if due."
        )
    return None


def _title(split: str) -> str:
    """In results, a set that is scored whole is the test split."""
    return "test" if split == WHOLE else split
