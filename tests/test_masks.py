"""The mask setting: layouts, shapes on nodes, mask mAP and Dice."""

import numpy as np
import pycocotools.mask as coco_mask
import pytest
import torch
import torch.nn.functional as F
from helpers import detections_of, objects_of, random_detections
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torchvision.ops import box_convert

from surgsafe.layout import class_layout, instance_layout
from surgsafe.metrics.detection import box_scores, mask_scores
from surgsafe.metrics.dice import dice_scores
from surgsafe.structures import IGNORED, Frames, Objects

SIZE = (64, 112)


def frames_of(objects):
    count, *size = objects.semantic.shape
    return Frames(torch.empty(count, 0, *size), None, None, None, torch.ones(count), objects)


def test_a_mask_is_stretched_over_its_box():
    mask = torch.rand(1, 1, 7, 7)
    found = detections_of([[20, 10, 80, 50]])._replace(masks=mask)
    expected = torch.zeros(1, 1, 32, 56, dtype=bool)
    expected[..., 5:25, 10:40] = F.interpolate(mask, (20, 30), mode="bilinear") >= 0.5
    assert torch.equal(instance_layout(found, SIZE, (32, 56)), expected)
    assert torch.equal(class_layout(found, SIZE, (32, 56))[:, 1:2], expected.float())


def test_a_semantic_mask_gives_a_one_hot_layout_without_background():
    found = detections_of([])._replace(semantic=torch.tensor([[[0, 0, 3, 3]]], dtype=torch.uint8))
    assert class_layout(found, (1, 4), (1, 2))[0].nonzero().tolist() == [[3, 0, 1]]


@pytest.mark.parametrize("boxes", [True, False])
def test_a_nodes_shape_reaches_the_logits_unless_boxes_are_off(smoke, boxes):
    plan = smoke.plan("experiment=lg_cvs", "detector=mask_rcnn", f"model.boxes={boxes}")
    model, found, logits = plan.spec.build_task().model.eval(), random_detections([4]), []
    for masks in torch.rand(2, 1, 16, 28, 28):
        model.frozen.forward = lambda _, masks=masks: found._replace(masks=masks)
        logits.append(model(torch.zeros(1, 3, *SIZE, dtype=torch.uint8)).logits)
    assert torch.equal(*logits) != boxes


def coco_of(objects, masks, scores=None):
    annotations = []
    for frame, slot in objects.valid.nonzero().tolist():
        encoded = coco_mask.encode(np.asfortranarray(masks[frame, slot].numpy()))
        annotation = {
            "id": len(annotations) + 1,
            "image_id": frame,
            "category_id": objects.labels[frame, slot].item(),
            "bbox": box_convert(objects.boxes[frame, slot], "xyxy", "xywh").tolist(),
            "segmentation": encoded,
            "area": 100,
            "iscrowd": 0,
        }
        annotations.append(annotation | ({} if scores is None else {"score": scores[frame, slot]}))
    coco = COCO()
    coco.dataset = {
        "images": [{"id": n, "height": SIZE[0], "width": SIZE[1]} for n in range(len(masks))],
        "categories": [{"id": label} for label in range(1, 7)],
        "annotations": annotations,
    }
    coco.createIndex()
    return coco


@pytest.mark.parametrize(("scorer", "kind"), [(box_scores, "bbox"), (mask_scores, "segm")])
def test_map_agrees_with_pycocotools(scorer, kind):
    shapes = torch.rand(6, 16, 4, 4) + 0.3
    true = random_detections([5, 0, 9, 3, 16, 2])._replace(masks=shapes)
    true_masks = instance_layout(true, SIZE, SIZE)
    found = true._replace(
        boxes=true.boxes + torch.rand_like(true.boxes) * torch.tensor([-3, -3, 3, 3]),
        labels=torch.where(torch.rand(6, 16) < 0.2, 6, true.labels),
        scores=torch.rand(6, 16),
    )
    found.boxes[~true.valid] = torch.tensor([5.0, 5, 30, 30])
    truth = Objects(true.boxes, true.labels, true_masks, torch.zeros(6, *SIZE))
    predicted = coco_of(found, instance_layout(found, SIZE, SIZE), found.scores.numpy())
    reference = COCOeval(coco_of(truth, true_masks), predicted, kind)
    for step in (reference.evaluate, reference.accumulate, reference.summarize):
        step()
    assert 0.1 < reference.stats[0] < 0.9
    assert list(scorer([(frames_of(truth), found)]).values())[:2] == pytest.approx(
        reference.stats[:2].tolist(), abs=1e-6
    )


def test_ignored_pixels_are_not_scored_even_when_they_fill_a_mask():
    true_boxes = [[0, 0, 8, 4], [12, 0, 16, 4]]
    truth = objects_of(true_boxes, [5, 6])._replace(
        masks=instance_layout(detections_of(true_boxes), (4, 16), (4, 16)),
        semantic=torch.tensor([5] * 4 + [IGNORED] * 12).expand(1, 4, 16),
    )
    # The tool is missed and a gallbladder is made up, but only where nothing is known.
    found = detections_of([[9, 0, 11, 4], [0, 0, 4, 4]], [5, 5], [0.9, 0.8])
    batches = [(frames_of(truth), found._replace(masks=torch.ones(1, 2, 2, 2)))]
    expected = {"mask_map": 1, "mask_map_50": 1, "mask_ap_gallbladder": 1}
    assert mask_scores(batches) == pytest.approx(expected)
    assert dice_scores(batches) == {"dice": 1, "dice_gallbladder": 1}


def test_a_false_mask_on_an_empty_frame_counts():
    def batch(true_boxes, score):
        masks = instance_layout(detections_of(true_boxes), (4, 4), (4, 4))
        truth = objects_of(true_boxes)._replace(masks=masks, semantic=torch.zeros(1, 4, 4))
        found = detections_of([[0, 0, 2, 2]], scores=[score])
        return frames_of(truth), found._replace(masks=torch.ones(1, 1, 2, 2))

    scores = mask_scores([batch([], 0.9), batch([[0, 0, 2, 2]], 0.8)])
    assert scores["mask_map"] == pytest.approx(0.5)


def test_dice_pools_the_pixels_of_all_frames():
    def batch(true, predicted):
        truth = objects_of([])._replace(semantic=torch.tensor([[true]]))
        return frames_of(truth), detections_of([])._replace(semantic=torch.tensor([[predicted]]))

    batches = [batch([0, 6, 6, 6], [0, 6, 6, 6]), batch([0, 0, 6, IGNORED], [6, 0, 0, 6])]
    # tool: 3 shared of 4 true and 4 predicted; background: 2 shared of 3 and 3
    expected = {"dice": (3 / 4 + 2 / 3) / 2, "dice_background": 2 / 3, "dice_tool": 3 / 4}
    assert dice_scores(batches) == pytest.approx(expected)
