"""The error of remaining-duration estimates, in minutes: per video first, then averaged."""

import pandas as pd
import torch
from torch import Tensor

from surgsafe.rsd.clock import among_the_longer, until_the_median

BASELINES = {"clock_median": until_the_median, "clock_longer": among_the_longer}


def with_baselines(table: pd.DataFrame, training_minutes: Tensor) -> pd.DataFrame:
    """Add the clock-only estimates for each row's `second`."""
    clock = torch.arange(table["second"].max() + 1, dtype=training_minutes.dtype) / 60
    estimates = {name: guess(training_minutes, clock).numpy() for name, guess in BASELINES.items()}
    return table.assign(**{f"{name}_min": own[table["second"]] for name, own in estimates.items()})


def duration_scores(table: pd.DataFrame, training_minutes: Tensor) -> dict[str, float]:
    """Score a table with `video`, `second`, `rsd_min` and `true_rsd_min`.

    A case is short, middling or long by the thirds of the training durations.
    """
    duration = table.groupby("video")["true_rsd_min"].transform("max")

    def mae(estimates: pd.Series, where: pd.Series | bool = True) -> float:
        errors = (estimates - table["true_rsd_min"]).abs()
        return errors.where(errors.notna() & where).groupby(table["video"]).mean().mean()

    scores = {"mae_min": mae(table["rsd_min"])}
    quarter = 4 * table["second"] // (60 * duration).round()
    scores |= {f"mae_min_quarter_{n + 1}": mae(table["rsd_min"], quarter == n) for n in range(4)}
    short, long = training_minutes.quantile(training_minutes.new_tensor([1 / 3, 2 / 3])).tolist()
    kinds = {
        "short": duration < short,
        "middling": duration.between(short, long),
        "long": duration > long,
    }
    scores |= {f"mae_min_{name}": mae(table["rsd_min"], cases) for name, cases in kinds.items()}

    if "rsd_low" in table:
        covered = table["true_rsd_min"].between(table["rsd_low"], table["rsd_high"])
        width = table["rsd_high"] - table["rsd_low"]
        for name, column in {"interval_coverage": covered, "interval_width_min": width}.items():
            scores[name] = column.groupby(table["video"]).mean().mean()
    table = with_baselines(table, training_minutes)
    scores |= {f"{name}_mae_min": mae(table[f"{name}_min"]) for name in BASELINES}
    return {name: float(score) for name, score in scores.items() if pd.notna(score)}
