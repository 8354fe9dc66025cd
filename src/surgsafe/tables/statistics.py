"""The numbers of a table: a row for each cell."""

import numpy as np
import pandas as pd

from surgsafe.metrics.bootstrap import ESTIMATES, resampled
from surgsafe.tables.collect import Collection, StoredRun
from surgsafe.tables.definition import Cell

COLUMNS = [
    "row",
    "column",
    "metric",
    "mean",
    "deviation",
    "low",
    "high",
    "seeds",
    "values",
    "compared_with",
    "difference",
    "difference_low",
    "difference_high",
    "published",
    "comparable",
]
OFFICIAL_SIZES = [
    ("frames", [6960, 2331, 1799]),
    ("frames", [1212, 409, 312]),
    ("videos", [50, 10, 20]),
]


def summarise(collection: Collection) -> pd.DataFrame:
    """Test scores: minutes, or else percent. A cell without runs has NaN."""
    cells = collection.table.cells
    draws = {cell[:2]: _draws(cell, collection.of(cell)) for cell in cells}
    rows = []
    for cell in cells:
        runs = collection.of(cell)
        values = _values(cell, runs)
        row = cell._asdict() | {"mean": values.mean(), "deviation": values.std()}
        row |= dict(zip(("low", "high"), _interval(draws[cell[:2]]), strict=True))
        row["seeds"] = " ".join(str(run.spec.seed) for run in runs)
        row["values"] = " ".join(f"{value:.4f}" for value in values)
        if runs and cell.published:
            row["comparable"] = _comparability(collection, runs[0])
        if (partner := collection.table.partner(cell)) and runs and collection.of(partner):
            low, high = _interval(draws[cell[:2]] - draws[partner[:2]])
            row["compared_with"] = partner.row if partner.row != cell.row else partner.column
            row["difference"] = values.mean() - _values(partner, collection.of(partner)).mean()
            row |= {"difference_low": low, "difference_high": high}
        rows.append(row)
    return pd.DataFrame(rows, columns=COLUMNS)


def _scale(cell: Cell) -> int:
    return 1 if cell.metric in ESTIMATES else 100


def _values(cell: Cell, runs: list[StoredRun]) -> pd.Series:
    scores = [run.folder.read_metrics().get(f"test/{cell.metric}") for run in runs]
    return _scale(cell) * pd.Series(scores, dtype=float)


def _draws(cell: Cell, runs: list[StoredRun]) -> np.ndarray:
    """The mean over seeds in each resample of the videos."""
    each = [resampled(cell.metric, run.folder.read_predictions("test")) for run in runs]
    known = [draws for draws in each if draws is not None]
    return _scale(cell) * np.mean(known, axis=0) if known else np.array([np.nan])


def _interval(draws: np.ndarray) -> list[float]:
    return pd.Series(draws).quantile([0.025, 0.975]).tolist()


def _comparability(collection: Collection, run: StoredRun) -> str:
    counts = run.provenance.data_counts.values()
    if any(
        spec.data.arguments.get("labels") == "masks"
        for spec in (run.spec, *run.spec.needs.values())
    ):
        return "no: the paper used private masks"
    if set(collection.variant.values()) - {"recipe=paper"}:
        return "no: other settings"
    if not any([split.get(unit) for split in counts] == sizes for unit, sizes in OFFICIAL_SIZES):
        return "no: other data"
    return "yes, if the data is the official set"
