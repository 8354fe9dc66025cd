"""The five CVS methods, through the real command, and what sets each apart."""

from itertools import product

import pytest
import torch
from helpers import Command, detections_of, options, weights_of

from surgsafe.cvs.base import Assessment
from surgsafe.layout import class_layout
from surgsafe.runs.folder import RunFolder
from surgsafe.weights import under

METHODS = ["lg_cvs", "deep_cvs", "layout_cvs", "det_init", "resnet50"]
SWITCH = ["false", "true"]
NO_LPIPS = "reconstructor.perceptual=null"  # building its VGG would take most of a test's time


def assert_scored(run):
    assert 0 < RunFolder(run).read_metrics()["test/cvs_map"] <= 1
    assert len((run / "predictions/test.csv").read_text().splitlines()) == 1 + 24


@pytest.mark.parametrize(("method", "reconstruction"), list(product(METHODS, SWITCH)))
def test_each_method_runs(smoke, method, reconstruction):
    run = smoke.train(f"experiment={method}", f"reconstruction={reconstruction}", NO_LPIPS)
    assert_scored(run)
    logged = (run / "logs/version_0/metrics.csv").read_text()
    assert ("reconstruction_l1" in logged) == (reconstruction == "true")


@pytest.mark.parametrize("classifier", options("classifier"))
def test_each_classifier_of_table_2_runs(smoke, classifier):
    overrides = "experiment=deep_cvs", "detector=deeplabv3plus", "stage2.epochs=1"
    assert_scored(smoke.train(*overrides, f"classifier={classifier}"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "detector", "reconstruction"), list(product(METHODS, options("detector"), SWITCH))
)
def test_the_whole_grid_runs(smoke, method, detector, reconstruction):
    overrides = f"experiment={method}", f"detector={detector}", f"reconstruction={reconstruction}"
    if (method, detector) == ("lg_cvs", "deeplabv3plus"):
        assert "only labels pixels" in smoke.refusal(*overrides)
    else:
        assert_scored(smoke.train(*overrides))


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        (["experiment=lg_cvs"], True),
        (["experiment=lg_cvs", "detector=mask_rcnn"], False),
        (["experiment=deep_cvs"], False),
    ],
)
def test_reconstruction_is_the_default_for_lg_cvs_on_boxes(smoke, overrides, expected):
    assert (smoke.plan(*overrides).spec.task.arguments["reconstruction"] is not None) == expected


def test_algorithm_1_is_multi_hot():
    found = detections_of([[0, 0, 2, 1], [1, 0, 3, 1], [1, 0, 4, 1], [0, 0, 4, 1]], [6, 6, 2, 0])
    expected = torch.zeros(7, 4)
    expected[6, :3] = expected[2, 1:] = 1
    assert torch.equal(class_layout(found, (1, 4), (1, 4))[0, :, 0], expected)


def test_weak_detections_can_stay_out_of_the_layout(smoke):
    model = smoke.plan("experiment=layout_cvs", "model.min_score=0.3").spec.build_task().model
    found = detections_of([[0, 0, 1, 1], [1, 0, 2, 1]], [6, 2], [0.3, 0.29])
    assert model.canvas(Assessment(None, None, found), (1, 2), (1, 2)).regions.tolist() == [
        [[[1, 0]]]
    ]


def test_algorithm_2_paints_one_wide_feature_on_the_foreground(smoke):
    task = smoke.plan("experiment=deep_cvs", "reconstruction=true", NO_LPIPS).spec.build_task()
    found = detections_of([[0, 0, 2, 1], [1, 0, 3, 1]], [6, 2])
    canvas = task.model.canvas(Assessment(None, None, found), (1, 4), (1, 4))
    assert canvas.regions.tolist() == [[[[1, 1, 1, 0]]]]
    assert task.reconstruction.bottleneck.out_features == 16 * 64


@pytest.mark.parametrize(("method", "channels"), [("deep_cvs", 10), ("layout_cvs", 7)])
def test_only_deep_cvs_sees_the_image_beside_the_layout(smoke, method, channels):
    model = smoke.plan(f"experiment={method}").spec.build_task().model.eval()
    model.frozen.forward = lambda _: detections_of([[8, 8, 40, 40]], [5])
    first, second = (model(torch.full((1, 3, 64, 64), v, dtype=torch.uint8)) for v in (9, 200))
    assert model.backbone.body.conv1.in_channels == channels
    assert torch.equal(first.logits, second.logits) == (method == "layout_cvs")


def test_det_init_starts_from_the_detector_and_trains_every_layer(smoke):
    detector = weights_of(smoke.train("experiment=detector"))
    before = under("detector.pyramid.backbone", detector)
    after = under("backbone", weights_of(smoke.train("experiment=det_init")))
    torch.testing.assert_close(after, before, atol=1e-3, rtol=0)
    assert not torch.equal(after["body.conv1.0.weight"], before["body.conv1.0.weight"])


def test_the_plain_classifier_needs_no_detector_and_no_boxes(download, tmp_path):
    for path in download.glob("*/annotation_coco.json"):
        path.unlink()
    run = Command(download, tmp_path / "runs").train("experiment=resnet50")
    assert [path.name for path in (tmp_path / "runs").glob("*-seed0-*")] == [run.name]


def test_only_the_detector_is_limited_to_the_frames_with_masks(smoke):
    plan = smoke.plan("experiment=lg_cvs", "detector=mask_rcnn")
    assert len(plan.needs["detector"].data.frames["train"]) == 4
    assert len(plan.data.frames["train"]) == 48
