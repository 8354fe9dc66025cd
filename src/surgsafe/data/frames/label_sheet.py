"""A sheet with a row of CVS labels for each frame."""

import re
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from surgsafe.data.splits import split_named
from surgsafe.data.spreadsheet import Line, read_lines
from surgsafe.errors import UserError
from surgsafe.structures import CRITERIA

HEADINGS = {
    "video": ("video", "vid", "video_id", "video_name"),
    "frame": ("frame", "frame_id", "frame_number"),
    "second": ("second", "seconds", "time_s"),
    "file": ("file", "file_name", "filename", "image", "path"),
    "split": ("split",),
    "subset": ("subset", "set", "partition"),  # which may hold other things than splits
    **{
        code: (code, name.replace(" ", "_"), f"{code} {name}".replace(" ", "_"))
        for code, name in CRITERIA.items()
    },
}
_COLUMNS = {heading: column for column, headings in HEADINGS.items() for heading in headings}


class Row(NamedTuple):
    """A field is None where the sheet has no such column."""

    place: str
    video: str | None
    file: str | None
    frame: int | None
    second: int | None
    split: str | None
    ratings: tuple[dict[str, float], ...]  # for each criterion, by column

    @property
    def votes(self) -> tuple[float, float, float]:
        first, second, third = (fmean(raters.values()) for raters in self.ratings)
        return first, second, third


def read_sheet(path: Path, problems: list[str]) -> list[Row]:
    """The sheet's sound rows. What is wrong is added to `problems`."""
    try:
        lines = read_lines(path, _column_of, problems)
        rated_in = [_label_columns(path, lines[0], code) for code in CRITERIA]
        if len(set(map(len, rated_in))) > 1:
            counts = ", ".join(str(len(columns)) for columns in rated_in)
            raise UserError(f"{path} has {counts} raters for c1, c2, c3. Give each the same.")
        if lines[0].cells.keys().isdisjoint(("frame", "second", "file")):
            raise UserError(f"{path} has no column frame, second or file. Add one.")
    except UserError as error:
        problems.append(str(error))
        return []
    rows = []
    for line in lines:
        try:
            rows.append(_row(line, rated_in))
        except UserError as error:
            problems.append(str(error))
    return rows


def _column_of(heading: str) -> str | None:
    match = re.fullmatch(r"(c[123])_?rater_?(\d+)", heading)
    return f"{match[1]}_rater{match[2]}" if match else _COLUMNS.get(heading)


def _label_columns(path: Path, line: Line, code: str) -> list[str]:
    """The raters' own votes say more than a summary beside them."""
    raters = sorted(column for column in line.cells if column.startswith(f"{code}_rater"))
    if not raters and code not in line.cells:
        raise UserError(
            f"{path} has no column {code} ({CRITERIA[code]}), nor {code}_rater1. Add one."
        )
    return raters or [code]


def _row(line: Line, rated_in: list[list[str]]) -> Row:
    cells = line.cells
    time = "frame" if "frame" in cells else "second"
    for column in ("video", "file", time):
        if cells.get(column) == "":
            raise line.fault(column, "Say which frame the row is about, or delete the row.")
    number = line.whole_number(time) if time in cells else None
    split = split_named(cells.get("split", cells.get("subset", "")))
    if cells.get("split") and not split:
        raise line.fault("split", "Write train, val or test.")
    ratings = tuple({column: line.fraction(column) for column in own} for own in rated_in)
    frame, second = (number, None) if time == "frame" else (None, number)
    return Row(line.place, cells.get("video"), cells.get("file"), frame, second, split, ratings)
