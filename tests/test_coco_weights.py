"""The real loading code, on local files with the keys of the published COCO weights."""

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from torchvision.models.detection import maskrcnn_resnet50_fpn
from torchvision.models.segmentation import deeplabv3_resnet50

from surgsafe.backbone import Backbone
from surgsafe.detectors.deeplab import DeepLabV3Plus
from surgsafe.detectors.deformable_detr import DeformableDETR
from surgsafe.detectors.mask2former import Mask2Former
from surgsafe.detectors.rcnn import RCNN
from surgsafe.errors import UserError


def loaded(kind, path, **settings):
    detector = kind(weights=path, **settings).eval()
    detector.load_pretrained()
    return detector


def assert_same(ours, theirs):
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=0, rtol=0)


def test_every_cascade_head_starts_as_mask_rcnns(tmp_path):
    source = maskrcnn_resnet50_fpn(weights=None, weights_backbone=None)
    # The published file predates torchvision's present names for these layers.
    old = {f"mask_head.{i}.0.": f"mask_head.mask_fcn{i + 1}." for i in range(4)}
    old |= {f"_blocks.{i}.0.": f"_blocks.{i}." for i in range(4)} | {"conv.0.0.": "conv."}
    state = {}
    for key, value in source.state_dict().items():
        renamed = next((key.replace(new, was) for new, was in old.items() if new in key), key)
        if "num_batches" not in key:
            state[renamed] = value
    torch.save(state, tmp_path / "coco.pth")
    detector = loaded(RCNN, tmp_path / "coco.pth", masks=True, head_ious=(0.5, 0.6, 0.7))
    for head in detector.cascade.heads:
        assert_same(head.box_head, source.roi_heads.box_head)
    assert_same(detector.mask_head.convolutions, source.roi_heads.mask_head)
    assert_same(detector.pyramid.fpn, source.backbone.fpn)
    assert_same(detector.rpn, source.rpn)


def test_deeplab_starts_as_deeplabv3(tmp_path):
    source = deeplabv3_resnet50(weights=None, weights_backbone=None, aux_loss=True).eval()
    torch.save(source.state_dict(), tmp_path / "coco.pth")
    detector, features = loaded(DeepLabV3Plus, tmp_path / "coco.pth"), torch.randn(1, 2048, 4, 4)
    assert_same(detector.backbone.body, source.backbone)
    torch.testing.assert_close(detector.decoder.aspp[0](features), source.classifier[0](features))


@pytest.fixture
def detr(tmp_path):
    config = transformers.DeformableDetrConfig(
        d_model=32,
        encoder_layers=2,
        decoder_layers=2,
        encoder_ffn_dim=128,
        decoder_ffn_dim=128,
        two_stage=True,
        two_stage_num_proposals=20,
        with_box_refine=True,
        num_labels=6,
        backbone="resnet18",
    )
    source = transformers.DeformableDetrForObjectDetection(config).eval()
    source.save_pretrained(tmp_path)
    return source, {"backbone": "resnet18", "width": 32, "layers": 2, "queries": 20}


@torch.no_grad()
def test_deformable_detr_predicts_what_transformers_does(detr, tmp_path):
    source, settings = detr
    detector = loaded(DeformableDETR, tmp_path, **settings)
    detector.network.transformer.decoder.class_embed = source.class_embed
    images = torch.randint(256, (1, 3, 64, 96), dtype=torch.uint8)
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    theirs, ours = source((images / 255 - mean) / deviation), detector(images).detections
    scores, best = theirs.logits.sigmoid().flatten().topk(16)
    centres, sides = (theirs.pred_boxes[0, best // 6] * torch.tensor([96, 64, 96, 64])).split(2, 1)
    torch.testing.assert_close(ours.scores[0], scores)
    expected = (centres - sides / 2).clamp(min=0)
    torch.testing.assert_close(ours.boxes[0, :, :2], expected, atol=0.01, rtol=0)


def test_a_hub_model_that_lacks_a_layer_is_refused(detr, tmp_path):
    state = load_file(tmp_path / "model.safetensors")
    del state["model.level_embed"]
    save_file(state, tmp_path / "model.safetensors", {"format": "pt"})
    with pytest.raises(UserError, match="level_embed"):
        loaded(DeformableDETR, tmp_path, **detr[1])


def test_mask2former_takes_its_decoders_from_the_swin_model(tmp_path, monkeypatch):
    swin = transformers.SwinConfig(
        embed_dim=12, depths=[1] * 4, num_heads=[1] * 4, out_indices=[1, 2, 3, 4]
    )
    sizes = dict.fromkeys(["feature_size", "mask_feature_size", "hidden_dim"], 32)
    config = transformers.Mask2FormerConfig(
        backbone_config=swin,
        encoder_feedforward_dim=128,
        dim_feedforward=256,
        encoder_layers=2,
        decoder_layers=4,
        **sizes,
    )
    source = transformers.Mask2FormerForUniversalSegmentation(config)
    source.save_pretrained(tmp_path)
    from_imagenet = []
    monkeypatch.setattr(Backbone, "load_pretrained", lambda self: from_imagenet.append(self.name))
    network = loaded(Mask2Former, tmp_path, backbone="test_resnet", width=32, layers=2).network
    assert from_imagenet == ["test_resnet"]
    assert_same(network.transformer, source.model.transformer_module)
    assert_same(network.pixel_decoder.encoder, source.model.pixel_level_module.decoder.encoder)
