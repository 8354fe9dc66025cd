"""Each rewrite in the R-CNNs and the graph code gives the plain formula's values and gradients."""

from copy import deepcopy

import pytest
import timm
import torch
from helpers import random_detections
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.roi_heads import fastrcnn_loss
from torchvision.models.detection.rpn import RegionProposalNetwork

from surgsafe.backbone import Backbone, sharing_first_stage, standardise
from surgsafe.cvs.lg_cvs import LGCVS
from surgsafe.detectors.box_head import BoxHead
from surgsafe.detectors.proposals import ProposalNetwork
from surgsafe.detectors.pyramid import Pyramid, PyramidNetwork
from surgsafe.detectors.rcnn import RCNN
from surgsafe.errors import UserError
from surgsafe.graphs.encoder import LatentGraphEncoder
from surgsafe.graphs.head import GraphHead
from surgsafe.graphs.loss import GraphLoss
from surgsafe.graphs.scene_graph import scene_graph
from surgsafe.structures import Objects

SIZE, STRIDES = (96, 150), (4, 8, 16, 32)


def assert_same(ours, theirs, our_inputs, their_inputs=None):
    """Lists of results, and their gradients in a random direction."""
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    directions = [torch.randn_like(result) for result in theirs]
    gradients = [
        torch.autograd.grad(results, list(inputs), directions, materialize_grads=True)
        for results, inputs in ((ours, our_inputs), (theirs, their_inputs or our_inputs))
    ]
    for our, their in zip(*gradients, strict=True):
        torch.testing.assert_close(our, their, atol=1e-4 * their.abs().max(), rtol=0)


def trainable(module):
    return [parameter for parameter in module.parameters() if parameter.requires_grad]


def shaken(network):
    """With no bias, scale or statistic at its neutral start."""
    for tensor in network.state_dict().values():
        if tensor.ndim == 1:
            tensor.uniform_(0.2, 0.8)
    return network


def truth_of(counts):
    return Objects(*random_detections(counts, SIZE, slots=4)[:2])


def small_encoder(**settings):
    detector = RCNN("test_resnet", "random", width=8, hidden=8, proposals=30, **settings)
    return LatentGraphEncoder(detector, GraphHead)


@pytest.fixture
def images():
    return torch.randint(256, (2, 3, *SIZE), dtype=torch.uint8)


