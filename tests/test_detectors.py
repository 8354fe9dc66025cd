"""What all seven detectors must do."""

import sys

import pytest
import torch
from helpers import Command, options

from surgsafe.runs.folder import RunFolder
from surgsafe.structures import IGNORED

DETECTORS = options("detector")
WITH_MASKS = ["mask_rcnn", "mask2former"]
WITH_OBJECTS = [name for name in DETECTORS if name != "deeplabv3plus"]


def stage_1(smoke, detector, *overrides):
    """An untrained task and a batch."""
    plan = smoke.plan("experiment=detector", f"detector={detector}", *overrides)
    return plan.spec.build_task(), next(iter(plan.data.scoring_loader("train")))


def gradients(task, batch):
    torch.manual_seed(0)
    task.zero_grad()
    loss = sum(task.losses(batch).values())
    assert loss.isfinite()
    loss.backward()
    return {name: p.grad for name, p in task.named_parameters() if p.grad is not None}


@pytest.mark.parametrize("detector", DETECTORS)
def test_it_trains_feeds_stage_2_and_gets_the_scores_that_apply(smoke, detector):
    metrics = RunFolder(smoke.train("experiment=detector", f"detector={detector}")).read_metrics()
    expected = set()
    if detector in WITH_OBJECTS:
        expected |= {"box_map", "graph_recall_10"} | ({"mask_map"} if "mask" in detector else set())
    if "mask" in detector or detector == "deeplabv3plus":
        expected.add("dice")
    headline = ("box_map", "graph_recall_10", "mask_map", "dice")
    assert {name for name in headline if f"test/{name}" in metrics} == expected

    method = "lg_cvs" if detector in WITH_OBJECTS else "det_init"
    run = RunFolder(
        smoke.train(f"experiment={method}", f"detector={detector}", "reconstruction=false")
    )
    assert 0 < run.read_metrics()["test/cvs_map"] <= 1


@pytest.mark.parametrize("detector", DETECTORS)
def test_a_batch_of_one_black_frame_trains(smoke, detector):
    task, batch = stage_1(smoke, detector, "batch_size.stage1=1")
    boxes, labels, masks, semantic = batch.objects
    nothing = batch.objects._replace(boxes=boxes[:, :0], labels=labels[:, :0])
    if masks is not None:
        nothing = nothing._replace(masks=masks[:, :0], semantic=0 * semantic)
    found = gradients(task, batch._replace(images=0 * batch.images, objects=nothing))
    assert all(gradient.isfinite().all() for gradient in found.values())


@pytest.mark.parametrize("detector", WITH_MASKS)
@pytest.mark.parametrize("columns", [56, 112], ids=["half", "all"])
def test_ignored_pixels_are_not_trained_on(smoke, detector, columns):
    task, batch = stage_1(smoke, detector)
    truth = batch.objects
    truth.semantic[..., :columns] = IGNORED
    scrambled = truth.masks.clone()
    scrambled[..., :columns] ^= truth.valid[..., None, None]
    before = gradients(task, batch)
    after = gradients(task, batch._replace(objects=truth._replace(masks=scrambled)))
    torch.testing.assert_close(after, before)
    assert all(gradient.isfinite().all() for gradient in after.values())


def test_mask2former_is_not_blamed_for_known_pixels_beside_ignored_ones(smoke):
    task, batch = stage_1(smoke, "mask2former")
    detector, truth = task.model.detector, batch.objects
    truth = truth._replace(labels=truth.labels[:, :1] * 0 + 1, masks=truth.masks[:, :1] | True)
    states, [*_, logits] = detector.network.decode(batch.images)

    def loss(ignored_columns):
        truth.semantic.fill_(1)[..., :ignored_columns] = IGNORED
        torch.manual_seed(0)
        return detector._losses(states[-1:], [torch.full_like(logits, 20)], truth)["loss_mask"]

    assert loss(41) == loss(44)  # cells are four pixels wide


def test_deeplabs_atrous_filters_reach_inside_a_frame(smoke):
    task, _ = stage_1(smoke, "deeplabv3plus")
    rates = {getattr(part, "dilation", (1, 1))[0] for part in task.model.detector.decoder.modules()}
    assert rates == {1, 6, 12, 18}  # Chen et al., at stride 16


def test_deeplab_learns_nothing_from_a_mask_of_ignored_pixels(smoke):
    task, batch = stage_1(smoke, "deeplabv3plus")
    assert any(gradient.any() for gradient in gradients(task, batch).values())
    batch.objects.semantic[:] = IGNORED
    assert not any(gradient.any() for gradient in gradients(task, batch).values())


@pytest.mark.parametrize("detector", ["faster_rcnn", "deformable_detr", "mask2former"])
def test_a_diverging_detector_is_stopped_with_a_message(smoke, detector):
    overrides = f"detector={detector}", "stage1.lr=1e30", "stage1.epochs=6", "stage1.clip=null"
    assert "no longer finite" in smoke.refusal("experiment=detector", *overrides)


@pytest.mark.parametrize("detector", WITH_OBJECTS)
def test_a_frame_gives_the_same_detections_alone(smoke, detector):
    task = RunFolder(smoke.train("experiment=detector", f"detector={detector}")).load_task()
    images = torch.randint(256, (3, 3, 64, 112), dtype=torch.uint8)
    together, alone = (task.model.detector(some).detections for some in (images, images[2:]))
    torch.testing.assert_close(alone.scores[0], together.scores[2], atol=1e-4, rtol=0)


