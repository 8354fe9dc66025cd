"""Run folders from every released format must open, and answer as they did when stored."""

from pathlib import Path

import numpy as np
import pytest
import torch
from recordings import picture_at
from safetensors.torch import load_file

import surgsafe
from surgsafe.runs.folder import FORMAT_VERSION, RunFolder
from surgsafe.tasks.base import Task

STORED = Path(__file__).parent / "stored"
RUNS = sorted(STORED.glob("format-*/*"))


def answers_of(run):
    frames = np.stack([picture_at(second, (90, 160)) for second in range(6)])
    result = surgsafe.load(run, device="cpu").predict(frames)
    if isinstance(result, torch.Tensor):
        return {"outputs": result}
    if hasattr(result, "detections"):
        return {"best_scores": result.detections.scores[:, 0].contiguous()}
    names = {"probabilities", "minutes", "low", "high"} & set(result._fields)
    return {name: getattr(result, name).contiguous() for name in names}


@pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run.parent.name}/{run.name[:-19]}")
def test_a_stored_run_opens_whole(run):
    torch.testing.assert_close(
        answers_of(run), load_file(run / "answers.safetensors"), atol=1e-3, rtol=1e-3
    )
    folder = RunFolder(run)
    assert folder.read_metrics() and folder.read_learned().trained
    assert len(folder.read_predictions("test")) == folder.read_provenance().test_rows


def test_todays_format_has_a_stored_run_of_each_task():
    today = STORED.glob(f"format-{FORMAT_VERSION}/*")
    stored = {RunFolder(run).read_spec().task.target for run in today}

    def kinds(base):
        return [one for kind in base.__subclasses__() for one in (kind, *kinds(kind))]

    assert stored == {kind for kind in kinds(Task) if hasattr(kind, "revision")}
