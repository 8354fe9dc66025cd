import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from helpers import detections_of, objects_of
from sklearn.metrics import (
    average_precision_score,
    balanced_accuracy_score,
    precision_score,
    recall_score,
)

from surgsafe.graphs.edges import all_pairs
from surgsafe.graphs.scene_graph import scene_graph
from surgsafe.metrics.cvs import columns, cvs_scores
from surgsafe.metrics.detection import box_scores
from surgsafe.metrics.scene_graph import triplet_recall
from surgsafe.structures import CRITERIA, Frames, LatentGraph

LEFT, RIGHT, BELOW = [0, 0, 10, 10], [30, 0, 40, 10], [0, 50, 10, 60]


def table_of(probabilities, votes):
    kinds = {
        "": probabilities,
        "_raw": probabilities,
        "_votes": votes.float(),
        "_label": votes >= 0.5,
    }
    return pd.concat(
        [pd.DataFrame(v.numpy(), columns=columns(k)) for k, v in kinds.items()], axis=1
    )


def test_brier_score_and_calibration_error_by_hand():
    probabilities = torch.tensor([0.25, 0.25, 0.85, 0.85])[:, None].expand(-1, 3)
    votes = torch.tensor([0, 2 / 3, 1, 1])[:, None].expand(-1, 3)
    scores = cvs_scores(table_of(probabilities, votes), torch.full([3], 0.5))
    assert scores["cvs_brier"] == pytest.approx((0.25**2 + (5 / 12) ** 2 + 2 * 0.15**2) / 4)
    assert scores["cvs_ece"] == pytest.approx((0.25 + 0.15) / 2)  # half come true, and all


def test_cvs_scores_agree_with_scikit_learn():
    achieved = torch.rand(300, 3) < 0.2
    probabilities = (0.3 * achieved + 0.7 * torch.rand(300, 3)).round(decimals=2)  # with ties
    scores = cvs_scores(table_of(probabilities, achieved), torch.tensor([0.4, 0.6, 0.8]))
    called = probabilities >= torch.tensor([0.4, 0.6, 0.8])
    for name, reference in {"precision": precision_score, "recall": recall_score}.items():
        assert scores[f"cvs_{name}"] == pytest.approx(reference(achieved, called, average="macro"))
    assert scores["cvs_map"] == pytest.approx(average_precision_score(achieved, probabilities))
    for column, criterion in enumerate(CRITERIA):
        truth, guess = achieved[:, column], probabilities[:, column]
        assert scores[f"cvs_ap_{criterion}"] == pytest.approx(average_precision_score(truth, guess))
        balanced = balanced_accuracy_score(truth, guess >= 0.5)
        assert scores[f"cvs_bacc_{criterion}"] == pytest.approx(balanced)


def test_stored_predictions_give_the_stored_score(lg_cvs_run):
    table = pd.read_csv(lg_cvs_run / "predictions/test.csv")
    labels = table[[f"{criterion}_label" for criterion in CRITERIA]]
    stored = pd.read_json(lg_cvs_run / "metrics.json", typ="series")["test/cvs_map"]
    assert stored == pytest.approx(average_precision_score(labels, table[list(CRITERIA)]))


def frames_of(objects, annotated=True):
    return Frames(None, None, None, None, torch.tensor([annotated]), objects)


def test_box_scores_by_hand():
    truth = frames_of(objects_of([LEFT, RIGHT], [5, 6]))
    # The gallbladder has IoU 0.62, so it counts at 3 of 10 thresholds. A false tool leads.
    found = detections_of([[0, 0, 10, 6.2], BELOW, RIGHT], [5, 6, 6], [0.9, 0.8, 0.7])
    unlabelled = frames_of(objects_of([]), annotated=False), detections_of([BELOW], [5])
    assert box_scores([(truth, found), unlabelled]) == pytest.approx(
        {"box_map": 0.4, "box_map_50": 0.75, "box_ap_gallbladder": 0.3, "box_ap_tool": 0.5}
    )


def test_finding_nothing_scores_zero():
    scores = box_scores([(frames_of(objects_of([LEFT], [6])), detections_of([]))])
    assert scores == {"box_map": 0, "box_map_50": 0, "box_ap_tool": 0}


def graph_of(nodes, relations):
    logits = 9.0 * F.one_hot(torch.tensor([relations]), 4)
    return LatentGraph(nodes, None, all_pairs(nodes.valid), None, logits, None, None)


@pytest.mark.parametrize(
    ("boxes", "labels", "relations", "best", "expected"),
    [
        ([LEFT, RIGHT, BELOW], [1, 2, 3], [1, 2, 2], 10, 1),
        ([BELOW, RIGHT, LEFT], [3, 2, 1], [2, 2, 1], 10, 1),  # either direction
        ([LEFT, RIGHT, BELOW], [1, 2, 3], [3, 2, 2], 10, 2 / 3),  # a wrong relation
        ([LEFT, RIGHT, BELOW], [1, 2, 4], [1, 2, 2], 10, 1 / 3),  # a wrong class
        ([[0, 0, 10, 4], RIGHT, BELOW], [1, 2, 3], [1, 2, 2], 10, 1 / 3),  # IoU 0.4
        ([LEFT, RIGHT, BELOW], [1, 2, 3], [3, 2, 2], 2, 1 / 3),  # the last is ranked too low
    ],
)
def test_triplet_recall_by_hand(boxes, labels, relations, best, expected):
    truth = scene_graph(objects_of([LEFT, RIGHT, BELOW], [1, 2, 3]), 4)
    graph = graph_of(detections_of(boxes, labels, [0.9, 0.8, 0.7]), relations)
    assert triplet_recall(graph, truth, best).item() == pytest.approx(expected)


def test_recall_is_undefined_without_true_triplets():
    graph = graph_of(detections_of([LEFT, RIGHT]), [1])
    assert triplet_recall(graph, scene_graph(objects_of([LEFT]), 4)).isnan().all()
