"""How a task is optimised."""

import math
from collections import ChainMap, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import nn
from torch.optim.lr_scheduler import LambdaLR

from surgsafe.encoder import Encoder
from surgsafe.settings import Fraction

Part = Literal["backbone", "graph", "semantics", "presence", "reconstruction", "conv5", "fc1"]
OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "sgd": partial(torch.optim.SGD, momentum=0.9),
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
}


@dataclass(frozen=True)
class Schedule:
    """An optimiser and the course of its learning rate.

    Args:
        lr_factors: Multiplies the rate of each parameter whose name contains the key.
        drop_epochs: The rate falls tenfold after each of these numbers of epochs.
        cosine: The rate also falls along a half cosine to zero.
        clip: The largest norm of the whole gradient.
        max_batches: Ends each epoch early.
        validate_every: Epochs between validations, lowered until it divides `epochs`.
        mixed_precision: Train in 16 bits where the device is faster at them.
        layer_decay: Each layer of an `Encoder` learns at this share of the next one's rate.
        averaged_epochs: Validate and store a moving average of the weights, over about so many.
    """

    optimizer: Literal["sgd", "adam", "adamw"]
    lr: PositiveFloat
    epochs: PositiveInt
    weight_decay: NonNegativeFloat = 0
    lr_factors: dict[Part, PositiveFloat] = field(default_factory=dict)
    warmup_steps: NonNegativeInt = 0
    drop_epochs: tuple[PositiveInt, ...] = ()
    cosine: bool = False
    clip: PositiveFloat | None = None
    max_batches: PositiveInt | None = None
    validate_every: PositiveInt = 1
    mixed_precision: bool = False
    layer_decay: Fraction = 1
    averaged_epochs: NonNegativeFloat = 0

    def optimise(self, module: nn.Module, steps: int) -> tuple[torch.optim.Optimizer, LambdaLR]:
        encoders = (part for part in module.modules() if isinstance(part, Encoder))
        heights = ChainMap(*(encoder.heights() for encoder in encoders))
        by_factor = defaultdict(list)
        for name, parameter in module.named_parameters():
            if parameter.requires_grad:
                factor = math.prod(f for part, f in self.lr_factors.items() if part in name)
                by_factor[factor * self.layer_decay ** heights.get(parameter, 0)].append(parameter)
        groups = [{"params": group, "lr": self.lr * factor} for factor, group in by_factor.items()]
        optimizer = OPTIMIZERS[self.optimizer](groups, weight_decay=self.weight_decay, fused=True)
        return optimizer, LambdaLR(optimizer, lambda step: self.rate_factor(step, steps))

    def rate_factor(self, step: int, steps: int) -> float:
        epoch = step * self.epochs // steps
        warmup = min(1, (step + 1) / max(self.warmup_steps, 1))
        drops = 0.1 ** sum(epoch >= drop for drop in self.drop_epochs)
        return warmup * drops * ((1 + math.cos(math.pi * step / steps)) / 2 if self.cosine else 1)
