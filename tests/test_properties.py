"""Seeded property tests of the geometry, the graphs and the orders."""

from itertools import combinations

import numpy as np
import pycocotools.mask as coco_mask
import pytest
import torch
from helpers import detections_of, edge_set, objects_of
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from surgsafe.boxes import enclosing, intersection_area, rescale
from surgsafe.data.images import instance_masks
from surgsafe.data.records import Instance, RunLengths
from surgsafe.graphs.edges import best_edges
from surgsafe.graphs.gnn import GNN
from surgsafe.graphs.scene_graph import relation, scene_graph
from surgsafe.inference.case import stretches
from surgsafe.layout import box_layout, instance_layout
from surgsafe.rsd.mallows import order_of

SIDE = 12
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
spans = st.lists(st.integers(0, SIDE), min_size=2, max_size=2, unique=True).map(sorted)
boxes = st.tuples(spans, spans).map(lambda xy: [xy[0][0], xy[1][0], xy[0][1], xy[1][1]])
sizes = st.tuples(st.integers(1, 4000), st.integers(1, 4000))


def pixels(box):
    return {(y, x) for x in range(box[0], box[2]) for y in range(box[1], box[3])}


@seeded
@given(boxes, boxes)
def test_two_boxes_by_their_pixels(first, second):
    a, b = torch.tensor([first, second]).float()
    assert intersection_area(a, b) == len(pixels(first) & pixels(second))
    ys, xs = zip(*pixels(first) | pixels(second), strict=True)
    assert enclosing(a, b).tolist() == [min(xs), min(ys), max(xs) + 1, max(ys) + 1]
    assert relation(a, b) == relation(b, a) == relation(a * 4 + 7, b * 4 + 7)


@seeded
@given(boxes, sizes, sizes)
def test_rescaling_there_and_back(box, source, target):
    there = rescale(torch.tensor(box).double(), source, target)
    assert rescale(there, target, source).tolist() == pytest.approx(box)


@seeded
@given(boxes, arrays(bool, (4, 4)))
def test_a_layout_is_its_boxs_pixels_and_a_mask_stays_inside(box, mask):
    size, found = (SIDE, SIDE), detections_of([box])
    assert set(map(tuple, box_layout(found, size, size)[0, 0].nonzero().tolist())) == pixels(box)
    painted = instance_layout(
        found._replace(masks=torch.tensor(mask).float()[None, None]), size, size
    )
    assert set(map(tuple, painted[0, 0].nonzero().tolist())) <= pixels(box)


@seeded
@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=9)))
def test_both_kinds_of_run_lengths_give_the_mask_back(mask):
    changes = [edge for stretch in stretches(mask.flatten("F")) for edge in stretch]
    as_list = np.diff([0, *changes, mask.size]).tolist()
    as_text = coco_mask.encode(np.asfortranarray(mask))["counts"].decode()
    for counts in (as_list, as_text):
        instance = Instance(1, (0, 0, 1, 1), RunLengths(mask.shape, counts))
        assert (instance_masks([instance], mask.shape)[0].numpy() == mask).all()


@seeded
@given(st.lists(st.booleans(), min_size=1, max_size=8), st.integers(1, 5), st.integers(0, 99))
def test_edges_are_each_nodes_best_partners(valid, per_node, seed):
    scores = torch.rand(len(valid), len(valid), generator=torch.Generator().manual_seed(seed))
    nodes, expected = [n for n, is_valid in enumerate(valid) if is_valid], set()
    for node in nodes:
        partners = sorted(set(nodes) - {node}, key=lambda other: -scores[node, other])
        expected |= {tuple(sorted((node, other))) for other in partners[:per_node]}
    edges = best_edges(scores[None], torch.tensor([valid]), per_node)
    assert edge_set(edges) == expected and edges.valid.sum() == len(expected)


@seeded
@given(st.lists(boxes, min_size=1, max_size=5), st.randoms(use_true_random=False))
def test_the_gnn_does_not_mind_the_order_of_nodes(drawn, random):
    torch.manual_seed(0)
    gnn, features = GNN(4, 8, 2).double(), torch.randn(1, len(drawn), 4).double()

    def updated(order):
        graph = scene_graph(objects_of([drawn[n] for n in order]), edges_per_node=4)
        of_edges = graph.relations[..., None].expand(-1, -1, 4).double()
        return gnn(features[:, order], graph.objects.valid, of_edges, graph.edges)[0]

    plain = list(range(len(drawn)))
    shuffled = random.sample(plain, len(plain))
    torch.testing.assert_close(updated(shuffled), updated(plain)[:, shuffled])


@seeded
@given(st.integers(1, 10).flatmap(lambda labels: st.permutations(range(labels))))
def test_inversion_counts_give_their_order_back(order):
    inverted = [later for earlier, later in combinations(order, 2) if earlier > later]
    assert order_of([inverted.count(label) for label in range(len(order) - 1)]) == list(order)
