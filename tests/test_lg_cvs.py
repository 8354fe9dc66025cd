"""The faults that LG-CVS invites."""

import itertools
import math
import subprocess
import sys
import weakref

import pytest
import torch
from helpers import Command, detections_of, editing, random_detections, weights_of

from surgsafe.boxes import jitter
from surgsafe.cvs.base import Assessment
from surgsafe.runs.folder import RunFolder
from surgsafe.structures import Detections, size_of
from surgsafe.tasks.cvs import CVSTask
from surgsafe.tasks.detection import DetectionTask
from surgsafe.weights import under


@pytest.fixture
def task(lg_cvs_run):
    task = RunFolder(lg_cvs_run).load_task()
    task.positive_weights = torch.ones(3)
    return task


@pytest.fixture
def batch(smoke):
    return next(iter(smoke.plan("experiment=lg_cvs").data.scoring_loader("train")))


def test_every_trainable_parameter_gets_a_gradient(task, batch):
    with torch.no_grad():  # a fresh residual block ends in a zero, which hides the layers before
        for parameter in task.parameters():
            parameter += 0.01 * torch.randn_like(parameter)
    # Large frames and boxes of every size reach every level of the pyramid.
    images = torch.randint(256, (2, 3, 480, 480), dtype=torch.uint8)
    found = random_detections([16, 5], (480, 480))
    found.boxes[:, 0] = torch.tensor([0, 0, 480, 480])
    task.model.frozen.forward = lambda _: found
    objects = batch.objects._replace(boxes=found.boxes, labels=found.labels)
    frames = batch._replace(
        images=images, votes=batch.votes[:2], annotated=batch.annotated[:2], objects=objects
    )
    sum(task.train().losses(frames).values()).backward()
    trainable = {name: p for name, p in task.named_parameters() if p.requires_grad}
    assert [name for name, p in trainable.items() if p.grad is None or not p.grad.any()] == []
    parts = {name.removeprefix("model.").split(".")[0] for name in trainable}
    assert parts == {
        "graph_backbone",
        "graph_head",
        "graph_decoder",
        "classifier",
        "reconstruction",
    }


def test_changing_an_edge_changes_the_logits(task, batch):
    model, size = task.model, size_of(batch.images)
    graph = model(batch.images).graph
    features, valid = graph.edge_features.clone(), graph.edges.valid.clone()
    features[0, 0] += 1
    valid[0, 0] = False
    before = model.classifier(model.graph_decoder(graph, size))
    for changed in (
        graph._replace(edge_features=features),
        graph._replace(edges=graph.edges._replace(valid=valid)),
    ):
        after = model.classifier(model.graph_decoder(changed, size))
        assert (after[0] - before[0]).abs().max() > 1e-5
        torch.testing.assert_close(after[1:], before[1:])


@pytest.mark.parametrize("counts", [[0, 1, 16, 2], [16, 5, 1, 0], [0, 0, 0, 0]])
def test_a_frame_scores_the_same_alone_and_in_any_batch(task, batch, counts):
    found, images = random_detections(counts), batch.images[:4]
    task.model.frozen.forward = lambda _: found
    together = task.model(images).logits
    assert together.isfinite().all()
    for frame, count in enumerate(counts):
        unpadded = Detections(*(field[frame : frame + 1, :count] for field in found[:4]))
        task.model.frozen.forward = lambda _, own=unpadded: own
        alone = task.model(images[frame : frame + 1]).logits
        torch.testing.assert_close(alone[0], together[frame], atol=1e-4, rtol=0)


@pytest.mark.parametrize("detector", ["faster_rcnn", "mask_rcnn"])
def test_leaving_a_structure_out_is_as_if_it_had_not_been_found(smoke, batch, detector):
    plan = smoke.plan("experiment=lg_cvs", f"detector={detector}", "model.presence=true")
    model, images = plan.spec.build_task().model.eval(), batch.images[:2]
    found = random_detections([16, 3])
    if detector == "mask_rcnn":
        found = found._replace(masks=torch.rand(2, 16, 28, 28))
    model.frozen.forward = lambda _: found
    whole, without = model(images).logits, model.without_structures(images)
    assert without.shape == (2, 7, 3)
    torch.testing.assert_close(without[:, 0], whole)
    for frame, label in itertools.product(range(2), range(1, 7)):
        rest = found.valid[frame] & (found.labels[frame] != label)
        own = Detections(*(field[frame, rest][None] for field in found[:5] if field is not None))
        model.frozen.forward = lambda _, own=own: own
        expected = model(images[frame : frame + 1]).logits[0]
        torch.testing.assert_close(without[frame, label], expected, atol=1e-4, rtol=0)
        was_there = label in found.labels[frame]
        assert torch.allclose(expected, whole[frame], atol=1e-4) != was_there


def test_the_embedding_is_what_the_last_layer_reads(task, batch):
    assessment = task.model(batch.images)
    assert assessment.embedding.shape == (len(batch.images), task.model.embedding_width)
    assert torch.equal(task.model.classifier(assessment.embedding), assessment.logits)


def test_the_detector_too_treats_each_frame_alone(task, batch):
    alone = torch.cat([task.model(image[None]).logits for image in batch.images])
    torch.testing.assert_close(alone, task.model(batch.images).logits, atol=1e-4, rtol=0)


