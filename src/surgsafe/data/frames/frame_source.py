"""Where one video's numbered frames come from: image files, or a video file."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from surgsafe.data.frames.stills import Stills
from surgsafe.errors import UserError


@dataclass
class VideoFile:
    path: Path
    rate: float | None  # frame numbers a second; None if they count the file's own frames

    @cached_property
    def _stills(self) -> Stills:
        return Stills(self.path)

    @property
    def checksum(self) -> str:
        return self._stills.content

    def has(self, number: int) -> bool:
        if self.rate is None:
            return number < len(self._stills.frame_times)
        return number / self.rate < self._stills.seconds + 0.5  # which is rounded

    def image(self, number: int, back: int = 0) -> Path | None:
        time = self._time(number) - back
        return self._stills.path_at(time) if time >= 0 else None

    def prepare(self, numbers: list[int], history: int) -> None:
        times = {self._time(number) - back for number in numbers for back in range(history + 1)}
        self._stills.take(time for time in times if time >= 0)

    def _time(self, number: int) -> float:
        return number / self.rate if self.rate else float(self._stills.frame_times[number])


@dataclass
class ImageSeries:
    rate: float | None  # frame numbers a second
    images: dict[int, Path] = field(default_factory=dict)
    file: VideoFile | None = None  # for the frames that have no image

    @property
    def checksum(self) -> str | None:
        return self.file.checksum if self.file else None

    def has(self, number: int) -> bool:
        return number in self.images or (self.file is not None and self.file.has(number))

    def image(self, number: int, back: int = 0) -> Path | None:
        """The frame of this number, or the one `back` seconds before it."""
        if self.file and (back or number not in self.images):
            return self.file.image(number, back)
        if not back:
            return self.images.get(number)
        if self.rate is None:
            raise UserError(
                "The frames' names do not say how far apart they are. Give how many frame numbers "
                "make a second: data.frame_rate=N to `train`, and --frame-rate N to other commands."
            )
        earlier = round(number - back * self.rate)
        return self.images.get(earlier) if earlier < number else None

    def prepare(self, numbers: list[int], history: int) -> None:
        if self.file:
            self.file.prepare(numbers, history)


FrameSource = ImageSeries | VideoFile
