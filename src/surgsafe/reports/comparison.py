"""Methods side by side on a few frames, as in Figure 3 of the LG-CVS paper."""

from collections.abc import Mapping
from pathlib import Path

import torch
from matplotlib.figure import Figure

from surgsafe.reports.picture import cvs_task, draw_frame, legend, spread_of_frames, verdicts
from surgsafe.runs.folder import RunFolder

FRAMES = 4


@torch.inference_mode()
def draw_comparison(runs: Mapping[str, RunFolder], data_root: Path, out: Path) -> None:
    """The last run's detections and graph, then each run's reconstruction and criteria."""
    frames, titles = spread_of_frames(list(runs.values())[-1], data_root, "test", FRAMES)
    figure = Figure(figsize=(4 * (1 + len(runs)), 2.9 * FRAMES + 0.4), layout="constrained")
    scenes, *columns = figure.subplots(FRAMES, 1 + len(runs)).T
    for column, (method, run) in zip(columns, runs.items(), strict=True):
        task = cvs_task(run)
        assessment = task.model(frames.images)
        probabilities = task.calibration(assessment.logits)
        assert task.reconstruction is not None
        drawn = task.reconstruction.draw(task.model, assessment, frames)[0]
        for index, axes in enumerate(column):
            axes.imshow(drawn[index].permute(1, 2, 0), extent=(0, 854, 480, 0))
            axes.set_title(
                f"{method}: reconstruction\n{verdicts(frames, probabilities, index)}", size=10
            )
            axes.set_axis_off()
    for index, axes in enumerate(scenes):
        draw_frame(axes, frames, assessment, index, titles[index])
    legend(figure)
    figure.savefig(out)
