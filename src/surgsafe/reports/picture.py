"""A sheet of frames with their predicted boxes, scene graphs and criteria."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle

from surgsafe.cvs.base import Assessment
from surgsafe.data.frames.dataset import FrameDataset, collate
from surgsafe.errors import UserError
from surgsafe.reports.overlay import CLASS_COLOURS, CLASS_NAMES, boxes_of, links_of
from surgsafe.runs.folder import RunFolder
from surgsafe.runs.scoring import trained_rate
from surgsafe.structures import CRITERIA, RELATIONS, Frames, is_achieved
from surgsafe.tasks.cvs import CVSTask

RELATION_STYLES: dict[str, Any] = dict(
    zip(RELATIONS[1:], ("solid", "dashed", "dotted"), strict=True)
)
ROWS, COLUMNS = 3, 3


def draw_predictions(
    run: RunFolder, data_root: Path, out: Path, split: str = "val", frame_rate: float | None = None
) -> None:
    task = cvs_task(run)
    frames, titles = spread_of_frames(run, data_root, split, ROWS * COLUMNS, frame_rate)
    with torch.inference_mode():
        assessment = task.model(frames.images)
        probabilities = task.calibration(assessment.logits)
    figure = Figure(figsize=(5 * COLUMNS, 3.3 * ROWS + 0.6), layout="constrained")
    for index, axes in enumerate(figure.subplots(ROWS, COLUMNS).flat):
        title = f"{titles[index]}\n{verdicts(frames, probabilities, index)}"
        draw_frame(axes, frames, assessment, index, title)
    legend(figure)
    figure.savefig(out)


def cvs_task(run: RunFolder) -> CVSTask:
    if not isinstance(task := run.load_task(), CVSTask):
        raise UserError(f"{run.path} assesses no criteria. Give a run such as lg_cvs.")
    return task


def spread_of_frames(
    run: RunFolder, data_root: Path, split: str, count: int, frame_rate: float | None = None
) -> tuple[Frames, list[str]]:
    """Frames spread evenly from the fewest criteria achieved to the most, and their titles."""
    spec = run.read_spec()
    data = spec.data_at(data_root, frame_rate or trained_rate(spec, run.read_learned(), data_root))
    data.load([split])
    ranked = np.argsort([sum(frame.votes) for frame in data.frames[split]], kind="stable")
    dataset = FrameDataset(data.frames[split], data.size)
    places = np.linspace(0, len(ranked) - 1, count).astype(int)
    frames = collate([dataset[index] for index in ranked[places].tolist()])
    return frames, [f"video {data.name_of(video)}, frame {n}" for video, n in frames.keys.tolist()]


def verdicts(frames: Frames, probabilities: torch.Tensor, index: int) -> str:
    achieved = is_achieved(frames.votes[index])
    return "   ".join(
        f"{code.upper()} {probability:.2f} ({'yes' if label else 'no'})"
        for code, probability, label in zip(CRITERIA, probabilities[index], achieved, strict=True)
    )


def draw_frame(axes: Axes, frames: Frames, assessment: Assessment, index: int, title: str) -> None:
    axes.imshow(frames.images[index].permute(1, 2, 0))
    axes.set_axis_off()
    axes.autoscale(False)
    axes.set_title(title, size=10, parse_math=False)

    if (found := assessment.detections) is None:
        return
    for box in boxes_of(found, index):
        x1, y1, x2, y2 = box.corners
        axes.add_patch(Rectangle((x1, y1), x2 - x1, y2 - y1, fill=False, color=box.colour, lw=1.5))
        axes.scatter((x1 + x2) / 2, (y1 + y2) / 2, color=box.colour, edgecolors="black", zorder=3)
    for link in links_of(found, assessment.graph, index):
        style = RELATION_STYLES[link.relation]
        axes.plot(*np.transpose(link.points), color="white", linestyle=style, linewidth=1.2)


def legend(figure: Figure) -> None:
    classes = zip(CLASS_NAMES[1:], CLASS_COLOURS[1:], strict=True)
    relations = RELATION_STYLES.items()
    handles = [
        *(Patch(color=colour, label=name) for name, colour in classes),
        *(Line2D([], [], color="white", linestyle=style, label=name) for name, style in relations),
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=9, facecolor="silver")
    names = ", ".join(f"{code.upper()} {name}" for code, name in CRITERIA.items())
    figure.suptitle(f"Predicted probability (label) of {names}")
