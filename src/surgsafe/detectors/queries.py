"""What the transformer detectors share: objects as queries, and weights from Hugging Face."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn

from surgsafe.boxes import sides
from surgsafe.errors import UserError
from surgsafe.structures import Detections
from surgsafe.weights import fetching, load_strictly

Width = Annotated[int, Field(gt=0, multiple_of=32)]  # transformers normalises in 32 groups


class Queries(NamedTuple):
    """A node's features are its query's, and an edge's are the sum of its ends' (equation 3)."""

    states: Tensor  # [B, Q, F]

    def of_nodes(self, detections: Detections) -> Tensor:
        return pick(self.states, detections.origins["queries"])

    def of_edges(self, boxes: Tensor, first: Tensor, second: Tensor) -> Tensor:
        return first + second

    def of_frames(self) -> Tensor:
        return self.states.mean(dim=1)


def pick(per_query: Tensor, queries: Tensor) -> Tensor:
    """From [B, Q, ...] to [B, N, ...]."""
    return per_query[torch.arange(len(queries), device=queries.device)[:, None], queries]


def likeliest(probabilities: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """The queries, labels and scores of the best pairs of query and class, each [B, count]."""
    objects = probabilities[..., 1:]
    scores, best = objects.flatten(1).topk(count)
    return best // objects.shape[-1], 1 + best % objects.shape[-1], scores


def without_empty(detections: Detections) -> Detections:
    """Turn detections of less than a pixel into padding."""
    return detections.only((sides(detections.boxes) >= 1).all(dim=-1))


def timm_backbone_config(name: str, levels: int) -> dict[str, Any]:
    """Tells transformers which channels to expect; our own `Backbone` then takes its place."""
    return {"model_type": "timm_backbone", "backbone": name, "out_indices": [*range(5 - levels, 5)]}


def hub_model(kind: Any, name: str, copy: Path | None) -> Any:
    remedy = f"Download huggingface.co/{name} elsewhere and pass detector.weights=FOLDER."
    with fetching(f"the COCO weights {copy or name}", remedy):
        model, report = kind.from_pretrained(copy or name, output_loading_info=True)
    if report["missing_keys"]:  # transformers would fill them with noise
        raise UserError(f"{copy or name} lacks {min(report['missing_keys'])}. {remedy}")
    return model


def load_all_but(
    module: nn.Module, trained: nn.Module, fresh: Sequence[str], source: object
) -> None:
    """Copy a module's weights, except for the layers whose names contain one of `fresh`."""

    def chosen(owner: nn.Module, is_fresh: bool) -> dict[str, Tensor]:
        state = owner.state_dict()
        return {key: state[key] for key in state if any(p in key for p in fresh) == is_fresh}

    load_strictly(module, chosen(trained, False) | chosen(module, True), source)