@pytest.mark.parametrize("detector", ["faster_rcnn", "deformable_detr", "mask2former"])
def test_the_trainable_copy_starts_with_the_detectors_features(smoke, detector):
    task, batch = stage_1(smoke, detector)
    found = task.model.detector.eval()(batch.images)
    copied = task.model.detector.trainable_copy()(batch.images, found.detections)
    torch.testing.assert_close(*(f.of_nodes(found.detections) for f in (copied, found.features)))


@pytest.mark.parametrize("detector", ["deformable_detr", "mask2former"])
def test_all_of_a_transformers_copy_learns_and_edges_sum_their_queries(smoke, detector):
    task, batch = stage_1(smoke, detector)
    copy = task.model.detector.trainable_copy()
    queries = copy(batch.images, task.model.detector(batch.images).detections)
    queries.states.square().sum().backward()
    assert [n for n, p in copy.named_parameters() if p.requires_grad and p.grad is None] == []
    assert queries.of_edges(None, torch.tensor(2), torch.tensor(3)) == 5


def test_a_detr_copy_keeps_the_frozen_detectors_queries(smoke):
    task, batch = stage_1(smoke, "deformable_detr")
    detector = task.model.detector.eval()
    found, copy = detector(batch.images), detector.trainable_copy()
    with torch.no_grad():  # left to itself, the copy would now propose the opposite order
        copy.heads[-1][0].weight.neg_()
    torch.testing.assert_close(copy(batch.images, found.detections).states, found.features.states)


@pytest.mark.parametrize("detector", ["deformable_detr", "mask2former", "deeplabv3plus"])
def test_only_the_rcnns_take_any_backbone(smoke, detector):
    overrides = "experiment=detector", f"detector={detector}", "backbone=test_vit"
    assert "needs an R-CNN" in smoke.refusal(*overrides)


def test_detr_proposals_learn(smoke):
    found = gradients(*stage_1(smoke, "deformable_detr"))
    assert found["model.detector.network.transformer.enc_output.weight"].any()


def test_cascade_heads_tighten_and_count_half_as_much_each(smoke):
    task, batch = stage_1(smoke, "cascade_rcnn")
    heads = task.model.detector.cascade.heads
    for head in heads:
        head.learn = lambda *inputs, head=head: (head(*inputs[:3]), 1.0, 1.0)
    losses = task.losses(batch)
    assert [head.proposal_matcher.high_threshold for head in heads] == [0.5, 0.6, 0.7]
    assert [losses[f"boxes_{index}"] for index in range(3)] == [1, 0.5, 0.25]


@pytest.mark.parametrize(
    ("detector", "module", "package", "extra"),
    [
        ("mask2former", "mask2former", "transformers", "transformers"),
        ("deeplabv3plus", "deeplab", "segmentation_models_pytorch", "segmentation"),
    ],
)
def test_a_missing_extra_names_its_install_command(
    phantom, tmp_path, monkeypatch, detector, module, package, extra
):
    monkeypatch.delitem(sys.modules, f"surgsafe.detectors.{module}", raising=False)
    for name in [package, *(name for name in sys.modules if name.startswith(f"{package}."))]:
        monkeypatch.setitem(sys.modules, name, None)
    message = Command(phantom, tmp_path).refusal("experiment=detector", f"detector={detector}")
    assert f'pip install ".[{extra}]"' in message


@pytest.mark.slow
@pytest.mark.parametrize("detector", DETECTORS)
def test_it_overfits_a_few_frames(smoke, detector):
    small = "recipe=laptop", "network.width=64", "data.size=[96,160]", "network.rcnn.samples=32"
    task, batch = stage_1(smoke, detector, *small, "network.rcnn.proposals=32")
    task.load_pretrained()
    steps = 300
    optimizer, scheduler = task.schedule.optimise(task.train(), steps)
    for _ in range(steps):
        optimizer.zero_grad()
        sum(task.losses(batch).values()).backward()
        torch.nn.utils.clip_grad_norm_(task.parameters(), task.schedule.clip)
        optimizer.step()
        scheduler.step()
    with torch.no_grad():
        scores = task.score([task.eval().predict_step(batch)])
    reached = {key: scores[key] for key in ("box_map_50", "mask_map_50", "dice") if key in scores}
    print(detector, reached)
    assert min(reached.values()) > 0.8


@pytest.mark.slow
@pytest.mark.parametrize("detector", DETECTORS)
def test_it_takes_a_full_size_step(smoke, detector):
    overrides = "recipe=paper", "detector.weights=imagenet", "batch_size.stage1=2"
    task, batch = stage_1(smoke, detector, *overrides)
    assert batch.images.shape[2:] == (224, 399)
    task.load_pretrained()
    optimizer, _ = task.schedule.optimise(task.train(), steps=100)
    weight = task.model.detector.backbone.body.layer4[0].conv1.weight
    before = weight.clone()
    gradients(task, batch)
    optimizer.step()
    assert weight.isfinite().all()
    assert not torch.equal(weight, before)
