"""CSV files as spreadsheets save them: with any separator, a title, or empty rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from surgsafe.errors import UserError
from surgsafe.limits import CSV_BYTES, read_limited

SEPARATORS = ",;\t|"
HEADER_WITHIN = 50  # rows
ColumnOf = Callable[[str], str | None]  # from a heading, as `c1_rater_2`, to what it means to us
_VERDICTS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


class Line(NamedTuple):
    place: str  # the file and line, for messages
    cells: dict[str, str]  # by column, without surrounding space

    def fraction(self, column: str) -> float:
        text = self.cells[column].lower()
        if text in _VERDICTS:
            return _VERDICTS[text]
        if match := re.fullmatch(r"\+?((?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?)\s*(%?)", text):
            value = float(match[1].replace(",", ".")) / (100 if match[2] else 1)
            if value <= 1:
                return value
        raise self.fault(column, "Write a number from 0 to 1.")

    def whole_number(self, column: str) -> int:
        # In 1.000 the point may be one of thousands, so three zeros are refused.
        if match := re.fullmatch(r"\+?(\d{1,15})(?:[.,]00?)?", self.cells[column]):
            return int(match[1])
        raise self.fault(column, "Write a whole number from 0, with no separators.")

    def fault(self, column: str, remedy: str) -> UserError:
        text = f"'{self.cells[column][:60]}'" if self.cells[column] else "empty"
        return UserError(f"{self.place}: {column} is {text}. {remedy}")


def read_lines(path: Path, column_of: ColumnOf, problems: list[str]) -> list[Line]:
    """The rows below the header, which is the row with the most known headings."""
    try:
        text = read_limited(path, CSV_BYTES).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    headers = [header for mark in SEPARATORS for header in _headers(text, mark, column_of)]
    if not headers:
        raise UserError(f"{path} has no row of known headings. docs/own-data.md lists them.")
    separator, above, columns = max(headers, key=lambda header: sum(map(bool, header.columns)))
    if twice := [column for column, count in Counter(filter(None, columns)).items() if count > 1]:
        raise UserError(f"{path}, line {above}: two columns give {twice[0]}. Keep one.")

    body = islice(io.StringIO(text, newline=""), above, None)
    rows = csv.reader(body, delimiter=separator, skipinitialspace=True)
    lines, end = [], 0
    try:
        for row in rows:
            place, end = f"{path}, line {above + end + 1}", rows.line_num
            cells = [cell.strip() for cell in row] + [""] * (len(columns) - len(row))
            if any(cell.count("\n") and cell.count(separator) >= len(columns) for cell in row):
                problems.append(f"{place} opens a quotation that takes in later rows. Close it.")
            elif any(cells[len(columns) :]):
                problems.append(
                    f"{place} has more cells than the header. Put quotes around any cell that "
                    f"holds '{separator}'."
                )
            elif any(cells) and _columns(row, column_of) != columns:
                pairs = zip(columns, cells, strict=False)
                lines.append(Line(place, {column: cell for column, cell in pairs if column}))
    except csv.Error as error:
        raise UserError(f"{path}, line {above + end + 1}: {error}. Check its quotes.") from None
    if not lines:
        raise UserError(f"{path} has no usable row below its header. Add the labels.")
    return lines


class _Header(NamedTuple):
    separator: str
    line: int
    columns: list[str | None]


def _headers(text: str, separator: str, column_of: ColumnOf) -> list[_Header]:
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    headers = []
    with suppress(csv.Error):  # under the wrong separator, quotes may not pair up
        for row in islice(rows, HEADER_WITHIN):
            if any(columns := _columns(row, column_of)):
                headers.append(_Header(separator, rows.line_num, columns))
    return headers


def _columns(row: list[str], column_of: ColumnOf) -> list[str | None]:
    return [column_of("_".join(re.findall(r"[^\W_]+", cell.lower()))) for cell in row]
