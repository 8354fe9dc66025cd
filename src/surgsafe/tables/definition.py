"""What a table of a paper holds, as `conf/sweep/` declares it."""

from typing import NamedTuple

import yaml
from pydantic import BaseModel, ConfigDict

from surgsafe.errors import UserError
from surgsafe.runs.overrides import CONFIG_DIR, Overrides, by_key


class Cell(NamedTuple):
    row: str
    column: str
    overrides: Overrides
    metric: str
    published: str  # empty if the paper gives no figure
    is_ensemble: bool = False  # of its seeds


class _Heading(BaseModel):
    model_config = ConfigDict(extra="forbid")
    label: str
    set: str = ""  # overrides; a row's outrank its column's
    metric: str | None = None
    ensemble: bool = False  # of a row: score the mean of its seeds' predictions
    published: list[str | None] = []  # of a row, for each column; None leaves that cell out


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid")
    name: str
    title: str
    rows: list[_Heading]
    columns: list[_Heading]
    compare_with: str  # overrides that lead from a cell to its partner; or `previous`, the row
    pictures: list[str] = []
    notes: list[str] = []

    @property
    def cells(self) -> list[Cell]:
        return [
            Cell(
                row.label,
                column.label,
                by_key([*column.set.split(), *row.set.split()]),
                row.metric or column.metric or "cvs_map",
                published,
                row.ensemble,
            )
            for row in self.rows
            for column, published in zip(self.columns, row.published, strict=True)
            if published is not None
        ]

    @property
    def keys(self) -> set[str]:
        """The settings that its cells decide."""
        return {key for cell in self.cells for key in cell.overrides}

    def check_is_free(self, overrides: Overrides) -> None:
        if clashes := self.keys & overrides.keys():
            raise UserError(f"{self.name} sets {min(clashes)} itself. Leave that override out.")

    def partner(self, cell: Cell) -> Cell | None:
        if self.compare_with == "previous":
            column = [other for other in self.cells if other.column == cell.column]
            return column[place - 1] if (place := column.index(cell)) else None
        wanted = cell.overrides | by_key(self.compare_with.split())
        alike = (c for c in self.cells if (c.overrides, c.metric) == (wanted, cell.metric))
        return None if wanted == cell.overrides else next(alike, None)


def table_names() -> list[str]:
    return sorted(path.stem for path in (CONFIG_DIR / "sweep").glob("*.yaml"))


def read_table(name: str) -> Table:
    if name not in table_names():
        raise UserError(
            f"There is no table '{name}'. Choose {', '.join(table_names())}, table1 or figure3."
        )
    declared = yaml.safe_load((CONFIG_DIR / "sweep" / f"{name}.yaml").read_bytes())
    return Table.model_validate(declared["table"])
