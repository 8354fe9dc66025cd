"""Section 3.1, and equations 3, 4, 7 and the graph terms of 11."""

import math

import pytest
import torch
from helpers import detections_of, edge_set, objects_of

from surgsafe.graphs.edges import all_pairs, best_edges, edge_boxes
from surgsafe.graphs.loss import GraphLoss, sample_pairs
from surgsafe.graphs.scene_graph import matched_relations, relation, scene_graph
from surgsafe.structures import RELATIONS, LatentGraph

SQUARE = [0, 0, 10, 10]


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        ([20, 5, 30, 15], "left-right"),
        ([5, 20, 15, 30], "up-down"),
        ([20, 20, 30, 30], "left-right"),  # |dx| = |dy|
        ([2, 2, 4, 4], "inside-outside"),
        ([2, 0, 12, 10], "inside-outside"),  # exactly 0.8 of the smaller
        ([3, 0, 13, 10], "left-right"),
    ],
)
def test_relations(other, expected):
    first, second = torch.tensor([SQUARE, other]).float()
    assert RELATIONS[relation(first, second)] == RELATIONS[relation(second, first)] == expected


def test_each_object_joins_its_nearest_by_giou():
    # No boxes overlap, so IoU could not rank them.
    row = [[x, 0, x + 10, 10] for x in (0, 12, 50, 100)]
    assert edge_set(scene_graph(objects_of(row), 1).edges) == {(0, 1), (1, 2), (2, 3)}


@pytest.mark.parametrize("count", [0, 1, 2, 5, 16])
def test_best_edges_match_brute_force(count):
    scores = torch.randn(1, 16, 16)
    expected = set()
    for node in range(count):
        others = sorted(set(range(count)) - {node}, key=lambda other: -scores[0, node, other])
        expected |= {(min(node, other), max(node, other)) for other in others[:4]}
    edges = best_edges(scores, torch.arange(16)[None] < count, 4)
    assert edge_set(edges) == expected
    assert edges.valid.sum() == len(expected)


def test_equation_3_an_edges_box_encloses_both_ends():
    objects = objects_of([[0, 5, 10, 10], [20, 0, 30, 8]])
    assert edge_boxes(objects.boxes, all_pairs(objects.valid)).tolist() == [[[0, 0, 30, 10]]]


def test_equations_4_and_7_match_by_giou():
    truth = scene_graph(objects_of([SQUARE, [0, 30, 10, 40]]), 4)  # its edge: 0, 0, 10, 40
    boxes = [
        [0, 0, 10, 40],
        [0, 0, 10, 20],  # gIoU 0.5
        [0, 0, 10, 19],
        [2, 6, 12, 46],  # IoU 272/528 = 0.515, but gIoU 0.515 - 24/552 = 0.472
    ]
    assert matched_relations(torch.tensor([boxes]).float(), truth).tolist() == [[2, 2, 0, 0]]


@pytest.mark.parametrize("boxes", [[], [SQUARE]])
def test_nothing_matches_a_graph_without_edges(boxes):
    truth = scene_graph(objects_of(boxes), 4)
    assert matched_relations(torch.tensor([[SQUARE]]).float(), truth).tolist() == [[0]]


def test_equation_11_graph_terms():
    near, far = [20, 0, 30, 10], [0, 90, 10, 100]
    nodes = detections_of([SQUARE, near, far, [0] * 4], labels=[1, 2, 3, 0])
    edges = all_pairs(nodes.valid)
    graph = LatentGraph(
        nodes=nodes,
        node_features=None,
        edges=edges,
        edge_boxes=edge_boxes(nodes.boxes, edges),
        edge_logits=torch.tensor([1.0, 5, 1, 1]).log().expand(1, 6, 4),
        edge_features=None,
        pair_scores=torch.full((1, 4, 4), math.log(3)),
    )
    losses = GraphLoss()(graph, scene_graph(objects_of([SQUARE, near]), 4))
    # One pair of three is a true, left-right edge. Each is given 3/4, and left-right 5/8.
    presence = -(math.log(3 / 4) + 2 * math.log(1 / 4)) / 3
    relations = -(math.log(5 / 8) + 2 * math.log(1 / 8)) / 3
    assert losses["edge_presence"].item() == pytest.approx(0.4 * presence)
    assert losses["edge_relation"].item() == pytest.approx(0.25 * relations)


@pytest.mark.parametrize(
    ("positives", "valid", "expected"), [(60, 120, (16, 16)), (3, 120, (3, 29)), (2, 6, (2, 4))]
)
def test_relpn_samples_32_pairs_and_at_most_16_positive(positives, valid, expected):
    present = torch.arange(120)[None] < positives
    sampled = sample_pairs(present, torch.arange(120)[None] < valid, 32)
    assert ((sampled & present).sum(), (sampled & ~present).sum()) == expected
