"""Tables for the terminal."""

from collections.abc import Iterable, Sequence


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = [header[0], *(Column(title, justify="right") for title in header[1:])]
    table = Table(*columns, box=box.SIMPLE_HEAD)  # type: ignore[arg-type]
    for row in rows:
        table.add_row(*map(str, row))
    Console(markup=False).print(table)


def print_scores(metrics: dict[str, float]) -> None:
    """Flat `split/name` keys, as a column for each split."""
    splits = list(dict.fromkeys(key.split("/")[0] for key in metrics))
    names = dict.fromkeys(key.split("/")[1] for key in metrics)
    cells = {key: f"{score:.3f}" for key, score in metrics.items()}
    rows = ([name, *(cells.get(f"{split}/{name}", "") for split in splits)] for name in names)
    print_table(["score", *splits], rows)
