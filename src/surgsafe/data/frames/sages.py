"""The SAGES CVS Challenge 2024: clips of 90 s, with three raters' votes and confidences."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from surgsafe.data.frames.frame_source import VideoFile
from surgsafe.data.frames.label_sheet import read_sheet
from surgsafe.data.frames.named_set import LabelledVideo, NamedSet
from surgsafe.data.records import Frame, Labels
from surgsafe.data.splits import CrossValidation, split_named
from surgsafe.data.spreadsheet import read_lines
from surgsafe.errors import UserError
from surgsafe.metrics.sages import sages_scores
from surgsafe.structures import CRITERIA

FRAME_RATE = 30  # of `frame_id`
RATERS = (1, 2, 3)


def label_folders(path: Path) -> list[Path]:
    """One for each clip. Users give the data set's folder, or one split's."""
    files = [*path.glob("labels/*/frame.csv"), *path.glob("[!._]*/labels/*/frame.csv")]
    return sorted(file.parent for file in files)


class Sages(NamedSet):
    def __init__(self, path: Path, folding: CrossValidation | None = None) -> None:
        super().__init__(path, folding)
        self._confidences: dict[str, list[float]] = {}
        for folder in label_folders(path.absolute()):
            try:
                self._read_clip(folder)
            except UserError as error:
                self._problems.append(str(error))

    def frames(self, split: str, labels: Labels, history: int = 0) -> list[Frame]:
        frames = super().frames(split, labels, history)
        if labels == "cvs":
            self.fingerprints[split, labels] += repr([own.tolist() for own in self._rated(frames)])
        return frames

    def own_scores(self, frames: list[Frame], predictions: pd.DataFrame) -> dict[str, float]:
        return sages_scores(predictions[list(CRITERIA)].to_numpy(), *self._rated(frames))

    def _rated(self, frames: list[Frame]) -> tuple[np.ndarray, np.ndarray]:
        """Each frame's single votes, and its raters' confidences."""
        rows = [self._video(frame).rows[frame.number] for frame in frames]
        votes = [[list(raters.values()) for raters in row.ratings] for row in rows]
        confidences = [self._confidences[self.name_of(frame.video)] for frame in frames]
        return np.array(votes), np.array(confidences)

    def _read_clip(self, folder: Path) -> None:
        name, top, sheet = folder.name, folder.parents[1], folder / "frame.csv"
        if not (clip := top / "videos" / f"{name}.mp4").is_file():
            raise UserError(f"{clip} is missing. Restore it, or take {folder} out.")
        if name in self.videos:
            raise UserError(f"{clip} is in another split too. Keep it in one.")
        rows = read_sheet(sheet, self._problems)
        wanted = [[f"{code}_rater{rater}" for rater in RATERS] for code in CRITERIA]
        if rows and (rows[0].frame is None or list(map(list, rows[0].ratings)) != wanted):
            raise UserError(f"{sheet} needs the columns frame_id and c1_rater1 to c3_rater3.")
        self._confidences[name] = _read_confidences(folder / "video.csv", self._problems)
        self.videos[name] = LabelledVideo(VideoFile(clip, FRAME_RATE))
        self._declare(name, split_named(top.name), str(clip))
        for row in rows:
            assert row.frame is not None
            self._add_row(name, row.frame, row)


def _read_confidences(path: Path, problems: list[str]) -> list[float]:
    def column_of(heading: str) -> str | None:
        match = re.fullmatch(r"confidence_?rater_?(\d)", heading)
        return match and f"confidence_rater{match[1]}"

    line, *others = read_lines(path, column_of, problems)
    columns = [f"confidence_rater{rater}" for rater in RATERS]
    if not set(columns) <= set(line.cells) or any(one.cells != line.cells for one in others):
        raise UserError(f"{path} needs one row, with the columns {', '.join(columns)}.")
    return [line.fraction(column) for column in columns]
