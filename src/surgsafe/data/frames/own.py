"""A user's own frames or videos, with a sheet of CVS labels, COCO files of objects, or both."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from surgsafe.data.frames.coco import Entry, read_coco
from surgsafe.data.frames.frame_source import ImageSeries, VideoFile
from surgsafe.data.frames.holdings import Holdings, name_key, only_one
from surgsafe.data.frames.label_sheet import Row, read_sheet
from surgsafe.data.frames.named_set import LabelledVideo, NamedSet
from surgsafe.data.identity import Identity
from surgsafe.data.records import Frame
from surgsafe.data.splits import CrossValidation, split_named
from surgsafe.data.surgeries.cholec80 import shared_number
from surgsafe.data.video import VIDEO_SUFFIXES, frame_rate_of
from surgsafe.errors import UserError

_USE_BOTH = (
    "To take the frames that have no image from the video file, say how many frame numbers make "
    "a second: data.frame_rate=N (--frame-rate N)."
)
_TABLES = (".csv", ".tsv")
_SHEET_SIGN = re.compile(rb"\bc1|two.structures", re.IGNORECASE)
_COCO_SIGN = re.compile(rb'"(images|annotations)"\s*:')


def find_sheets(root: Path) -> list[Path]:
    """labels.csv or, failing that, each CSV file that mentions the first criterion."""
    files = (
        path for folder in ("", "labels", "annotations") for path in (root / folder).glob("[!.~]*")
    )
    tables = sorted(path for path in files if path.suffix.lower() in _TABLES)
    named = [path for path in tables if path.stem.lower() == "labels"]
    return named or [path for path in tables if _begins_with(path, _SHEET_SIGN)]


def has_own_labels(root: Path) -> bool:
    files = (path for depth in range(4) for path in root.glob("[!.]*/" * depth + "[!.]*.json"))
    return bool(find_sheets(root)) or any(_begins_with(file, _COCO_SIGN) for file in files)


class OwnSet(NamedSet):
    def __init__(
        self, root: Path, folding: CrossValidation | None = None, frame_rate: float | None = None
    ) -> None:
        super().__init__(root, folding)
        self._held, self._frame_rate = Holdings(root), frame_rate
        # Each of these goes by the `name_key` of the video that a file's own name and folder give.
        self._numbered: dict[str, dict[int, list[Path]]] = defaultdict(dict)
        self._files: dict[str, list[Path]] = defaultdict(list)
        self._renamed: dict[str, set[str]] = defaultdict(set)  # as the sheet calls it
        for image, (video, number) in self._held.images.items():
            if number is not None:
                self._numbered[name_key(video)].setdefault(number, []).append(image)
        for file in self._held.videos:
            self._files[name_key(file.stem)].append(file)
        self._spellings: dict[str, str] = {}
        self._placed: dict[Path, tuple[str, int]] = {}  # the video and number of labelled images

        for sheet in find_sheets(root):
            for row in read_sheet(sheet, self._problems):
                with self._noting(row.place):
                    self._read_row(row, sheet)
        for file in self._held.json_files:
            for entry in read_coco(file, self._problems) if _begins_with(file, _COCO_SIGN) else []:
                with self._noting(file):
                    self._read_objects(entry, file)
        self._add_unlabelled_images()

    def identity(self, frames: list[Frame]) -> Identity:
        identity = super().identity(frames)
        return replace(identity, cholec80=shared_number(self.root, identity.name))

    @contextmanager
    def _noting(self, place: object) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            self._problems.append(f"{place}: {error}")

    def _read_row(self, row: Row, sheet: Path) -> None:
        video, file = row.video, row.file
        if file and _is_video(file):
            video, file = file, None
        if video and _is_video(video):
            video = PureWindowsPath(video).stem
        if file:
            source = self._held.find_image(file, self.root, video)
            number = row.second if row.frame is None else row.frame
            name, number = self._place(source, video, number)
        elif video is None:
            raise UserError("the row does not say which video it is about. Add a column video.")
        elif row.frame is None and row.second is None:
            raise UserError("the row has no frame. Add a column frame or second.")
        elif self._frame_rate and (key := name_key(video)) in self._files and key in self._numbered:
            source = only_one(self._files[key], video)
            name, number = self._place_in_both(source, row, self._frame_rate)
        elif self._is_read_from_file(row, name_key(video)):
            source = only_one(self._files[name_key(video)], video)
            name, number = self._place_in_file(source, row)
        else:
            source = self._numbered_image(video, row)
            name, number = self._place(source)
        self._add_row(name, number, row)
        split = row.split or split_named(sheet.stem) or self._held.split_of(source)
        self._declare(name, split, row.place)

    def _is_read_from_file(self, row: Row, key: str) -> bool:
        """Where a video is there both as a file and as frames, frame numbers mean the frames."""
        return key in self._files and (key not in self._numbered or row.frame is None)

    def _numbered_image(self, video: str, row: Row) -> Path:
        if (images := self._numbered.get(name_key(video))) is None:
            raise UserError(
                f"there is no video file, and no frame, of '{video}'. Correct the name, or add "
                f"{video}.mp4 or {video}/NUMBER.jpg."
            )
        number = row.frame
        if number is None:
            if self._frame_rate is None or row.second is None:
                raise UserError(
                    "the row gives a second, but the images have frame numbers. Call the column "
                    "frame, or give data.frame_rate=N (--frame-rate N)."
                )
            number = round(row.second * self._frame_rate)
        if number not in images:
            remedy = (
                _USE_BOTH
                if name_key(video) in self._files
                else "Correct the row, or add the image."
            )
            raise UserError(f"{video} has no frame {number}. {remedy}")
        return only_one(images[number], f"frame {number} of {video}")

    def _place_in_file(self, file: Path, row: Row) -> tuple[str, int]:
        if file.stem not in self.videos:
            rate = 1 if row.frame is None else self._frame_rate or frame_rate_of(file)
            self.videos[file.stem] = LabelledVideo(VideoFile(file, rate))
        video = self.videos[file.stem]
        first = next(iter(video.rows.values()), row)
        if isinstance(video.source, ImageSeries) or (first.frame is None) != (row.frame is None):
            raise UserError(f"other rows find {file.stem}'s frames another way. Keep to one.")
        return file.stem, row.frame or row.second or 0

    def _place_in_both(self, file: Path, row: Row, rate: float) -> tuple[str, int]:
        """Only the user can say that the images' numbers count the file's time, and how fast."""
        name, _ = self._place(next(iter(self._numbered[name_key(file.stem)].values()))[0])
        series = self.videos[name].source
        assert isinstance(series, ImageSeries)
        series.file = series.file or VideoFile(file, rate)
        return name, round((row.second or 0) * rate) if row.frame is None else row.frame

    def _place(
        self, image: Path, video: str | None = None, number: int | None = None
    ) -> tuple[str, int]:
        """Enter an image as a frame. Its own name says whatever its row does not."""
        own_video, own_number = self._held.images[image]
        number = own_number if number is None else number
        if number is None:
            raise UserError(
                f"{image.name} has no frame number. Name it VIDEO_NUMBER{image.suffix}."
            )
        name = video or own_video
        spelling = own_video if name_key(name) == name_key(own_video) else name
        name = self._spellings.setdefault(name_key(name), spelling)
        source = self.videos.setdefault(name, LabelledVideo(ImageSeries(self._frame_rate))).source
        if isinstance(source, VideoFile):
            raise UserError(f"{name} has rows by second, and images by frame number. {_USE_BOTH}")
        if (first := source.images.setdefault(number, image)) != image:
            only_one([first, image], f"frame {number} of {name}")
        if self._placed.setdefault(image, (name, number)) != (name, number):
            raise UserError(f"another row gives {image.name} another video or frame. Keep one.")
        self._renamed[name_key(own_video)].add(name)
        return name, number

    def _read_objects(self, entry: Entry, file: Path) -> None:
        image = self._held.find_image(entry.record.file_name, file.parent)
        name, number = self._placed.get(image) or self._place(image, self._video_of(image))
        if self.videos[name].objects.setdefault(number, entry.instances) != entry.instances:
            raise UserError(f"{image.name} is annotated twice, differently. Keep one.")
        if not self._declared[name] or not self.videos[name].rows:  # the sheet has the last word
            self._declare(name, self._held.split_of(image), str(image))

    def _video_of(self, image: Path) -> str | None:
        """What the sheet calls the video of an image that it does not list."""
        names = self._renamed[name_key(self._held.images[image][0])]
        if len(names) > 1:
            raise UserError(
                f"it is unclear which video {image.name} is from. Give it a row in the sheet, or "
                "name it VIDEO_NUMBER."
            )
        return next(iter(names), None)

    def _add_unlabelled_images(self) -> None:
        """They can serve as history, where the files' own names are sure to fit the labels'."""
        renumbered = {
            name
            for image, (name, number) in self._placed.items()
            if self._held.images[image][1] != number
        }
        for key, names in self._renamed.items():
            if len(names) == 1 and names.isdisjoint(renumbered):
                source = self.videos[next(iter(names))].source
                assert isinstance(source, ImageSeries)
                for number, images in self._numbered.get(key, {}).items():
                    source.images.setdefault(number, images[0])


def _is_video(name: str) -> bool:
    return PureWindowsPath(name).suffix.lower() in VIDEO_SUFFIXES


def _begins_with(path: Path, sign: re.Pattern[bytes]) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(sign.search(file.read(2**16)))
