import pytest
import torch
from helpers import objects_of
from torchvision.models.detection import fasterrcnn_resnet50_fpn
from torchvision.ops import FrozenBatchNorm2d

from surgsafe.detectors.rcnn import RCNN
from surgsafe.errors import UserError
from surgsafe.structures import CLASSES


@pytest.fixture(scope="module")
def reference():
    """torchvision's detector as it is built for its COCO weights, but with our classes."""
    torch.manual_seed(0)
    model = fasterrcnn_resnet50_fpn(
        weights=None,
        weights_backbone=None,
        num_classes=len(CLASSES),
        min_size=96,
        box_nms_thresh=0.3,
        box_detections_per_img=16,
        rpn_post_nms_top_n_test=50,
        rpn_pre_nms_top_n_test=300,
    )
    for name, module in list(model.named_modules()):
        if isinstance(module, torch.nn.BatchNorm2d):
            frozen = FrozenBatchNorm2d(module.num_features)
            frozen.weight.uniform_(0.3, 0.9)
            model.set_submodule(name, frozen)
    return model.eval()


@pytest.fixture(scope="module")
def weights_file(reference, tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / "coco.pth"
    torch.save(dict(reference.state_dict()), path)
    return path


@torch.no_grad()
def test_it_detects_what_torchvision_does_with_the_same_weights(reference, weights_file):
    detector = RCNN(weights=weights_file, proposals=50).eval()
    detector.load_pretrained()
    detector.cascade.heads[0].box_predictor = reference.roi_heads.box_predictor
    image = torch.randint(256, (3, 96, 150), dtype=torch.uint8)
    ours, theirs = detector(image[None]).detections, reference([image / 255])[0]
    assert ours.labels[0].tolist() == theirs["labels"].tolist()
    torch.testing.assert_close(ours.boxes[0], theirs["boxes"], atol=0.01, rtol=0)
    torch.testing.assert_close(ours.scores[0], theirs["scores"])
    torch.testing.assert_close(ours.probabilities.sum(dim=-1), torch.ones(1, 16))


def test_weights_that_lack_a_layer_are_refused(reference, tmp_path):
    state = dict(reference.state_dict())
    del state["backbone.body.layer3.0.conv1.weight"]
    torch.save(state, tmp_path / "partial.pth")
    with pytest.raises(UserError, match=r"partial.pth do not fit.*layer3.0.conv1"):
        RCNN(weights=tmp_path / "partial.pth").load_pretrained()


@pytest.mark.parametrize("boxes", [[], [[10, 10, 50, 40]]])
def test_the_truth_gives_losses_and_changes_no_detection(boxes):
    detector = RCNN("test_resnet", "random", width=8, hidden=8, proposals=8, samples=8)
    images = torch.randint(256, (1, 3, 64, 96), dtype=torch.uint8)
    taught = detector(images, objects_of(boxes))
    assert all(loss.isfinite() for loss in taught.losses.values())
    assert sum(loss > 0 for loss in taught.losses.values()) == (4 if boxes else 2)
    torch.testing.assert_close(taught.detections.boxes, detector(images).detections.boxes)
