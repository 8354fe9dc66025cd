"""One pass over a recording, which keeps its timeline and a bounded number of its frames."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count, groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy.ndimage import binary_opening
from torch import Tensor

from surgsafe.inference.frames import resized
from surgsafe.inference.predictor import batches
from surgsafe.inference.predictors import CVSPredictor, RSDPredictor
from surgsafe.inference.results import CVSResult, RSDResult, part
from surgsafe.metrics.cvs import columns
from surgsafe.structures import Size, size_of

RSD_COLUMNS = ["rsd_min", "rsd_low", "rsd_high"]
SUSTAINED = 5  # seconds in a row
MOST_MOMENTS = 32
PICTURE_SIDE = 640  # at most, of a frame that is kept for show


class Models(NamedTuple):
    cvs: CVSPredictor | None
    rsd: RSDPredictor | None


class Second(NamedTuple):
    """What the models say of one second; each result is of one frame."""

    number: int
    frame: Tensor  # where the recording has no picture, the last one before
    has_picture: bool
    cvs: CVSResult | None  # None too if the frame is missing or blank
    rsd: RSDResult | None


class Moment(NamedTuple):
    second: int
    picture: Tensor  # small, but of the frame's proportions
    network_input: Tensor
    result: CVSResult

    @property
    def merit(self) -> tuple[int, float]:
        return _merit(self.result)


@dataclass(frozen=True)
class Case:
    source: Path
    models: Models
    timeline: pd.DataFrame  # `second`, then each model's columns
    has_picture: np.ndarray  # for each second
    moments: list[Moment]
    faults: list[str]

    @property
    def achieved(self) -> np.ndarray:
        """[seconds, 4], bool: each criterion, then all three."""
        assert self.models.cvs is not None
        each = self.timeline[columns()].to_numpy() >= self.models.cvs.thresholds.numpy()
        return np.column_stack([each, each.all(axis=1)])

    @property
    def sustained(self) -> np.ndarray:
        """Like `achieved`, but only where it holds for SUSTAINED seconds in a row."""
        return binary_opening(self.achieved, np.ones((SUSTAINED, 1)))

    @property
    def first_sustained(self) -> list[int | None]:
        return [int(own.argmax()) if own.any() else None for own in self.sustained.T]

    @property
    def judged(self) -> np.ndarray:
        """For each second, whether every model had something to go by."""
        return self.timeline.notna().all(axis=1).to_numpy() & self.has_picture


def stretches(flags: np.ndarray) -> list[tuple[int, int]]:
    """The start and the end, exclusive, of each run of true values."""
    changes = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(changes[::2], changes[1::2], strict=True))


def watch(pictures: Iterable[Tensor | None], models: Models) -> Iterator[Second]:
    """The clock runs on through seconds without a picture, which get no CVS result."""
    cvs_stream = models.cvs.stream() if models.cvs else None
    rsd_stream = models.rsd.stream() if models.rsd else None
    numbers = count()
    for has_picture, stretch in groupby(_held(pictures), key=lambda held: held[1]):
        for frames in batches(frame for frame, _ in stretch):
            if cvs_stream and not has_picture:
                cvs_stream.skip(len(frames))
            cvs = cvs_stream.predict(frames) if cvs_stream and has_picture else None
            rsd = rsd_stream.predict(frames) if rsd_stream else None
            for index, frame in enumerate(frames):
                judged = part(cvs, index) if cvs and not cvs.blank[index] else None
                yield Second(next(numbers), frame, has_picture, judged, rsd and part(rsd, index))


def summarise(source: Path, models: Models, seconds: Iterable[Second], faults: list[str]) -> Case:
    rows, has_picture, best = [], [], _BestMoments()
    for second in seconds:
        row: dict[str, float] = {"second": second.number}
        if second.cvs and models.cvs:
            row |= zip(columns(), second.cvs.probabilities[0].tolist(), strict=True)
            best.offer(second, max(member.size for member in models.cvs.members))
        if second.rsd:
            row |= zip(RSD_COLUMNS, torch.cat(second.rsd).tolist(), strict=True)
        rows.append(row)
        has_picture.append(second.has_picture)
    names = ["second", *columns() * bool(models.cvs), *RSD_COLUMNS * bool(models.rsd)]
    timeline = pd.DataFrame(rows, columns=names)
    return Case(
        source, models, timeline, np.array(has_picture), [*best.of_stretch.values()], faults
    )


class _BestMoments:
    """The best frame of each of equal stretches, which double whenever there are too many."""

    def __init__(self) -> None:
        self.width = 2
        self.of_stretch: dict[int, Moment] = {}

    def offer(self, second: Second, input_size: Size) -> None:
        assert second.cvs is not None
        if self._is_better(second.number, second.cvs):
            shrink = min(PICTURE_SIDE / max(size_of(second.frame)), 1)
            height, width = (max(round(side * shrink), 1) for side in size_of(second.frame))
            picture, inputs = (
                resized([second.frame], to)[0] for to in ((height, width), input_size)
            )
            self._keep(Moment(second.number, picture, inputs, second.cvs))
        while len(self.of_stretch) > MOST_MOMENTS:
            kept, self.of_stretch, self.width = self.of_stretch.values(), {}, 2 * self.width
            for moment in kept:
                if self._is_better(moment.second, moment.result):
                    self._keep(moment)

    def _is_better(self, second: int, result: CVSResult) -> bool:
        rival = self.of_stretch.get(second // self.width)
        return rival is None or _merit(result) > rival.merit

    def _keep(self, moment: Moment) -> None:
        self.of_stretch[moment.second // self.width] = moment


def _merit(result: CVSResult) -> tuple[int, float]:
    return int(result.achieved.sum()), float(result.probabilities.mean())


def _held(pictures: Iterable[Tensor | None]) -> Iterator[tuple[Tensor, bool]]:
    last = torch.zeros(3, 90, 160, dtype=torch.uint8)
    for picture in pictures:
        last = last if picture is None else picture
        yield last, picture is not None
