"""How well the three criteria are ranked, called and calibrated."""

import pandas as pd
import torch
from torch import Tensor
from torchmetrics.functional.classification import (
    binary_calibration_error,
    multilabel_average_precision,
    multilabel_precision,
    multilabel_recall,
    multilabel_specificity,
)

from surgsafe.structures import CRITERIA

THRESHOLD = 0.5  # of balanced accuracy, on the network's own probability
CALIBRATION_BINS = 10


def columns(suffix: str = "") -> list[str]:
    """The three columns of one kind in a table of predictions."""
    return [f"{criterion}{suffix}" for criterion in CRITERIA]


def cvs_scores(table: pd.DataFrame, thresholds: Tensor | float = THRESHOLD) -> dict[str, float]:
    """Score a table of predictions, in which each criterion must have both outcomes."""
    probabilities, raw, votes, truth = (
        torch.tensor(table[columns(suffix)].to_numpy())
        for suffix in ("", "_raw", "_votes", "_label")
    )
    called, raw_called = (probabilities >= thresholds).long(), (raw >= THRESHOLD).long()

    def of_each(metric: object, predictions: Tensor) -> Tensor:
        return metric(predictions, truth.long(), len(CRITERIA), average="none")  # type: ignore[operator]

    def calibration_error(predictions: Tensor) -> Tensor:
        pairs = zip(predictions.T, truth.T, strict=True)
        return torch.stack([binary_calibration_error(*pair, CALIBRATION_BINS) for pair in pairs])

    sensitivity = of_each(multilabel_recall, raw_called)
    detailed = {
        "ap": of_each(multilabel_average_precision, probabilities),
        "bacc": (sensitivity + of_each(multilabel_specificity, raw_called)) / 2,
    }
    averaged = {
        "map": detailed["ap"],
        "bacc": detailed["bacc"],
        "brier": (probabilities - votes).square(),
        "ece": calibration_error(probabilities),
        "ece_raw": calibration_error(raw),
        "precision": of_each(multilabel_precision, called),
        "recall": of_each(multilabel_recall, called),
    }
    return {f"cvs_{name}": each.mean().item() for name, each in averaged.items()} | {
        f"cvs_{name}_{criterion}": score
        for name, each in detailed.items()
        for criterion, score in zip(CRITERIA, each.tolist(), strict=True)
    }
