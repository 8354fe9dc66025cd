"""Putting a table's numbers into words, with what a reader must know about them."""

from typing import Any

import pandas as pd

from surgsafe.errors import UserError, listing
from surgsafe.metrics.bootstrap import RESAMPLES
from surgsafe.structures import CRITERIA
from surgsafe.tables.collect import Collection, StoredRun
from surgsafe.tables.comparability import has_official_size
from surgsafe.tables.document import Document

PUBLISHED_RATES = {"c1": (15.6, 16.3, 24.0), "c2": (11.2, 12.5, 17.1), "c3": (17.9, 16.7, 27.1)}


def results_document(collection: Collection, numbers: pd.DataFrame) -> Document:
    """The table as the paper lays it out, then a line for each cell."""
    cells = numbers.to_dict("records")
    lines = pd.DataFrame(map(_line, cells))
    grid = lines.pivot(index="Row", columns="Column", values="Ours")
    grid = grid.reindex(
        index=lines["Row"].unique(), columns=[c.label for c in collection.table.columns]
    )
    grid = grid.fillna("").rename_axis(index="Ours", columns=None).reset_index()
    sheets = [grid, lines] if len(grid.columns) > 2 else [lines]
    return Document(collection.table.title, sheets, _notes(collection), numbers)


def achievement_document(stored: list[StoredRun]) -> Document:
    """Table 1 of the LG-CVS paper, from the counts that the newest CVS run recorded."""
    run = next((run for run in stored if "c1" in run.provenance.data_counts["test"]), None)
    if run is None:
        raise UserError(
            "Table 1 needs the counts of a CVS run on this data. Train one, such as resnet50."
        )
    splits = run.provenance.data_counts
    rates = [
        (f"{code.upper()} {name}", split, 100 * counts[code] / counts["frames"], published)
        for code, name in CRITERIA.items()
        for (split, counts), published in zip(splits.items(), PUBLISHED_RATES[code], strict=True)
    ]
    numbers = pd.DataFrame(rates, columns=["criterion", "split", "ours", "published"])
    notes = [
        _data_note(run),
        "The published rates are of the paper's own copy of the whole set, "
        + ("and so comparable." if has_official_size(run) else "and so not comparable."),
    ]
    title = "Keyframes that achieve each criterion, in percent (LG-CVS paper, Table 1)"
    return Document(title, [numbers.round(1).astype(str)], notes, numbers)


def _line(cell: dict[Any, Any]) -> dict[str, str]:
    def text(template: str, *keys: str) -> str:
        return (
            "" if any(pd.isna(cell[key]) for key in keys) else template.format(*map(cell.get, keys))
        )

    return {
        "Row": cell["row"],
        "Column": cell["column"],
        "Ours": text("{:.1f}", "mean") + text(" ± {:.1f}", "deviation") or "missing",
        "Seeds": cell["seeds"],
        "95% interval": text("[{:.1f}, {:.1f}]", "low", "high"),
        "Paired difference": text("{:+.1f}", "difference")
        + text(" [{:+.1f}, {:+.1f}]", "difference_low", "difference_high")
        + text(" from {}", "compared_with"),
        "Published": cell["published"],
        "Comparable": text("{}", "comparable"),
    }


def _notes(collection: Collection) -> list[str]:
    settings = {"recipe": "recipe=paper"} | collection.variant
    notes = [
        *dict.fromkeys(map(_data_note, collection.all)),
        f"Settings: {' '.join(settings.values())}. Scores are of the test split, and in percent "
        "unless they are minutes.",
        "Ours is the mean over seeds ± their standard deviation, which one seed does not give.",
        f"Intervals are over {RESAMPLES} resamples of the test videos, of the mean over seeds; "
        "they leave out the variation between seeds. Differences use the same resamples, and "
        "only the seeds that both cells have. A resample in which a criterion lacks an outcome "
        "is skipped. Detectors' scores have no interval.",
        *collection.table.notes,
    ]
    folders = (run.folder for run in collection.all)
    if leaking := [folder.path.name for folder in folders if folder.has_seen_test_videos]:
        notes.append(
            f"These runs learned from test videos, and so score too well: {listing(leaking)}."
        )
    if collection.left_out:
        notes.append(
            f"{collection.left_out} runs of these cells, with other settings, data or code, are "
            "left out. To choose, add overrides such as recipe=laptop or data.root=PATH."
        )
    return notes


def _data_note(run: StoredRun) -> str:
    sizes = "; ".join(
        f"{split} {counts['videos']} videos, {counts['frames']} frames"
        for split, counts in run.provenance.data_counts.items()
    )
    labels = run.spec.data.arguments.get("labels")
    return f"Data{f' with {labels} labels' if labels else ''}: {run.root} ({sizes})."
