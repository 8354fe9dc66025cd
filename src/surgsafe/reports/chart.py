"""The geometry of a timeline's SVG, whose x is seconds and whose y runs from 100 up to 0."""

import numpy as np
import pandas as pd

from surgsafe.inference.case import stretches

MOST_POINTS = 720  # of a curve, however long the video
TICK_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 21600)


def curve(values: pd.Series, top: float = 1) -> str:
    """A path that breaks wherever there is no value."""
    return "".join(f"M{'L'.join(points)}h0" for points in _pieces(values, top))


def band(low: pd.Series, high: pd.Series, top: float) -> str:
    [lower], [upper] = _pieces(low, top), _pieces(high, top)
    return f"M{'L'.join([*upper, *reversed(lower)])}Z"


def spans(flags: np.ndarray, always: np.ndarray | bool = False) -> str:
    """A path of full-height bars where most seconds are flagged, or any is in `always`."""
    width, means = _thinned(pd.Series(flags))
    _, musts = _thinned(pd.Series(flags & always))
    return "".join(
        f"M{start * width} 0h{(stop - start) * width}v100H{start * width}Z"
        for start, stop in stretches((means >= 0.5) | (musts > 0))
    )


def ticks(seconds: int) -> range:
    step = next(step for step in TICK_STEPS if seconds <= 6 * step)
    return range(0, round(0.87 * seconds), step)  # a later label would not fit a phone


def _pieces(values: pd.Series, top: float) -> list[list[str]]:
    width, means = _thinned(values)
    return [
        [f"{(n + 0.5) * width:g} {100 - 100 * means[n] / top:.1f}" for n in range(start, stop)]
        for start, stop in stretches(~np.isnan(means))
    ]


def _thinned(values: pd.Series) -> tuple[int, np.ndarray]:
    """The seconds that each point stands for, and their means."""
    width = -(-len(values) // MOST_POINTS)
    return width, values.groupby(np.arange(len(values)) // width).mean().to_numpy(float)
