"""Mask2Former (Cheng et al. 2022), on transformers."""

from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from pydantic import PositiveInt
from torch import Tensor, nn
from torchvision.ops import masks_to_boxes, roi_align

from surgsafe.backbone import Backbone, standardise
from surgsafe.detectors import queries as q
from surgsafe.detectors.base import Detector, DetectorOutput, Weights
from surgsafe.extras import from_extra
from surgsafe.structures import CLASSES, Detections, Objects, Size, size_of

with from_extra("transformers"):
    from transformers import Mask2FormerConfig, Mask2FormerForUniversalSegmentation

COCO = "facebook/mask2former-swin-tiny-coco-instance"
MASK_SIDE = 56
CERTAINLY_OUTSIDE = -20  # a logit


class _Config(Mask2FormerConfig):
    backbones_supported = ["timm_backbone"]  # noqa: RUF012 (transformers warns of all but Swin)


class QueryNetwork(nn.Module):
    def __init__(self, backbone: Backbone, model: Any) -> None:
        super().__init__()
        self.backbone = backbone
        self.pixel_decoder = model.pixel_level_module.decoder
        self.transformer = model.transformer_module

    def decode(self, images: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """Every layer's query states [B, Q, F] and mask logits [B, Q, H / 4, W / 4]."""
        pixels = self.pixel_decoder(self.backbone(standardise(images)))
        output = self.transformer(pixels.multi_scale_features, pixels.mask_features)
        states = [state.transpose(0, 1) for state in output.intermediate_hidden_states]
        return states, list(output.masks_queries_logits)

    def forward(self, images: Tensor, detections: Detections) -> q.Queries:
        return q.Queries(self.decode(images)[0][-1])


class Mask2Former(Detector):
    """`layers` is the depth of the pixel decoder; the query decoder has half as many again."""

    def __init__(
        self,
        backbone: str = "resnet50.a1_in1k",
        weights: Weights = "coco",
        width: q.Width = 256,
        layers: PositiveInt = 6,
        queries: PositiveInt = 100,
        points: PositiveInt = 12544,
        max_detections: PositiveInt = 16,
    ) -> None:
        super().__init__("masks", weights, width, min(max_detections, queries))
        body = Backbone(backbone, strides=(4, 8, 16, 32)).freeze_first_stage()
        settings: dict[str, Any] = {
            "backbone_config": q.timm_backbone_config(backbone, levels=4),
            "num_labels": len(CLASSES) - 1,
            "num_queries": queries,
            "feature_size": width,
            "mask_feature_size": width,
            "hidden_dim": width,
            "encoder_feedforward_dim": 4 * width,
            "dim_feedforward": 8 * width,
            "encoder_layers": layers,
            "decoder_layers": 1 + max(3, layers * 3 // 2),  # counts the prediction before the first
            "train_num_points": points,
        }
        whole = Mask2FormerForUniversalSegmentation(_Config(**settings))
        self.network = QueryNetwork(body, whole.model)
        self.classifier, self.criterion = whole.class_predictor, whole.criterion

    def forward(self, images: Tensor, truth: Objects | None = None) -> DetectorOutput:
        states, masks = self.network.decode(images)
        detections = self._detect(states[-1], masks[-1], size_of(images))
        losses = {} if truth is None else self._losses(states, masks, truth)
        return DetectorOutput(detections, q.Queries(states[-1]), losses)

    def trainable_copy(self) -> nn.Module:
        network = deepcopy(self.network)
        for name, parameter in network.named_parameters():
            if any(part in name for part in ("mask_", "adapter_1", "pixel_decoder.layer_1")):
                parameter.requires_grad_(False)  # masks only gate attention, with no gradient
        return network

    def load_coco(self, copy: Path | None) -> None:
        """COCO weights exist here for Swin only, so the backbone starts from ImageNet."""
        trained = q.hub_model(Mask2FormerForUniversalSegmentation, COCO, copy).model
        pixel_decoder, from_backbone = trained.pixel_level_module.decoder, ["input_proj", "adapter"]
        q.load_all_but(self.network.pixel_decoder, pixel_decoder, from_backbone, copy or COCO)
        q.load_all_but(self.network.transformer, trained.transformer_module, [], copy or COCO)
        self.backbone.load_pretrained()

    @torch.no_grad()
    def _detect(self, states: Tensor, mask_logits: Tensor, size: Size) -> Detections:
        probabilities = self.classifier(states).softmax(dim=-1).roll(1, dims=-1)  # "none" was last
        queries, labels, scores = q.likeliest(probabilities, self.max_detections)
        masks = F.interpolate(q.pick(mask_logits, queries), size, mode="bilinear").sigmoid()
        inside = masks > 0.5
        areas = inside.sum(dim=(2, 3))
        scores = scores * (masks * inside).sum(dim=(2, 3)) / areas.clamp(min=1)

        boxes = masks_to_boxes(inside.flatten(0, 1))
        boxes[:, 2:] += areas.view(-1, 1) > 0  # from the last pixel to its far edge
        crops = roi_align(
            masks.flatten(0, 1)[:, None], list(boxes[:, None]), MASK_SIDE, 1, 2, aligned=True
        )
        scores, order = scores.sort(dim=1, descending=True)
        queries = q.pick(queries, order)
        detections = Detections(
            q.pick(boxes.view(*labels.shape, 4), order),
            q.pick(labels, order),
            scores,
            q.pick(probabilities, queries),
            masks=q.pick(crops.view(*labels.shape, MASK_SIDE, MASK_SIDE), order),
            origins={"queries": queries},
        )
        return q.without_empty(detections)

    def _losses(
        self, states: list[Tensor], masks: list[Tensor], truth: Objects
    ) -> dict[str, Tensor]:
        assert truth.masks is not None
        # A cell with an ignored pixel is put outside every mask, true or predicted.
        cells = F.adaptive_max_pool2d((~truth.known_pixels[:, None]).float(), size_of(masks[0]))
        ignored = cells > 0
        true_masks = truth.masks & (
            F.interpolate(cells, size_of(truth.masks), mode="bilinear") == 0
        )
        kept = truth.valid & true_masks.flatten(2).any(dim=2)
        targets = (
            [own[valid].float() for own, valid in zip(true_masks, kept, strict=True)],
            [own[valid] - 1 for own, valid in zip(truth.labels, kept, strict=True)],
        )
        terms = [
            self.criterion(
                logits.masked_fill(ignored, CERTAINLY_OUTSIDE), self.classifier(state), *targets
            )
            for state, logits in zip(states, masks, strict=True)
        ]
        return {
            name: weight * torch.stack([term[name] for term in terms]).sum()
            for name, weight in self.criterion.weight_dict.items()
        }
