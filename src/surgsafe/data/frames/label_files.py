"""Telling label sheets and COCO files from whatever else lies in a user's folder."""

import re
from pathlib import Path

from surgsafe.data.splits import split_among_words
from surgsafe.errors import warn_once

_TABLES = (".csv", ".tsv")
_SHEET_SIGN = re.compile(rb"\bc1(?!\d)|two.structures", re.IGNORECASE)
_COCO_SIGN = re.compile(rb'"(images|annotations)"\s*:')


def find_sheets(root: Path) -> list[Path]:
    """Each CSV file that mentions the first criterion; beside labels.csv, only those of a split."""
    files = (
        path for folder in ("", "labels", "annotations") for path in (root / folder).glob("[!.~]*")
    )
    tables = sorted(path for path in files if path.suffix.lower() in _TABLES)
    named = [path for path in tables if path.stem.lower() == "labels"]
    others = [path for path in tables if path not in named and _begins_with(path, _SHEET_SIGN)]
    skipped = [path for path in others if named and not split_among_words(path.stem)]
    for path in skipped:
        warn_once(f"{path} is not read, since there is a {named[0].name}.")
    return named + [path for path in others if path not in skipped]


def is_coco(file: Path) -> bool:
    return _begins_with(file, _COCO_SIGN)


def has_own_labels(root: Path) -> bool:
    files = (path for depth in range(4) for path in root.glob("[!.]*/" * depth + "[!.]*.json"))
    return bool(find_sheets(root)) or any(map(is_coco, files))


def _begins_with(path: Path, sign: re.Pattern[bytes]) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(sign.search(file.read(2**16)))
