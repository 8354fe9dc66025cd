"""Scores of a split under resampling of its videos, from a run's table of predictions.

Frames of one video are far from independent, so the video is the unit. Every table with the same
videos gets the same resamples, which makes differences between runs paired.
"""

import numpy as np
import pandas as pd

from surgsafe.metrics.cvs import THRESHOLD, columns
from surgsafe.structures import CRITERIA

RESAMPLES = 1000
ESTIMATES = {
    "mae_min": "rsd_min",
    "clock_median_mae_min": "clock_median_min",
    "clock_longer_mae_min": "clock_longer_min",
}


def video_counts(videos: int) -> np.ndarray:
    """How often each video is drawn in each resample, [RESAMPLES, videos]."""
    return np.random.default_rng(0).multinomial(videos, np.full(videos, 1 / videos), RESAMPLES)


def resampled(metric: str, table: pd.DataFrame) -> np.ndarray | None:
    """The metric in each resample, NaN where undefined; None if predictions cannot give it."""
    if metric not in ESTIMATES and not metric.startswith(
        ("cvs_map", "cvs_ap", "cvs_bacc", "cvs_brier")
    ):
        return None
    video, names = pd.factorize(table["video"], sort=True)
    counts = video_counts(len(names))
    if metric in ESTIMATES:
        errors = (table[ESTIMATES[metric]] - table["true_rsd_min"]).abs().groupby(video).mean()
        return counts @ errors.to_numpy() / len(names)
    if metric == "cvs_brier":
        errors = np.square(table[columns()].to_numpy() - table[columns("_votes")].to_numpy())
        return counts @ np.bincount(video, errors.mean(axis=1)) / (counts @ np.bincount(video))
    score, kind = (_balanced_accuracy, "_raw") if "bacc" in metric else (_average_precision, "")
    criteria = [code for code in CRITERIA if metric.endswith(code)] or CRITERIA
    with np.errstate(invalid="ignore"):
        each = [
            score(
                table[code + kind].to_numpy(), table[f"{code}_label"].to_numpy() == 1, video, counts
            )
            for code in criteria
        ]
    return np.mean(each, axis=0)


def _average_precision(
    probabilities: np.ndarray, truth: np.ndarray, video: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    # Recall rises only at a positive frame's probability, so count each video's frames there.
    thresholds = np.unique(probabilities[truth])[::-1]
    above = probabilities[:, None] >= thresholds
    members = np.eye(counts.shape[1], dtype=np.float32)[video].T
    called, hits = (counts @ (members @ frames) for frames in (above, above & truth[:, None]))
    precision = hits / np.maximum(called, 1)
    return (precision * np.diff(hits, prepend=0)).sum(axis=1) / hits[:, -1]


def _balanced_accuracy(
    probabilities: np.ndarray, truth: np.ndarray, video: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    def total(frames: np.ndarray) -> np.ndarray:
        return counts @ np.bincount(video, frames, counts.shape[1])

    right = (probabilities >= THRESHOLD) == truth
    return (total(right & truth) / total(truth) + total(right & ~truth) / total(~truth)) / 2
