"""What every layout of labelled frames offers."""

from abc import ABC, abstractmethod
from pathlib import Path

import pandas as pd

from surgsafe.data.identity import Identity
from surgsafe.data.integrity import is_readable, marks_of_images, unlearnable_criteria, verify
from surgsafe.data.records import Frame, Labels

SPREAD = 32  # images from all through a video, by which it is known again


class FrameSet(ABC):
    """Reads labelled frames on request, and gathers everything wrong with them in `problems`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.fingerprints: dict[tuple[str, Labels], str] = {}
        self._problems: list[str] = []

    @property
    def problems(self) -> list[str]:
        return list(dict.fromkeys(self._problems))

    @property
    @abstractmethod
    def kinds(self) -> list[Labels]:
        """The kinds of label that it has."""

    @property
    @abstractmethod
    def declared_splits(self) -> set[str]:
        """Those that its own files name."""

    def frames(self, split: str, labels: Labels, history: int = 0) -> list[Frame]:
        """The frames of a split that have these labels, in order of video and frame."""
        frames = self._read(split, labels, history)
        if labels == "cvs":
            self._problems += unlearnable_criteria(split, frames)
        earlier = [self.history(frame, history) for frame in frames] if history else []
        self.fingerprints[split, labels], problems = verify(frames, labels == "masks", earlier)
        self._problems += problems
        return frames

    @abstractmethod
    def _read(self, split: str, labels: Labels, history: int) -> list[Frame]: ...

    def history(self, frame: Frame, seconds: int) -> list[Path | None]:
        return [self._image_before(frame, back) for back in range(seconds, 0, -1)]

    @abstractmethod
    def _image_before(self, frame: Frame, seconds: int) -> Path | None: ...

    def name_of(self, video: int) -> str:
        return str(video)

    def identity(self, frames: list[Frame]) -> Identity:
        """Of the video that these frames are from. Other labels would choose other frames."""
        others = self._images_of(frames[0].video)
        spread = filter(is_readable, others[:: -(-len(others) // SPREAD) or 1])
        marks = marks_of_images([*(frame.image for frame in frames), *spread])
        return Identity(self.name_of(frames[0].video), tuple(marks))

    @abstractmethod
    def _images_of(self, video: int) -> list[Path]:
        """All that are on disk, in order, unless the video can be known without them."""

    def own_scores(self, frames: list[Frame], predictions: pd.DataFrame) -> dict[str, float]:
        """Any score that only this data set defines. `predictions` has a row for each frame."""
        return {}

    def extra_counts(self, split: str) -> dict[str, int]:
        """For `data check`, beside the counts of labelled frames."""
        return {}

    def check_extras(self) -> None:  # noqa: B027
        """Read whatever no split needs, for its problems."""