@pytest.fixture
def pyramid():
    maps = [torch.randn(2, 6, 96 // s, 160 // s, requires_grad=True) for s in STRIDES]
    return Pyramid(maps, STRIDES)


@pytest.fixture
def targets():
    boxes = torch.tensor([[0.0, 0, 30, 34], [40, 20, 140, 90], [118, 60, 150, 96]])
    return [{"boxes": boxes[:n], "labels": torch.arange(1, n + 1)} for n in (3, 0)]


@pytest.mark.parametrize("name", ["test_resnet", "resnet10t", "mobilenetv3_small_050"])
def test_folded_norms_are_timms(images, name):
    ours, theirs = Backbone(name, STRIDES), timm.create_model(name, features_only=True).eval()
    ours = deepcopy(ours).double()  # a copy must read its own norms
    theirs.double().load_state_dict(shaken(ours).body.state_dict())
    inputs = standardise(images).double()
    assert_same(ours(inputs), theirs(inputs)[1:], trainable(ours), trainable(theirs))


@pytest.mark.parametrize("strides", [STRIDES, (16, 32)])
def test_a_copy_takes_over_the_frozen_first_stage(images, strides):
    frozen, inputs, calls = Backbone("test_resnet", strides), standardise(images), []
    copy = deepcopy(shaken(frozen).freeze_first_stage())
    shaken(copy.body.layer2)
    copy.body.layer1.register_forward_hook(lambda *_: calls.append(1))
    with sharing_first_stage():
        first, second = frozen(inputs), copy(inputs)
    assert not calls
    torch.testing.assert_close(first, frozen(inputs), atol=0, rtol=0)
    assert_same(second[-2:], copy(inputs)[-2:], trainable(copy))
    assert calls


def test_pooling_before_the_output_convolutions_is_pooling_torchvisions_fpn():
    network = shaken(PyramidNetwork("test_resnet", STRIDES, width=5))
    images = torch.randint(256, (2, 3, 480, 512), dtype=torch.uint8)
    found = random_detections([16, 9], (480, 512))
    found.boxes[0, :3] = torch.tensor([[0, 0, 512, 480], [0, 0, 3, 2], [500, 400, 512, 480]])
    stages = dict(zip("abcd", network.backbone(standardise(images)), strict=True))
    plain = Pyramid(list(network.fpn(stages).values()), STRIDES)
    unfinished = network(images)
    torch.testing.assert_close(unfinished.finished().maps, plain.maps)
    ours, theirs = (
        [one.of_nodes(found), one.of_edges(found.boxes.flip(0), None, None), one.of_frames()]
        for one in (unfinished, plain)
    )
    assert_same(ours, theirs, trainable(network))


@pytest.mark.parametrize("skipped", [0, 1])
def test_the_proposal_network_is_torchvisions(pyramid, targets, skipped):
    ours = ProposalNetwork(6, STRIDES[skipped:], (4, 8), 0.7, proposals=400, proposal_iou=0.7)
    for parameter in ours.parameters():
        parameter.data.normal_(std=0.1)
    sizes = [(4 * stride, 8 * stride) for stride in (*STRIDES[skipped:], 64)]
    counts = {"training": 400, "testing": 400}
    anchors = AnchorGenerator(sizes, [(0.5, 1, 2)] * len(sizes))
    theirs = RegionProposalNetwork(anchors, ours.head, 0.7, 0.3, 256, 0.5, counts, counts, 0.7)
    maps = dict(enumerate([*pyramid.maps[skipped:], pyramid.maps[-1][..., ::2, ::2]]))

    torch.manual_seed(1)
    proposals, losses = ours(pyramid, SIZE, targets)
    torch.manual_seed(1)
    expected = theirs(ImageList(torch.empty(2, 3, 96, 160), [SIZE] * 2), maps, targets)
    torch.testing.assert_close(proposals, expected[0])
    inputs = [*pyramid.maps, *ours.parameters()]
    assert_same([losses[name] for name in expected[1]], list(expected[1].values()), inputs)


@pytest.mark.parametrize("samples", [8, 100], ids=["some", "all"])
def test_one_pass_of_the_box_head_is_two(pyramid, targets, samples):
    head = BoxHead(6, hidden=16, samples=samples, iou=0.3, rank=1)
    proposals = list(random_detections([30, 30], SIZE, slots=30).boxes)
    torch.manual_seed(1)
    refined, *losses = head.learn(pyramid, proposals, SIZE, head.sample(proposals, targets))
    torch.manual_seed(1)
    boxes, _, labels, deltas = head.select_training_samples(proposals, targets)
    answers = head.box_predictor(head.box_head(pyramid.crop(boxes, 7)))
    expected = list(fastrcnn_loss(*answers, labels, deltas))
    assert_same(losses, expected, [*pyramid.maps, *head.parameters()])
    torch.testing.assert_close(refined, head(pyramid, proposals, SIZE))


def test_a_frame_with_no_proposal_has_no_detection(images):
    detector = small_encoder(masks=True).detector
    detector.rpn.head.bbox_pred.bias.data[0::4] = 1000  # every box leaves the frame
    assert not detector(images).detections.valid.any()


def test_proposals_need_a_level():
    with pytest.raises(UserError, match="to 32 or less"):
        small_encoder(min_proposal_stride=64)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("settings", [{}, {"masks": True, "head_ious": (0.5, 0.6)}])
def test_both_stages_train_in_bfloat16_with_boxes_in_full_precision(images, device, settings):
    encoder, images = small_encoder(**settings).to(device), images.to(device)
    pixels = torch.rand(2, 4, *SIZE) > 0.5
    truth = truth_of([4, 0])._replace(masks=pixels, semantic=pixels[:, 0].byte())
    truth = Objects(*(field.to(device) for field in truth))
    with torch.autocast(device, torch.bfloat16):
        found, graph = encoder(images, truth)
        losses = found.losses | GraphLoss()(graph, scene_graph(truth, 4))
    sum(losses.values()).backward()
    assert all(parameter.grad.isfinite().all() for parameter in trainable(encoder.detector))
    boxes = found.detections.boxes
    assert boxes.dtype == torch.float32 and not torch.equal(boxes, boxes.bfloat16().float())

    model = LGCVS(encoder, bottleneck=8, hidden=8).to(device).eval()
    model.zero_grad()
    detections = model.frozen(images)
    model.frozen.recall = lambda *_: detections  # rounding must not change which objects there are
    with torch.autocast(device, torch.bfloat16):
        logits = model(images).logits
    torch.testing.assert_close(logits.float(), model(images).logits, atol=0.1, rtol=0.05)
    logits.sum().backward()
    assert model.graph_backbone.fpn.layer_blocks[0][0].weight.grad.isfinite().all()


def graph_step(device):
    """Prepares on a device, and returns a step of all the graph code."""
    model = LGCVS(small_encoder(), bottleneck=8, hidden=8).to(device)
    found = random_detections([5, 0], SIZE)
    found = found._replace(**{name: getattr(found, name).to(device) for name in found._fields[:4]})
    features = model.graph_backbone(torch.zeros(2, 3, *SIZE, dtype=torch.uint8, device=device))

    def step():
        seen = model.assess(found, features, SIZE)
        losses = GraphLoss()(seen.graph, scene_graph(Objects(*found[:2]), 4))
        (seen.logits.sum() + sum(losses.values())).backward()
        return seen.logits

    return step


def test_the_graph_code_never_reads_a_value_back():
    assert graph_step("meta")().shape == (2, 3)  # a meta tensor has no values to read


@pytest.mark.gpu
def test_the_graph_code_never_waits_for_the_gpu():
    step = graph_step("cuda")
    torch.cuda.set_sync_debug_mode("error")
    try:
        logits = step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert logits.isfinite().all()