def test_jitter_is_uniform_on_both_sides():
    boxes = torch.tensor([10.0, 10, 90, 30]).expand(20_000, 4)
    noise = (jitter(boxes, 0.125) - boxes) / (0.125 * torch.tensor([80, 20, 80, 20]))
    levels = torch.linspace(0, 1, 11)
    expected = (2 * levels - 1)[:, None].expand(-1, 4)
    torch.testing.assert_close(noise.quantile(levels, dim=0), expected, atol=0.03, rtol=0)
    torch.testing.assert_close(noise.T.corrcoef(), torch.eye(4), atol=0.03, rtol=0)


def test_jitter_moves_the_graphs_boxes_in_training_only(task, batch):
    scored = task.model(batch.images)
    trained = task.model.train()(batch.images)
    assert torch.equal(scored.graph.nodes.boxes, scored.detections.boxes)
    assert torch.equal(trained.detections.boxes, scored.detections.boxes)
    assert not torch.equal(trained.graph.nodes.boxes, trained.detections.boxes)


def test_the_frozen_detector_is_bit_identical_after_stage_2(smoke, lg_cvs_run):
    before = weights_of(smoke.train("experiment=detector"))
    after = weights_of(lg_cvs_run)
    for old, new in (("detector", "frozen.detector"), ("graph_head.relpn",) * 2):
        torch.testing.assert_close(under(new, after), under(old, before), atol=0, rtol=0)

    original, copy = under("detector.pyramid", before), under("graph_backbone", after)
    moved = {name for name in original if not torch.equal(original[name], copy[name])}
    assert any("layer2" in name for name in moved)
    assert not any(part in name for name in moved for part in ("body.conv1", "layer1", "running"))
    torch.testing.assert_close(copy, original, atol=1e-3, rtol=0)  # it started as the detector's


def test_presence_adds_each_classs_highest_probability(smoke, batch):
    model = smoke.plan("experiment=lg_cvs", "model.presence=true").spec.build_task().model.eval()
    model.frozen.forward = lambda _: detections_of([[0, 0, 9, 9]] * 3, [1, 1, 6], [0.9, 0.6, 0.7])
    model.presence.load_state_dict({"weight": torch.eye(6)[[0, 1, 5]], "bias": torch.zeros(3)})
    with_presence, model.presence = model(batch.images[:1]).logits, None
    added = with_presence - model(batch.images[:1]).logits
    assert added[0].tolist() == pytest.approx([0.4, -0.5, 0.2], abs=1e-5)


def test_scoring_never_sees_a_true_box(task, batch):
    assert batch.objects.valid.any()
    blind = batch._replace(objects=None, annotated=None, votes=None)
    assert torch.equal(task.predict_step(blind).logits, task.predict_step(batch).logits)


def test_the_cvs_loss_weighs_positives(task, batch):
    task.reconstruction = None
    task.positive_weights = torch.tensor([3.0, 4, 5])
    task.model.forward = lambda _: Assessment(torch.full((1, 3), math.log(3)), None)
    loss = task.losses(batch._replace(votes=torch.tensor([[2 / 3, 1 / 3, 1]])))["cvs"]
    assert loss.item() == pytest.approx(-((3 + 5) * math.log(3 / 4) + math.log(1 / 4)) / 3)


def test_training_weighs_by_the_training_split(phantom, tmp_path, monkeypatch):
    command, seen, losses = Command(phantom, tmp_path), [], CVSTask.losses
    monkeypatch.setattr(
        CVSTask, "losses", lambda task, b: seen.append(task.positive_weights) or losses(task, b)
    )
    command.train("experiment=resnet50")
    frames = command.plan("experiment=resnet50").data.frames["train"]
    positives = [sum(frame.votes[criterion] > 0.6 for frame in frames) for criterion in range(3)]
    assert seen[0].tolist() == pytest.approx([48 / (2 * count) for count in positives])


def test_stage_1_has_left_memory_when_stage_2_trains(phantom, tmp_path, monkeypatch):
    stage_1, alive = weakref.WeakSet(), []
    monkeypatch.setattr(DetectionTask, "on_train_start", lambda task: stage_1.add(task))
    monkeypatch.setattr(DetectionTask, "on_train_end", lambda _: alive.append(len(stage_1)))
    monkeypatch.setattr(CVSTask, "on_train_start", lambda _: alive.append(len(stage_1)))
    Command(phantom, tmp_path).train("experiment=det_init", "stage1.epochs=1", "stage2.epochs=1")
    assert alive == [1, 0]


@pytest.mark.slow
def test_the_paper_recipe_takes_full_size_steps_in_3_1_gib(download, tmp_path):
    for split in ("val", "test"):  # scoring is slow at this size, and takes little memory
        with editing(download / split / "annotation_ds_coco.json") as content:
            content |= {"images": content["images"][:12:3], "annotations": []}
    short = ["recipe=paper", "experiment=lg_cvs", "detector.weights=imagenet"]
    for stage in ("stage1", "stage2"):
        short += [f"batch_size.{stage}=4", f"{stage}.epochs=1", f"{stage}.max_batches=3"]
    script = (
        "import resource; from surgsafe.commands import main; main(); "
        "print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
    )
    command = [
        sys.executable,
        "-c",
        script,
        "train",
        *Command(download, tmp_path).overrides(*short),
    ]
    *_, run, kibibytes = subprocess.check_output(command, text=True).splitlines()
    print(f"peak: {int(kibibytes) / 2**20:.2f} GiB")
    assert "reconstruction_lpips" in (tmp_path / run / "logs/version_0/metrics.csv").read_text()
    assert int(kibibytes) < 3.1 * 2**20
