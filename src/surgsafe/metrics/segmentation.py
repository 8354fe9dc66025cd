"""The quality of frame labels that were learned without supervision."""

import numpy as np


def tc_measure(labels: np.ndarray, count: int) -> float:
    """Section 2.2: the accuracy of `labels` against their best arrangement in whole segments.

    The segments placed first end at the same frame in any order, so the best score of each
    subset of the `count` labels follows from those of the subsets with one label fewer.
    """
    members = np.arange(2**count)[:, None] >> np.arange(count) & 1
    prefix = np.pad(np.eye(count, dtype=int)[labels].cumsum(axis=0), ((1, 0), (0, 0)))
    ends = members @ prefix[-1]
    best = np.zeros(2**count, dtype=int)
    for size in range(1, count + 1):
        subsets, last = np.nonzero(members * (members.sum(axis=1) == size)[:, None])
        before = subsets ^ (1 << last)
        matched = prefix[ends[subsets], last] - prefix[ends[before], last]
        np.maximum.at(best, subsets, best[before] + matched)
    return float(best[-1] / len(labels))


def commonest_phases(labels: np.ndarray, phases: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` labels, the phase that most of its frames are in."""
    return np.array([np.bincount(phases[labels == k], minlength=1).argmax() for k in range(count)])
