"""Equations 1-3, 5, 6 and 8."""

import pytest
import torch
from helpers import detections_of, random_detections

from surgsafe.detectors.pyramid import Pyramid
from surgsafe.graphs.edges import all_pairs
from surgsafe.graphs.gnn import GNN, mean_over_nodes
from surgsafe.graphs.head import GraphHead, RelPN
from surgsafe.structures import Detections, Edges

SIZE = (40, 80)
TWO = detections_of([[8, 8, 16, 16], [40, 16, 56, 32]], labels=[3, 6])


def ramp():
    """Feature maps whose two channels hold each cell's x and y in pixels."""
    y, x = torch.meshgrid(torch.arange(10), torch.arange(20), indexing="ij")
    return Pyramid([4 * (torch.stack([x, y])[None] + 0.5)], (4,))


def set_mlp(mlp, first, second):
    with torch.no_grad():
        for layer, weight in ((mlp[0], first), (mlp[2], second)):
            layer.weight.copy_(torch.as_tensor(weight))
            layer.bias.zero_()


def test_equation_1_a_node_is_its_box_classes_and_pooled_features():
    head, seen = GraphHead(width=2), []
    head.relpn.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    head(TWO, ramp(), SIZE)
    box, classes, centre = [0.1, 0.2, 0.2, 0.4], [0, 0, 0, 1, 0, 0, 0], [12, 12]
    assert seen[0][0, 0].tolist() == pytest.approx(box + classes + centre)


def test_equation_2_scores_pairs_by_a_symmetric_dot_product():
    relpn = RelPN(inputs=2, hidden=2)
    set_mlp(relpn.as_subject, torch.eye(2), torch.eye(2))
    set_mlp(relpn.as_object, torch.eye(2), [[0, 1], [0, 0]])
    # s(i, j) = x_i[0] x_j[1], so the two directions give 1 x 4 and 3 x 2.
    scores = relpn(torch.tensor([[[1.0, 2], [3, 4]]]))
    assert scores[0, 0, 1] == scores[0, 1, 0] == 5


def test_equation_3_an_edge_pools_over_the_enclosing_box():
    edge = ramp().of_edges(torch.tensor([[[8.0, 8, 56, 32]]]), None, None)
    assert edge.flatten().tolist() == pytest.approx([32, 20])


def test_equation_5_one_layer_on_a_path():
    gnn = GNN(width=1, hidden=3, layers=1)
    # Of [s, e, o]: the subject gets o, the edge gets s + e, and the object gets e.
    set_mlp(gnn.layers[0].triplet, torch.eye(3), [[0, 0, 1], [1, 1, 0], [0, 1, 0]])
    edges = Edges(torch.tensor([[[0, 1], [1, 2]]]), torch.ones(1, 2, dtype=bool))
    nodes, new_edges = gnn(
        torch.tensor([[[1.0], [2], [5]]]),
        torch.ones(1, 3, dtype=bool),
        torch.tensor([[[2.0], [6]]]),
        edges,
    )
    # Mean messages: (2 + 2) / 2, (1 + 2 + 5 + 6) / 4, (2 + 6) / 2 = 2, 3.5, 4.
    # Their mean is 19/6 and their deviation 0.84984: normalised, -1.3728, 0.3922, 0.9806.
    assert nodes.flatten().tolist() == pytest.approx([1, 2.3922, 5.9806], abs=1e-4)
    assert new_edges.flatten().tolist() == pytest.approx([2 + 3.5, 6 + 9.5])


def test_equations_6_and_8_the_graph_carries_boxes_classes_and_features():
    head = GraphHead(width=2)
    with torch.no_grad():  # all updates are zero, so the pooled features come through
        for parameter in head.parameters():
            parameter.zero_()
    set_mlp(head.edge_classifier, [[1, -1], [-1, 1]], [[0, 0], [1, 0], [0, 1], [2, 2]])
    graph = head(TWO, ramp(), SIZE)
    assert graph.nodes is TWO
    assert graph.node_features.flatten().tolist() == pytest.approx([12, 12, 48, 24])
    assert graph.edge_boxes.tolist() == [[[8, 8, 56, 32]]]
    assert graph.edge_features.flatten().tolist() == pytest.approx([32, 20])
    assert graph.edge_logits.flatten().tolist() == pytest.approx([0, 12, 0, 24], abs=1e-4)


def test_the_order_of_the_nodes_does_not_matter():
    head, features = GraphHead(width=8), Pyramid([torch.randn(1, 8, 16, 28)], (4,))
    found, order = random_detections([9]), torch.randperm(16)
    graph = head(found, features, (64, 112))
    shuffled = head(Detections(*(field[:, order] for field in found[:4])), features, (64, 112))
    torch.testing.assert_close(shuffled.node_features, graph.node_features[:, order])
    torch.testing.assert_close(shuffled.edge_features.sum(1), graph.edge_features.sum(1))


def test_a_lone_node_keeps_its_features():
    valid, features = torch.tensor([[True, False]]), torch.randn(1, 2, 4)
    nodes, _ = GNN(4, 8, layers=2)(features, valid, torch.randn(1, 1, 4), all_pairs(valid))
    torch.testing.assert_close(nodes[0, 0], features[0, 0])


def test_pooling_skips_padding_and_gives_zero_for_a_trailing_empty_frame():
    features = torch.tensor([[[1.0], [3], [9]], [[9], [9], [9]]])
    valid = torch.tensor([[True, True, False], [False, False, False]])
    assert mean_over_nodes(features, valid).tolist() == [[2], [0]]
