"""Estimates from the clock alone. `durations` are those of the training videos, in any one unit."""

import torch
from torch import Tensor


def until_the_median(durations: Tensor, elapsed: Tensor) -> Tensor:
    """max(T_med - t, 0)."""
    return (durations.quantile(0.5) - elapsed).clamp(min=0)


def among_the_longer(durations: Tensor, elapsed: Tensor) -> Tensor:
    """The median of the durations longer than t, less t; zero if there are none."""
    longer = torch.where(durations > elapsed[:, None], durations, torch.nan)
    return (longer.nanquantile(0.5, dim=1) - elapsed).nan_to_num()
