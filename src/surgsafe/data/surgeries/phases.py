"""Cholec80's phase annotations."""

import re
from functools import lru_cache
from pathlib import Path

import numpy as np

from surgsafe.errors import UserError
from surgsafe.files import version_of
from surgsafe.limits import CSV_BYTES, read_limited

PHASES = (
    "Preparation",
    "CalotTriangleDissection",
    "ClippingCutting",
    "GallbladderDissection",
    "GallbladderPackaging",
    "CleaningCoagulation",
    "GallbladderRetraction",
)
FRAME_RATE = 25  # of the frame numbers in the annotations

_ROW = re.compile(r'[\s"]*(\d+)[\s,;"]+(.*?)[\s,;"]*')
_INDEX = {phase.lower(): index for index, phase in enumerate(PHASES)}


def read_phases(path: Path) -> np.ndarray:
    """The index into PHASES at each second. Two numberings are in use, so only names count."""
    return _read(path, version_of(path))


@lru_cache(maxsize=1000)  # a run and the runs that it needs read the same files
def _read(path: Path, _version: object) -> np.ndarray:
    try:
        lines = read_limited(path, CSV_BYTES).decode("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    frames: list[int] = []
    phases = []
    for number, line in enumerate(lines, start=1):
        if not (row := _ROW.fullmatch(line)):
            is_heading = not frames and _INDEX.keys().isdisjoint(re.findall("[a-z]+", line.lower()))
            if line.strip(' \t,;"') and not is_heading:
                raise UserError(
                    f"{path}, line {number} is '{line[:60]}'. "
                    "Write a whole frame number, then a phase."
                )
            continue
        if (phase := _INDEX.get(row[2].lower().replace(" ", ""))) is None:
            raise UserError(
                f"{path}, line {number}: unknown phase '{row[2]}'. "
                f"End the row with one of {', '.join(PHASES)}."
            )
        if frames and int(row[1]) <= frames[-1]:
            raise UserError(f"{path}, line {number}: frame numbers must rise. Sort the rows.")
        frames.append(int(row[1]))
        phases.append(phase)
    if not frames or frames[0] > 1 or frames[-1] > 24 * 3600 * FRAME_RATE:
        raise UserError(f"{path} should have rows of a frame number and a phase, from frame 0.")
    seconds = np.arange(max(round(frames[-1] / FRAME_RATE), 1))
    rows = np.searchsorted(np.array(frames) - frames[0], seconds * FRAME_RATE, side="right") - 1
    return np.array(phases)[rows]
