"""An interval around an estimate of the time left."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

COVERAGE = 0.8


class Interval(nn.Module):
    """Quantiles of the validation errors, taken relative to the estimate plus a `floor`.

    So the interval narrows as the end nears, but not to nothing.
    """

    floor: Tensor
    errors: Tensor  # the lower quantile and the upper

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("floor", torch.ones([]))
        self.register_buffer("errors", torch.zeros(2))

    def forward(self, minutes: Tensor) -> tuple[Tensor, Tensor]:
        low, high = (minutes + error * (minutes + self.floor) for error in self.errors.unbind())
        return low.clamp(min=0), high

    def fit(self, table: pd.DataFrame) -> None:
        """From `video`, `rsd_min` and `true_rsd_min`. Each video counts alike, as in MAE."""
        truth = table.groupby("video")["true_rsd_min"]
        floor = truth.max().median() / 10
        errors = (table["true_rsd_min"] - table["rsd_min"]) / (table["rsd_min"] + floor)
        low, high = np.quantile(
            errors,
            [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2],
            weights=1 / truth.transform("size"),
            method="inverted_cdf",
        )
        self.floor.fill_(floor)
        self.errors.copy_(torch.tensor([min(low, 0), max(high, 0)]))  # it holds the estimate
