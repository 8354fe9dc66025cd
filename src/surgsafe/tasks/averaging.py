"""An exponential moving average of the weights that learn."""

from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from torch import Tensor


class WeightAveraging(Callback):
    """The average stands in for the weights during validation, and so is what a run stores.

    Lightning's own callback swaps them back before the best epoch is stored, and copies frozen
    weights too.
    """

    def __init__(self, epochs: float) -> None:
        self.epochs = epochs
        self.averages: list[Tensor] = []

    def on_train_start(self, trainer: Trainer, task: LightningModule) -> None:
        self.averages = [one.to(task.device).clone() for one in self.averages or _learning(task)]

    def on_train_batch_end(self, trainer: Trainer, task: LightningModule, *_: Any) -> None:
        # A plain mean at first, so that the starting weights do not linger.
        steps = min(trainer.global_step, max(self.epochs * trainer.num_training_batches, 1))
        torch._foreach_lerp_(self.averages, _learning(task), 1 / steps)

    def on_validation_start(self, trainer: Trainer, task: LightningModule) -> None:
        self._swap(task)

    def on_validation_end(self, trainer: Trainer, task: LightningModule) -> None:
        self._swap(task)

    def state_dict(self) -> dict[str, Any]:
        return {"averages": self.averages}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.averages = state["averages"]

    def _swap(self, task: LightningModule) -> None:
        for weight, average in zip(_learning(task), self.averages, strict=True):
            held = weight.clone()
            weight.copy_(average)
            average.copy_(held)


def _learning(task: LightningModule) -> list[Tensor]:
    return [weight.detach() for weight in task.parameters() if weight.requires_grad]
