"""What all kinds of training share, and what a run may assume about them."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import pandas as pd
import torch
from lightning import Callback, LightningModule
from lightning.pytorch.utilities import move_data_to_device
from torch import Tensor, nn

from surgsafe.errors import UserError
from surgsafe.tasks.averaging import WeightAveraging
from surgsafe.tasks.schedule import Schedule


class Task(LightningModule, ABC):
    """Trains `model`, which is all that prediction needs.

    `predict_step` turns a batch into an outcome. A split's outcomes give its scores and its table.
    """

    revision: ClassVar[int]  # raise it when a fix changes results, so that old runs are not served
    chosen_by: str  # the validation score by which the stored epoch is chosen
    more_is_better = True

    def __init__(self, model: nn.Module, schedule: Schedule) -> None:
        super().__init__()
        self.model, self.schedule = model, schedule
        self.validation_scores: dict[str, float] = {}
        self._outcomes: list[Any] = []

    @abstractmethod
    def load_pretrained(self) -> None:
        """Load the weights that training starts from, other than those of needed runs."""

    @abstractmethod
    def losses(self, batch: Any) -> dict[str, Tensor]:
        """The terms, already weighted, whose sum is minimised."""

    @abstractmethod
    def score(self, outcomes: list[Any]) -> dict[str, float]: ...

    @abstractmethod
    def tabulate(self, outcomes: list[Any]) -> pd.DataFrame: ...

    def score_ensemble(self, table: pd.DataFrame, members: list[Any]) -> dict[str, float]:
        """Score the mean of several tasks' tables, for a kind of task whose tables have one."""
        raise NotImplementedError

    def calibrate(self, outcomes: list[Any]) -> None:
        """Fit to the validation split whatever says how far the model can be trusted."""

    @property
    def kept(self) -> nn.Module:
        """What a run stores."""
        return nn.ModuleDict({"model": self.model})

    @property
    def merit(self) -> float:
        """How good the last validation was; more is better."""
        return self.validation_scores[self.chosen_by] * (1 if self.more_is_better else -1)

    def training_step(self, batch: Any) -> Tensor:
        terms = self.losses(batch)
        loss = torch.stack(list(terms.values())).sum()
        if not loss.isfinite():
            broken = ", ".join(name for name, term in terms.items() if not term.isfinite())
            raise UserError(
                f"The loss is no longer finite at step {self.global_step} ({broken}). "
                f"Lower the learning rate, which is {self.schedule.lr}."
            )
        logged = {f"train/{name}": term for name, term in ({"loss": loss} | terms).items()}
        self.log_dict(logged, on_step=False, on_epoch=True, batch_size=1, sync_dist=True)
        return loss

    def on_train_batch_end(self, *_: Any) -> None:
        self.zero_grad()  # Lightning would keep the gradients through the next forward pass

    def validation_step(self, batch: Any) -> None:
        self._outcomes.append(move_data_to_device(self.predict_step(batch), "cpu"))

    def on_validation_epoch_end(self) -> None:
        outcomes, self._outcomes = self._outcomes, []
        if self.trainer.world_size > 1:  # average precision is not a mean of the ranks' scores
            of_ranks: list[Any] = [None] * self.trainer.world_size
            torch.distributed.all_gather_object(of_ranks, outcomes)
            outcomes = [outcome for own in of_ranks for outcome in own]
        self.calibrate(outcomes)
        self.validation_scores = self.score(outcomes)
        logged = {f"val/{name}": score for name, score in self.validation_scores.items()}
        self.log_dict(logged, sync_dist=True)

    def configure_callbacks(self) -> list[Callback]:
        epochs = self.schedule.averaged_epochs
        return [WeightAveraging(epochs)] if epochs else []

    def configure_optimizers(self) -> Any:
        steps = int(self.trainer.estimated_stepping_batches)
        optimizer, scheduler = self.schedule.optimise(self, steps)
        return [optimizer], [{"scheduler": scheduler, "interval": "step"}]
