"""COCO's mean average precision."""

from collections.abc import Iterable

from torchmetrics.detection import MeanAveragePrecision

from surgsafe.structures import CLASSES, Detections, Frames


def box_scores(batches: Iterable[tuple[Frames, Detections]]) -> dict[str, float]:
    """mAP, AP50 and the AP of each class that occurs, over the frames that have true boxes."""
    metric = MeanAveragePrecision(class_metrics=True)
    for frames, found in batches:
        truth = frames.objects
        for frame in frames.annotated.nonzero().flatten():
            predicted, true = (frame, found.valid[frame]), (frame, truth.valid[frame])
            metric.update(
                [{key: getattr(found, key)[predicted] for key in ("boxes", "scores", "labels")}],
                [{key: getattr(truth, key)[true] for key in ("boxes", "labels")}],
            )
    if not any(len(labels) for labels in metric.groundtruth_labels):
        return {}
    result = metric.compute()
    scores = {"box_map": result["map"], "box_map_50": result["map_50"]}
    per_class = zip(result["classes"].view(-1), result["map_per_class"].view(-1), strict=True)
    scores |= {f"box_ap_{CLASSES[label]}": ap for label, ap in per_class if ap >= 0}
    return {name: max(score.item(), 0) for name, score in scores.items()}
