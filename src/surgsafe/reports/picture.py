"""A sheet of frames with their predicted boxes, scene graphs and criteria."""

from pathlib import Path

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle
from matplotlib.typing import LineStyleType

from surgsafe.boxes import centres
from surgsafe.cvs.base import Assessment
from surgsafe.data.dataset import collate
from surgsafe.errors import UserError
from surgsafe.files import atomic
from surgsafe.graphs.edges import ends
from surgsafe.runs.folder import RunFolder
from surgsafe.structures import CLASSES, CRITERIA, RELATIONS, Frames, is_achieved
from surgsafe.tasks.cvs import CVSTask

CLASS_COLOURS = ("none", "#f0e442", "#cc79a7", "#ff5030", "#00d090", "#56b4e9", "#ffffff")
RELATION_STYLES: tuple[LineStyleType, ...] = ("none", "solid", "dashed", "dotted")
SHOWN_SCORE = 0.4  # the graph holds weaker detections too, which would hide the picture
ROWS, COLUMNS = 3, 3


def draw_predictions(run: RunFolder, data_root: Path, out: Path, split: str = "val") -> None:
    """Draw frames spread evenly from the fewest criteria achieved to the most."""
    task = run.load_task()
    if not isinstance(task, CVSTask):
        raise UserError(f"{run.path} assesses no criteria. Give a run such as lg_cvs.")
    data = run.read_spec().data_at(data_root)
    data.load([split])
    ranked = np.argsort([sum(frame.votes) for frame in data.frames[split]], kind="stable")
    chosen = ranked[np.linspace(0, len(ranked) - 1, ROWS * COLUMNS).astype(int)]
    dataset = data.scoring_loader(split).dataset
    frames = collate([dataset[index] for index in chosen])
    with torch.inference_mode():
        assessment = task.model(frames.images)

    figure = Figure(figsize=(5 * COLUMNS, 3.3 * ROWS + 0.6), layout="constrained")
    for index, axes in enumerate(figure.subplots(ROWS, COLUMNS).flat):
        _draw_frame(axes, frames, assessment, index)
    figure.suptitle(", ".join(f"{code.upper()}: {name}" for code, name in CRITERIA.items()))
    figure.legend(handles=_legend(), loc="outside lower center", ncols=9, facecolor="silver")
    with atomic(out) as draft:
        figure.savefig(draft, dpi=90)


def _draw_frame(axes: Axes, frames: Frames, assessment: Assessment, index: int) -> None:
    axes.imshow(frames.images[index].permute(1, 2, 0))
    axes.set_axis_off()
    axes.autoscale(False)
    probabilities, achieved = assessment.logits[index].sigmoid(), is_achieved(frames.votes[index])
    verdicts = "   ".join(
        f"{code.upper()} {probability:.2f} ({'yes' if label else 'no'})"
        for code, probability, label in zip(CRITERIA, probabilities, achieved, strict=True)
    )
    video, number = frames.keys[index].tolist()
    axes.set_title(f"video {video}, frame {number}: predicted (label)\n{verdicts}", fontsize=10)

    if (found := assessment.detections) is None:
        return
    shown = found.scores >= SHOWN_SCORE
    for slot in shown[index].nonzero().flatten():
        x1, y1, x2, y2 = found.boxes[index, slot].tolist()
        colour = CLASS_COLOURS[found.labels[index, slot]]
        axes.add_patch(Rectangle((x1, y1), x2 - x1, y2 - y1, fill=False, color=colour, lw=1.5))
        axes.scatter((x1 + x2) / 2, (y1 + y2) / 2, color=colour, edgecolors="black", zorder=3)

    if (graph := assessment.graph) is None:
        return
    lines = torch.stack(ends(centres(found.boxes), graph.edges), dim=-1)[index]
    relations = graph.edge_logits[index].argmax(dim=-1)
    drawn = (graph.edges.valid & torch.logical_and(*ends(shown, graph.edges)))[index]
    for (x, y), relation in zip(lines[drawn].tolist(), relations[drawn], strict=True):
        axes.plot(x, y, color="white", linestyle=RELATION_STYLES[relation], linewidth=1.2)


def _legend() -> list[Patch | Line2D]:
    classes = zip(CLASSES[1:], CLASS_COLOURS[1:], strict=True)
    relations = zip(RELATIONS[1:], RELATION_STYLES[1:], strict=True)
    return [
        *(Patch(color=colour, label=name.replace("_", " ")) for name, colour in classes),
        *(Line2D([], [], color="white", linestyle=style, label=name) for name, style in relations),
    ]
