"""From a folder of runs to the files of one table or figure."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from surgsafe.errors import UserError
from surgsafe.outputs import Outputs
from surgsafe.reports.comparison import draw_comparison
from surgsafe.runs.config import Composer
from surgsafe.runs.overrides import by_key
from surgsafe.tables.collect import Collection, collect, stored_runs
from surgsafe.tables.definition import read_table
from surgsafe.tables.document import Document
from surgsafe.tables.figures import PICTURES
from surgsafe.tables.statistics import summarise
from surgsafe.tables.wording import achievement_document, results_document


def publish(
    name: str, runs: Path, out: Path, overrides: Sequence[str], compose: Composer
) -> Document | None:
    """Write a table's files and pictures into `out`. Figure 3 is a picture alone."""
    with TemporaryDirectory() as drafts:
        document = _draft(name, runs, Path(drafts), overrides, compose)
        files = sorted(Path(drafts).iterdir())
        out.mkdir(parents=True, exist_ok=True)
        with FileLock(out / ".lock"):  # two sweeps may end at once
            outputs = Outputs(out, [file.name for file in files])
            for file in files:
                with outputs.writing(file.name) as draft:
                    shutil.copyfile(file, draft)
    return document


def _draft(
    name: str, runs: Path, out: Path, overrides: Sequence[str], compose: Composer
) -> Document | None:
    if name == "table1":
        stored = stored_runs(runs)
        if "data.root" in by_key(overrides):
            root = Path(compose(["experiment=detector", *overrides]).data.root)
            stored = [run for run in stored if Path(run.root) == root]
        document = achievement_document(stored)
    else:
        table = read_table("table5" if name == "figure3" else name)  # whose three runs it shows
        collection = collect(table, stored_runs(runs), by_key(overrides), compose)
        if name == "figure3":
            _draw_figure_3(collection, out / "figure3.png")
            return None
        numbers = summarise(collection)
        document = results_document(collection, numbers)
        for picture in table.pictures:
            PICTURES[picture](collection, numbers, out)
    document.write(out / name)
    return document


def _draw_figure_3(collection: Collection, out: Path) -> None:
    runs = {cell.column: collection.of(cell) for cell in collection.table.cells}
    if missing := [method for method, own in runs.items() if not own]:
        raise UserError(f"Figure 3 has no run of {missing[0]}. First: make reproduce-table5")
    folders = {method: own[0].folder for method, own in runs.items()}
    draw_comparison(folders, collection.root or Path(collection.all[0].root), out)
