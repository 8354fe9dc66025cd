"""Tables for the terminal."""

import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from surgsafe.runs.plan import Plan
    from surgsafe.tables.document import Document


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = [header[0], *(Column(title, justify="right") for title in header[1:])]
    table = Table(*columns, box=box.SIMPLE_HEAD)  # type: ignore[arg-type]
    for row in rows:
        table.add_row(*map(str, row))
    # In a file, a row should stay on one line however long.
    Console(markup=False, width=None if sys.stdout.isatty() else 1000).print(table)


def print_scores(metrics: dict[str, float]) -> None:
    """Flat `split/name` keys, as a column for each split."""
    splits = list(dict.fromkeys(key.split("/")[0] for key in metrics))
    names = dict.fromkeys(key.split("/")[1] for key in metrics)
    cells = {key: f"{score:.3f}" for key, score in metrics.items()}
    rows = ([name, *(cells.get(f"{split}/{name}", "") for split in splits)] for name in names)
    print_table(["score", *splits], rows)


def print_plans(plans: Iterable[tuple["Plan", bool]]) -> None:
    """Runs, and whether each is still to be trained."""
    due = []
    for plan, is_due in plans:
        print("left" if is_due else "done", plan.folder.path)
        due.append(is_due)
    print(f"{due.count(False)} done, {due.count(True)} left")


def print_document(document: "Document") -> None:
    print(f"\n{document.title}")
    for sheet in document.sheets:
        print_table(list(sheet.columns), sheet.itertuples(index=False))
    print(*document.notes, sep="\n")
