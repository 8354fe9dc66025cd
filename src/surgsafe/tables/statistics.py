"""The numbers of a table: a row for each cell."""

import pandas as pd

from surgsafe.metrics.bootstrap import ESTIMATES, resampled
from surgsafe.metrics.cvs import cvs_scores
from surgsafe.metrics.ensemble import averaged
from surgsafe.tables.collect import Collection, StoredRun
from surgsafe.tables.comparability import comparability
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


def summarise(collection: Collection) -> pd.DataFrame:
    """Test scores: minutes, or else percent. A cell without runs has NaN."""
    cells = collection.table.cells
    values = {cell[:2]: _values(cell, collection.of(cell)) for cell in cells}
    draws = {cell[:2]: _draws(cell, collection.of(cell)) for cell in cells}
    rows = []
    for cell in cells:
        own, runs = values[cell[:2]], collection.of(cell)
        deviation = None if cell.is_ensemble else own.std()
        row = cell._asdict() | {"mean": own.mean(), "deviation": deviation}
        row["low"], row["high"] = _interval(draws[cell[:2]])
        row["seeds"] = " ".join(map(str, own.index))
        row["values"] = " ".join(f"{value:.4f}" for value in own)
        if runs and cell.published:
            row["comparable"] = comparability(runs[0], collection.variant)
        # Subtraction aligns by seed, and means skip the seeds that only one cell has.
        partner = collection.table.partner(cell)
        if partner and pd.notna(difference := (own - values[partner[:2]]).mean()):
            row["compared_with"] = partner.row if partner.row != cell.row else partner.column
            row["difference"] = difference
            row["difference_low"], row["difference_high"] = _interval(
                draws[cell[:2]] - draws[partner[:2]]
            )
        rows.append(row)
    return pd.DataFrame(rows, columns=COLUMNS)


def _scale(cell: Cell) -> int:
    return 1 if cell.metric in ESTIMATES else 100


def _values(cell: Cell, runs: list[StoredRun]) -> pd.Series:
    scores = {run.spec.seed: run.folder.read_metrics().get(f"test/{cell.metric}") for run in runs}
    if cell.is_ensemble and runs:
        scores = dict.fromkeys(scores, cvs_scores(_ensemble(runs))[cell.metric])
    return _scale(cell) * pd.Series(scores, dtype=float)


def _draws(cell: Cell, runs: list[StoredRun]) -> pd.DataFrame:
    """The score in each resample of the videos, with a column for each seed."""
    each = {run.spec.seed: resampled(cell.metric, _predictions(run)) for run in runs}
    if cell.is_ensemble and runs:
        each = dict.fromkeys(each, resampled(cell.metric, _ensemble(runs)))
    return _scale(cell) * pd.DataFrame(
        {seed: d for seed, d in each.items() if d is not None}, dtype=float
    )


def _predictions(run: StoredRun) -> pd.DataFrame:
    return run.folder.read_predictions("test")


def _ensemble(runs: list[StoredRun]) -> pd.DataFrame:
    return averaged([_predictions(run) for run in runs])


def _interval(draws: pd.DataFrame) -> list[float]:
    return draws.mean(axis=1).quantile([0.025, 0.975]).tolist()
