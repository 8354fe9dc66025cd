"""Any timm network, vision transformers included, on images of any size."""

import inspect
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

import timm
import torch
import torch.nn.functional as F
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from timm.models import group_parameters
from torch import Tensor, nn

from surgsafe.backbone import ImageNetwork, check_name, imagenet_weights, keep_statistics
from surgsafe.errors import UserError
from surgsafe.settings import Fraction
from surgsafe.structures import Size, size_of
from surgsafe.weights import fetching, load_strictly, read_weights, under

Source = Literal["pretrained", "random"] | Path
HEADS = ("head", "fc.", "classifier.")  # how checkpoints name what they were trained to answer


class Encoder(ImageNetwork):
    """Each frame is treated alone: BatchNorm keeps its pretrained statistics.

    Args:
        weights: Where training starts: timm's weights for `name`, or a file of the user's own.
        strides: Of the maps that it gives, which are resampled from the network's own.
        frozen: The share of its layers, from the input on, that do not learn.
        recompute: Save memory by recomputing each block in the backward pass.
    """

    gain: Tensor
    offset: Tensor

    def __init__(
        self,
        name: str,
        weights: Source = "pretrained",
        strides: Sequence[int] = (16,),
        frozen: Fraction = 0,
        recompute: bool = False,
    ) -> None:
        super().__init__()
        check_name(name)
        self.name, self.weights, self.strides = name, weights, tuple(strides)
        body: Any
        try:
            body = timm.create_model(name, num_classes=0, dynamic_img_size=True)
        except TypeError:  # only transformers know that option
            body = timm.create_model(name, num_classes=0)
        self.body = body
        self.pooled_width: int = body.head_hidden_size
        stages = getattr(body, "feature_info", [])
        self._stages = [_nearest_stage(stages, stride) for stride in strides] if stages else []
        self.channels = [stages[stage]["num_chs"] for stage in self._stages]
        if recompute:
            body.set_grad_checkpointing()
        heights = self.heights()
        learning = round((1 - frozen) * (max(heights.values()) + 1))
        for parameter, height in heights.items():
            parameter.requires_grad_(height < learning)
        mean, std = (
            torch.tensor(body.pretrained_cfg[key])[:, None, None] for key in ("mean", "std")
        )
        usual_mean, usual_std = torch.tensor([IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD])[
            ..., None, None
        ]
        self.register_buffer("gain", usual_std / std, persistent=False)
        self.register_buffer("offset", (usual_mean - mean) / std, persistent=False)
        self.train()

    def heights(self) -> dict[nn.Parameter, int]:
        """How many layers lie between each parameter and the output."""
        layers = group_parameters(self.body, self.body.group_matcher(), reverse=True)
        top = max(layers.values())
        return {parameter: top - layers[name] for name, parameter in self.body.named_parameters()}

    def load_pretrained(self) -> None:
        if self.weights == "pretrained":
            load_strictly(self.body, imagenet_weights(self.name, num_classes=0), self.name)
        elif isinstance(self.weights, Path):
            load_strictly(self.body, self._converted(self.weights), self.weights)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        keep_statistics(self)
        return self

    def pooled(self, standardised: Tensor) -> Tensor:
        """The network's own summary of each image, [B, pooled_width]."""
        return self.body(self._fitted(standardised))

    @property
    def peaks_width(self) -> int:
        return self.body.feature_info[self._middle_stage]["num_chs"]

    def pooled_and_peaks(self, standardised: Tensor) -> tuple[Tensor, Tensor]:
        """Also each channel's highest value three quarters of the way up, [B, peaks_width]."""
        last, [middle] = self.body.forward_intermediates(
            self._fitted(standardised), indices=[self._middle_stage]
        )
        places = middle.flatten(2).mT
        peaks = F.layer_norm(places, places.shape[-1:]).amax(dim=1)
        return self.body.forward_head(last, pre_logits=True), peaks

    def forward(self, standardised: Tensor) -> list[Tensor]:
        self._check_has_maps()
        stages, (height, width) = sorted(set(self._stages)), size_of(standardised)
        maps = self.body.forward_intermediates(
            self._fitted(standardised), indices=stages, norm=True, intermediates_only=True
        )
        return [
            _resampled(maps[stages.index(stage)], (height // stride, width // stride))
            for stage, stride in zip(self._stages, self.strides, strict=True)
        ]

    @property
    def _middle_stage(self) -> int:
        self._check_has_maps()
        return round(0.75 * len(self.body.feature_info)) - 1

    def _check_has_maps(self) -> None:
        if not self._stages or not hasattr(self.body, "forward_intermediates"):
            raise UserError(
                f"timm gives no feature maps of {self.name}. It can serve only RSD, and "
                "experiment=encoder with model.peaks=false."
            )

    def _fitted(self, standardised: Tensor) -> Tensor:
        """In the network's own normalisation, and stretched to the nearest size that it takes."""
        images, size = standardised * self.gain + self.offset, size_of(standardised)
        fit: Size = size
        if getattr(self.body, "dynamic_img_size", False):
            sides = zip(size, self.body.patch_embed.patch_size, strict=True)
            fit = tuple(max(round(side / patch), 1) * patch for side, patch in sides)
        elif self.body.pretrained_cfg.get("fixed_input_size"):
            fit = tuple(self.body.pretrained_cfg["input_size"][1:])
        return _resampled(images, fit)

    def _converted(self, path: Path) -> dict[str, Tensor]:
        """A checkpoint's backbone, in timm's names and at this network's size."""
        state, first = read_weights(path), next(iter(self.body.state_dict()))
        prefixes = [key.removesuffix(f".{first}") for key in state if key.endswith(f".{first}")]
        if first not in state and prefixes:
            # A network's first key can recur within it, under a longer prefix.
            outer = [
                one for one in prefixes if not one.startswith(tuple(f"{p}." for p in prefixes))
            ]
            if len(outer) > 1:
                raise UserError(
                    f"{path} holds several backbones ({', '.join(outer[:3])}). Save one of them "
                    "in a file of its own."
                )
            state = under(outer[0], state)
        # timm's own loader would leave whatever the file lacks as noise.
        if convert := getattr(inspect.getmodule(self.body), "checkpoint_filter_fn", None):
            with fetching(f"a {self.name} from {path}", "Name its architecture with backbone=."):
                state = convert(state, self.body)
        ours = self.body.state_dict()
        return {key: state[key] for key in state if key in ours or not key.startswith(HEADS)}


def _nearest_stage(stages: Sequence[Mapping[str, Any]], stride: int) -> int:
    """Of equals the deepest, so a plain transformer gives its last map at every stride."""
    distances = [abs(math.log(stage["reduction"] / stride)) for stage in stages]
    return min(reversed(range(len(stages))), key=distances.__getitem__)


def _resampled(maps: Tensor, size: Size) -> Tensor:
    return maps if size_of(maps) == size else F.interpolate(maps, size, mode="bilinear")
