"""Each switch removes what it names."""

import shutil

import pytest
import torch
from helpers import Command, edge_set, random_detections

from surgsafe.runs.folder import RunFolder

LG_CVS = "experiment=lg_cvs", "reconstruction=false"


def model_of(smoke, *overrides):
    return smoke.plan(*LG_CVS, *overrides).spec.build_task().model.eval()


def logits(model, images, found):
    model.frozen.forward = lambda _: found
    return model(images).logits


@pytest.fixture
def images():
    return torch.randint(256, (1, 3, 64, 112), dtype=torch.uint8)


def influences(model, images):
    """Which of the three components change the logits."""
    found, other = random_detections([6]), random_detections([6])
    changed = {
        "visual": logits(model, 255 - images, found),
        "classes": logits(model, images, found._replace(probabilities=other.probabilities)),
    }
    before = logits(model, images, found)
    # Boxes also say where features are pooled, so hold the features still while they move.
    features = model.graph_backbone(images, found)
    still = type("Still", (), {"of_edges": lambda _, __, a, b: a + b})()
    still.of_nodes = lambda _: features.of_nodes(found)
    model.graph_backbone.forward = lambda *_: still
    moved = logits(model, images, found._replace(boxes=other.boxes))
    unmoved = logits(model, images, found)
    reach = {name for name, after in changed.items() if not torch.equal(after, before)}
    return reach | (set() if torch.equal(moved, unmoved) else {"boxes"})


@pytest.mark.parametrize(
    "off", [[], ["visual"], ["boxes"], ["classes"], ["boxes", "classes"]], ids=str
)
def test_components_of_table_6(smoke, images, off):
    switches = [f"model.{name}=false" for name in off]
    assert influences(model_of(smoke, *switches), images) == {"visual", "boxes", "classes"} - {*off}
    assert RunFolder(smoke.train(*LG_CVS, *switches)).is_finished


def test_without_edge_proposal_the_graph_is_complete(smoke, images):
    found = random_detections([16])
    for switch, edges in (("true", range(32, 65)), ("false", [120])):
        model = model_of(smoke, f"graph.propose_edges={switch}")
        model.frozen.forward = lambda _: found
        assert len(edge_set(model(images).graph.edges)) in edges


@pytest.mark.parametrize(
    ("off", "terms"),
    [
        (["graph.propose_edges=false"], {"edge_relation"}),
        (["graph_loss.relation_weight=0"], {"edge_presence"}),
        (["graph.propose_edges=false", "graph_loss.relation_weight=0"], set()),
    ],
)
def test_edge_steps_of_table_7(smoke, off, terms):
    assert RunFolder(smoke.train(*LG_CVS, *off)).is_finished
    logged = (smoke.train("experiment=detector", *off) / "logs/version_0/metrics.csv").read_text()
    assert {term for term in ("edge_presence", "edge_relation") if term in logged} == terms


def test_without_jitter_training_carries_the_detected_boxes(smoke, images):
    assessment = model_of(smoke, "model.jitter=0").train()(images)
    assert assessment.detections.valid.any()
    assert torch.equal(assessment.graph.nodes.boxes, assessment.detections.boxes)


def test_sizes_of_figure_4(smoke):
    overrides = "model.layers=4", "reconstructor.bottleneck=16", "reconstructor.perceptual=null"
    task = smoke.plan("experiment=lg_cvs", *overrides).spec.build_task()
    assert (len(task.model.graph_decoder.gnn.layers), len(task.model.graph_head.gnn.layers)) == (
        4,
        2,
    )
    assert task.reconstruction.decoder.stem.in_channels == 16 + 16 + 3


def test_a_label_fold_limits_both_stages(smoke):
    plan = smoke.plan(*LG_CVS, "data.fold=12_5/train_0")
    for stage in (plan, plan.needs["detector"]):
        assert {frame.video for frame in stage.data.frames["train"]} == {1}
    assert RunFolder(smoke.train(*LG_CVS, "data.fold=12_5/train_0")).is_finished


@pytest.mark.parametrize(
    ("overrides", "advice"),
    [
        (["detector=deeplabv3plus"], "detector=mask_rcnn"),
        (["model.visual=false", "model.boxes=false", "model.classes=false"], "Turn on"),
        (["data.fold=50/train_0"], "12_5/train_0"),
    ],
)
def test_what_cannot_work_is_refused_before_training(phantom, tmp_path, overrides, advice):
    assert advice in Command(phantom, tmp_path).refusal(*LG_CVS, *overrides)
    assert not list(tmp_path.iterdir())


def test_a_mask_detector_needs_masks(download, tmp_path):
    for folder in download.glob("*_seg"):
        shutil.rmtree(folder)
    message = Command(download, tmp_path / "runs").refusal(*LG_CVS, "detector=mask_rcnn")
    assert "has no masks" in message
    assert "detector=faster_rcnn" in message
