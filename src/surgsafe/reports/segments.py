"""Learned segments under the true phases, as in Figure 4 of the RSD paper."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from surgsafe.data.surgeries.clips import Video
from surgsafe.data.surgeries.phases import PHASES
from surgsafe.rsd.models import Segmenter

VIDEOS = 6


def draw_segments(segmenter: Segmenter, training_videos: Sequence[Video], out: Path) -> None:
    videos, segmentation = training_videos[:VIDEOS], segmenter.segmentation
    phase_colours = colormaps["tab10"](np.arange(len(PHASES)))
    label_colours = _label_colours(segmenter, phase_colours)
    figure = Figure(figsize=(11, 1.05 * len(videos) + 1.3), layout="constrained")
    rows = figure.subplots(len(videos), sharex=True, squeeze=False)[:, 0]
    for index, (axes, video) in enumerate(zip(rows, videos, strict=True)):
        bars = {} if video.phases is None else {"true phases": phase_colours[video.phases]}
        bars["segments"] = label_colours[segmentation.labels(index)]
        extent = 0, video.seconds / 60, len(bars), 0
        axes.imshow(
            np.stack([*bars.values()]), aspect="auto", extent=extent, interpolation="nearest"
        )
        axes.set_yticks(np.arange(len(bars)) + 0.5, bars)
        axes.set_title(video.name, loc="left", fontsize=9, parse_math=False)
        axes.spines[:].set_visible(False)
    rows[-1].set(xlabel="minutes", xlim=(0, max(video.seconds for video in videos) / 60))
    if len(segmenter.phase_of_label.value):
        handles = [
            Patch(color=c, label=name) for c, name in zip(phase_colours, PHASES, strict=True)
        ]
        title = "Training videos. A segment is a shade of the phase that it overlaps most."
        figure.legend(handles=handles, loc="outside lower center", ncols=4, title=title)
    figure.savefig(out)


def _label_colours(segmenter: Segmenter, phase_colours: np.ndarray) -> np.ndarray:
    phases = segmenter.phase_of_label.numpy()
    if not len(phases):
        return colormaps["turbo"](np.linspace(0, 1, segmenter.labels))
    rank_in_phase = np.array(
        [np.sum(phases[:label] == phase) for label, phase in enumerate(phases)]
    )
    return 1 - (1 - phase_colours[phases]) * 0.68 ** rank_in_phase[:, None]
