"""Two-stage Deformable DETR with box refinement (Zhu et al. 2021), on transformers."""

import math
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torchvision.ops import box_convert, clip_boxes_to_image

from surgsafe.backbone import Backbone, standardise
from surgsafe.boxes import rescale
from surgsafe.detectors import queries as q
from surgsafe.detectors.base import Detector, DetectorOutput, Weights
from surgsafe.errors import UserError
from surgsafe.extras import from_extra
from surgsafe.settings import Fraction
from surgsafe.structures import CLASSES, Detections, Objects, Size, size_of

with from_extra("transformers"):
    from transformers import DeformableDetrConfig, DeformableDetrForObjectDetection
    from transformers.loss.loss_deformable_detr import (
        DeformableDetrHungarianMatcher,
        DeformableDetrImageLoss,
    )

COCO = "SenseTime/deformable-detr-with-box-refine-two-stage"
LOSS_WEIGHTS = {"loss_ce": 2, "loss_bbox": 5, "loss_giou": 2}
PRIOR = 0.01  # each class's probability before training


class QueryNetwork(nn.Module):
    """The transformer, which holds a class head and a box head for each layer and the encoder."""

    def __init__(self, config: Any, backbone: Backbone) -> None:
        super().__init__()
        self.transformer: Any = DeformableDetrForObjectDetection(config).model
        self.transformer.backbone.model = backbone
        for classes, boxes in self.heads:
            nn.init.constant_(classes.bias, math.log(PRIOR / (1 - PRIOR)))
            for parameter in boxes.layers[-1].parameters():
                nn.init.zeros_(parameter)

    @property
    def heads(self) -> list[Any]:
        decoder = self.transformer.decoder
        return list(zip(decoder.class_embed, decoder.bbox_embed, strict=True))

    def forward(self, images: Tensor, detections: Detections) -> q.Queries:
        # Queries are the encoder's best proposals, in rank order. So that a query stays the same
        # object while this copy learns, it ranks them by the scores that gave the detections.
        ranking = detections.origins["proposal_logits"]
        with self.heads[-1][0].register_forward_hook(lambda *_: ranking):
            return q.Queries(self.transformer(standardise(images)).last_hidden_state)


class DeformableDETR(Detector):
    def __init__(
        self,
        backbone: str = "resnet50.a1_in1k",
        weights: Weights = "coco",
        width: q.Width = 256,
        layers: PositiveInt = 6,
        queries: PositiveInt = 300,
        dropout: Fraction = 0.1,
        max_detections: PositiveInt = 16,
    ) -> None:
        super().__init__("boxes", weights, width, min(max_detections, queries))
        self.queries = queries
        body = Backbone(backbone, strides=(8, 16, 32)).freeze_first_stage()
        settings: dict[str, Any] = {
            "backbone_config": q.timm_backbone_config(backbone, levels=3),
            "num_labels": len(CLASSES) - 1,
            "d_model": width,
            "encoder_layers": layers,
            "decoder_layers": layers,
            "encoder_ffn_dim": 4 * width,
            "decoder_ffn_dim": 4 * width,
            "dropout": dropout,
            "two_stage": True,
            "two_stage_num_proposals": queries,
            "with_box_refine": True,
            "disable_custom_kernels": True,  # they are downloaded when first used
        }
        self.network = QueryNetwork(DeformableDetrConfig(**settings), body)
        matcher = DeformableDetrHungarianMatcher(*LOSS_WEIGHTS.values())
        self.criterion = DeformableDetrImageLoss(
            matcher, len(CLASSES) - 1, focal_alpha=0.25, losses=["labels", "boxes"]
        )

    def forward(self, images: Tensor, truth: Objects | None = None) -> DetectorOutput:
        size = size_of(images)
        places = sum(math.prod(-(-side // stride) for side in size) for stride in (8, 16, 32, 64))
        if places < self.queries:
            raise UserError(f"This data.size allows {places} queries. Lower detector.queries.")
        output = self.network.transformer(standardise(images))
        states = output.intermediate_hidden_states.unbind(dim=1)
        anchors = [output.init_reference_points, *output.intermediate_reference_points.unbind(1)]
        layers = [
            (classes(state), (anchor.logit(1e-5) + boxes(state)).sigmoid())
            for (classes, boxes), state, anchor in zip(
                self.network.heads, states, anchors, strict=False
            )
        ]
        proposals = output.enc_outputs_class, output.enc_outputs_coord_logits.sigmoid()
        detections = self._detect(*layers[-1], proposals[0], size)
        losses = {} if truth is None else self._losses(layers, proposals, truth, size)
        return DetectorOutput(detections, q.Queries(states[-1]), losses)

    def trainable_copy(self) -> nn.Module:
        network = deepcopy(self.network)
        proposing = [network.transformer.enc_output, network.transformer.enc_output_norm]
        for module in (*proposing, *(head for pair in network.heads for head in pair)):
            module.requires_grad_(False)  # these only place the queries, which has no gradient
        return network

    def load_coco(self, copy: Path | None) -> None:
        trained = q.hub_model(DeformableDetrForObjectDetection, COCO, copy).model
        q.load_all_but(self.backbone.body, trained.backbone.model, ["num_batches"], copy or COCO)
        q.load_all_but(self.network.transformer, trained, ["backbone", "class_embed"], copy or COCO)

    @torch.no_grad()
    def _detect(self, logits: Tensor, boxes: Tensor, proposals: Tensor, size: Size) -> Detections:
        objects = logits.sigmoid()
        probabilities = torch.cat([1 - objects.amax(dim=-1, keepdim=True), objects], dim=-1)
        queries, labels, scores = q.likeliest(probabilities, self.max_detections)
        corners = rescale(box_convert(q.pick(boxes, queries), "cxcywh", "xyxy"), (1, 1), size)
        detections = Detections(
            clip_boxes_to_image(corners, size),
            labels,
            scores,
            q.pick(probabilities, queries),
            origins={"queries": queries, "proposal_logits": proposals.detach()},
        )
        return q.without_empty(detections)

    def _losses(
        self,
        layers: list[tuple[Tensor, Tensor]],
        proposals: tuple[Tensor, Tensor],
        truth: Objects,
        size: Size,
    ) -> dict[str, Tensor]:
        if layers[-1][1].isnan().any():  # the matcher would fail before the task can say why
            return {"boxes": layers[-1][1].sum()}
        # transformers leaves the proposals out of its loss, so they would never learn. They are
        # ranked by their first logit, which therefore stands for any object.
        boxes = box_convert(rescale(truth.boxes, size), "xyxy", "cxcywh")
        taught = [(layer, truth.labels - 1) for layer in layers] + [(proposals, 0 * truth.labels)]
        terms = [
            self.criterion(
                {"logits": logits, "pred_boxes": predicted},
                [
                    {"class_labels": labels[frame, valid], "boxes": boxes[frame, valid]}
                    for frame, valid in enumerate(truth.valid)
                ],
            )
            for (logits, predicted), labels in taught
        ]
        return {
            name: weight * torch.stack([term[name] for term in terms]).sum()
            for name, weight in LOSS_WEIGHTS.items()
        }
