"""Average precision and balanced accuracy of the three criteria."""

from torch import Tensor
from torchmetrics.functional.classification import (
    multilabel_average_precision,
    multilabel_recall,
    multilabel_specificity,
)

from surgsafe.structures import CRITERIA

THRESHOLD = 0.5  # of balanced accuracy


def cvs_scores(probabilities: Tensor, achieved: Tensor) -> dict[str, float]:
    """Both arguments are [frames, 3]. Each criterion must have both outcomes."""
    truth, verdicts = achieved.long(), (probabilities >= THRESHOLD).long()
    each = {"num_labels": len(CRITERIA), "average": "none"}
    precision = multilabel_average_precision(probabilities, truth, **each)  # type: ignore[arg-type]
    sensitivity = multilabel_recall(verdicts, truth, **each)  # type: ignore[arg-type]
    specificity = multilabel_specificity(verdicts, truth, **each)  # type: ignore[arg-type]
    balanced = (sensitivity + specificity) / 2
    scores = {"cvs_map": precision.mean(), "cvs_bacc": balanced.mean()}
    for index, criterion in enumerate(CRITERIA):
        scores[f"cvs_ap_{criterion}"] = precision[index]
        scores[f"cvs_bacc_{criterion}"] = balanced[index]
    return {name: score.item() for name, score in scores.items()}
