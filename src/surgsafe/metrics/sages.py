"""The two scores of the SAGES CVS Challenge."""

import numpy as np
from sklearn.metrics import average_precision_score

from surgsafe.structures import CRITERIA


def soft_labels(votes: np.ndarray, confidences: np.ndarray) -> np.ndarray:
    """From votes, [frames, criteria, raters], and confidences, [frames, raters]."""
    return 0.5 + ((votes - 0.5) * confidences[:, None]).mean(axis=2)


def sages_scores(
    probabilities: np.ndarray, votes: np.ndarray, confidences: np.ndarray
) -> dict[str, float]:
    """mAP against the majority vote, and squared error against the soft label."""
    errors = np.square(probabilities - soft_labels(votes, confidences)).mean(axis=0)
    return {
        "sages_map": float(average_precision_score(votes.mean(axis=2) >= 0.5, probabilities)),
        "sages_brier": float(errors.mean()),
        **{
            f"sages_brier_{code}": float(error)
            for code, error in zip(CRITERIA, errors, strict=True)
        },
    }
