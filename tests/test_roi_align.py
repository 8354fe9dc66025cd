import pytest
import torch
from torchvision.ops import MultiScaleRoIAlign, roi_align

from surgsafe.detectors.roi_align import crop_boxes, mean_in_boxes, pyramid_level

STRIDES, SIZE = (4, 8, 16, 32), (512, 640)


@pytest.fixture
def maps():
    return [torch.randn(2, 3, SIZE[0] // s, SIZE[1] // s, requires_grad=True) for s in STRIDES]


@pytest.fixture
def boxes():
    corners = torch.rand(2, 40, 2, 2) * torch.tensor(SIZE[::-1])
    boxes = torch.cat([corners.amin(dim=2), corners.amax(dim=2)], dim=-1)
    boxes[:, :3] = torch.tensor([[0, 0, 640, 512], [0, 0, 1, 1], [639, 511, 640, 512]])
    return boxes


def assert_same_values_and_gradients(ours, theirs, maps):
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)
    direction = torch.randn_like(theirs)
    gradients = [torch.autograd.grad(result, maps, direction) for result in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=0)


def test_levels_follow_the_fpn_rule():
    squares = torch.tensor([[0, 0, side, side] for side in (0, 111, 112, 224, 448, 2000)])
    assert pyramid_level(squares.float(), STRIDES).tolist() == [0, 0, 1, 2, 3, 3]


def test_mean_in_boxes_is_torchvisions_aligned_1x1(maps, boxes):
    by_level = [
        roi_align(features, list(boxes), 1, 1 / stride, sampling_ratio=0, aligned=True)
        for features, stride in zip(maps, STRIDES, strict=True)
    ]
    theirs = torch.stack(by_level)[pyramid_level(boxes, STRIDES).flatten(), torch.arange(80)]
    assert_same_values_and_gradients(
        mean_in_boxes(maps, STRIDES, boxes), theirs.view(2, 40, 3), maps
    )


def test_crops_are_torchvisions(maps, boxes):
    per_frame = [boxes[0], boxes[1, :7]]
    named = dict(zip("abcd", maps, strict=True))
    theirs = MultiScaleRoIAlign(list(named), 7, 2)(named, per_frame, [SIZE] * 2)
    assert_same_values_and_gradients(crop_boxes(maps, STRIDES, per_frame, 7), theirs, maps)
