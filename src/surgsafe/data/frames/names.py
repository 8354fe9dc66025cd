"""What the name of a file or a folder says about its video."""

import re
import unicodedata
from collections.abc import Iterable

from surgsafe.data.splits import natural, split_named

UPLOAD_PREFIX = re.compile(r"[0-9a-f]{8}(?:-|__)")  # Label Studio puts one before each file's name
# As the name of a folder or of a file, these say nothing of which video it is.
GENERIC = {"", "frame", "frames", "image", "images", "img", "imgs", "default", "data"}
_TIME = re.compile(  # as players name snapshots: 10h20m33s120 or 10-20-33, but not after a year
    r"(?P<video>.*?)(?:^|(?<!^\d{4})(?<![ _.-]\d{4})[ _.-])"
    r"(?P<h>\d\d)(?:h|(?P<mark>[_.:-]))(?P<m>\d\d)(?:m|(?P=mark))(?P<s>\d\d)s?(?:[_.-]?(?P<ms>\d{3}))?"
)
_PART = re.compile(r"(?: (?:part|pt)|(?<=\d) (?:chapter|clip|segment)) \d+$|(?<=\d) [a-z]$")


def name_key(name: str) -> str:
    """Spreadsheets drop leading zeros, people change case, and a Mac stores accents its own way."""
    return natural(unicodedata.normalize("NFC", name))


def unprefixed(name: str) -> str:
    return name[match.end() :] if (match := UPLOAD_PREFIX.match(name)) else name


def is_telling(name: str) -> bool:
    return name.lower() not in GENERIC and not split_named(name)


def video_and_number(name: str) -> tuple[str, int | None]:
    stem = name.rpartition(".")[0]
    if time := _TIME.fullmatch(stem):
        second = 3600 * int(time["h"]) + 60 * int(time["m"]) + int(time["s"])
        return time["video"], 1000 * second + int(time["ms"]) if time["ms"] else second
    start = stem.rstrip("0123456789")
    video = re.sub(r"[ _.-]frame$", "", start.rstrip(" _.-"), flags=re.IGNORECASE)
    return (video, int(stem[len(start) :])) if 0 < len(stem) - len(start) < 19 else (stem, None)


def pattern_of(name: str) -> str:
    """What `case01` and `Case_20` have in common."""
    return re.sub(r"\d+", "0", _words(name))


def surgery_of(name: str) -> str:
    """What the parts of one recording have in common: `case01_part2`, `case01b`."""
    return _PART.sub("", _words(name))


def likeliest_alias(name: str, others: Iterable[str]) -> str | None:
    """The longest of `others` that holds `name` or lies within it, as `case4` in `task_case_04`."""
    own = _words(name)

    def is_alias(other: str) -> bool:
        shorter, longer = sorted((own, _words(other)), key=len)
        is_distinctive = len(shorter) > 1 and not shorter.isdigit()
        return shorter == longer or (is_distinctive and f" {shorter} " in f" {longer} ")

    return max(filter(is_alias, others), key=len, default=None)


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+|\d+", name_key(name)))
