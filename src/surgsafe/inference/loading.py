"""From run folders to predictors."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch

from surgsafe.errors import UserError
from surgsafe.inference import predictors
from surgsafe.inference.predictor import Member, Predictor
from surgsafe.runs.folder import RunFolder
from surgsafe.tasks.coherence import CoherenceTask
from surgsafe.tasks.cvs import CVSTask
from surgsafe.tasks.detection import DetectionTask
from surgsafe.tasks.rsd import RSDTask
from surgsafe.tasks.sequence import SequenceTask

PREDICTORS: dict[type, type[Predictor]] = {
    CVSTask: predictors.CVSPredictor,
    RSDTask: predictors.RSDPredictor,
    DetectionTask: predictors.ScenePredictor,
    SequenceTask: predictors.LabelPredictor,
    CoherenceTask: predictors.FeaturePredictor,
}


def load(
    run: Path | str, *more_runs: Path | str, device: str | None = None, trust: bool = False
) -> Predictor[Any]:
    """The model of a run folder, or the ensemble of several. It needs no data and no network.

    Args:
        device: By default a CUDA GPU, if there is one.
        trust: Let a run build classes from outside surgsafe, such as a method of your own.
    """
    predictor, *others = load_by_kind([run, *more_runs], device, trust).values()
    if others:
        raise UserError("These runs do different tasks. Load each task's runs on their own.")
    return predictor


def load_by_kind(
    runs: Iterable[Path | str], device: str | None = None, trust: bool = False
) -> dict[type[Predictor], Any]:
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    members = defaultdict(list)
    for path in runs:
        run = RunFolder(Path(path).expanduser(), trust)
        task = run.load_task().to(device)
        kind = next(PREDICTORS[base] for base in type(task).__mro__ if base in PREDICTORS)
        members[kind].append(Member(run, task, run.read_spec().data.arguments["size"]))
    return {kind: kind(own) for kind, own in members.items()}
