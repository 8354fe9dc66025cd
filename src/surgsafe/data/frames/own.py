"""A user's own frames or videos, with a sheet of CVS labels, COCO files of objects, or both."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from surgsafe.data.frames.coco import Entry, read_coco
from surgsafe.data.frames.frame_source import ImageSeries, VideoFile
from surgsafe.data.frames.holdings import Holdings, only_one
from surgsafe.data.frames.label_files import find_sheets, is_coco
from surgsafe.data.frames.label_sheet import Row, read_sheet
from surgsafe.data.frames.named_set import LabelledVideo, NamedSet
from surgsafe.data.frames.names import name_key, pattern_of
from surgsafe.data.identity import Identity
from surgsafe.data.records import Frame, Labels
from surgsafe.data.splits import CrossValidation, split_among_words
from surgsafe.data.surgeries.cholec80 import shared_number
from surgsafe.data.video import VIDEO_SUFFIXES
from surgsafe.errors import UserError, listing

_USE_BOTH = (
    "To take the frames that have no image from the video file, say how many frame numbers make "
    "a second: data.frame_rate=N (--frame-rate N)."
)


class OwnSet(NamedSet):
    def __init__(
        self, root: Path, folding: CrossValidation | None = None, frame_rate: float | None = None
    ) -> None:
        super().__init__(root, folding)
        self._held, self._frame_rate = Holdings(root), frame_rate
        # Each of these goes by the `name_key` of the video that a file's own name and folder give.
        self._numbered: dict[str, dict[int, list[Path]]] = defaultdict(dict)
        self._renamed: dict[str, set[str]] = defaultdict(set)  # as the sheet calls it
        for image, (video, number) in self._held.images.items():
            if number is not None:
                self._numbered[name_key(video)].setdefault(number, []).append(image)
        self._spellings: dict[str, str] = {}
        self._placed: dict[Path, tuple[str, int]] = {}  # the video and number of labelled images
        self._names_of_files: dict[Path, str] = {}

        for sheet in (sheets := find_sheets(root)):
            split = split_among_words(sheet.stem) if len(sheets) > 1 else None
            for row in read_sheet(sheet, self._problems):
                with self._noting(row.place):
                    self._read_row(row, split)
        for file in filter(is_coco, self._held.json_files):
            for entry in read_coco(file, self._problems):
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

    def _read_row(self, row: Row, split_of_sheet: str | None) -> None:
        if row.file and not _is_video(row.file):
            video = row.video and _stem(row.video)
            source = self._held.find_image(row.file, self.root, video)
            name, number = self._place(source, video, self._frame_number(row))
        else:
            source, (name, number) = self._locate(row)
        self._add_row(name, number, row)
        self._declare(name, row.split or split_of_sheet or self._held.split_of(source), row.place)

    def _frame_number(self, row: Row) -> int | None:
        return row.frame if row.second is None else round(row.second * (self._frame_rate or 1))

    def _locate(self, row: Row) -> tuple[Path, tuple[str, int]]:
        """For a row that names no image: the file that holds its frame, its video and number."""
        if (given := row.file or row.video) is None:
            raise UserError("the row does not say which video it is about. Add a column video.")
        if (number := self._frame_number(row)) is None:
            raise UserError("the row has no frame. Add a column frame or second.")
        stem, video = _stem(given), _stem(row.video or given)
        files = self._held.find_videos(stem, [*PureWindowsPath(given).parts[-2::-1], video])
        has_images = name_key(stem) in self._numbered
        if files and has_images and self._frame_rate:
            file = only_one(files, given)
            return file, (self._join(file, video, self._frame_rate), number)
        # Where a video is there both as a file and as frames, frame numbers mean the frames.
        if files and (not has_images or row.frame is None):
            file = only_one(files, given)
            return file, self._place_in_file(file, video, row)
        image = self._numbered_image(stem, number, row)
        return image, self._place(image, video)

    def _numbered_image(self, video: str, number: int, row: Row) -> Path:
        if (images := self._numbered.get(name_key(video))) is None:
            raise UserError(
                f"there is no video file, and no frame, of '{video}'. Correct the name, or add "
                f"{video}.mp4 or {video}/NUMBER.jpg, with no folder in between."
            )
        if row.frame is None and self._frame_rate is None:
            raise UserError(
                "the row gives a second, but the images have frame numbers. Call the column "
                "frame, or give data.frame_rate=N (--frame-rate N)."
            )
        if number not in images:
            has_file = name_key(video) in self._held.videos
            remedy = _USE_BOTH if has_file else "Correct the row, or add the image."
            raise UserError(f"{video} has no frame {number}. {remedy}")
        return only_one(images[number], f"frame {number} of {video}")

    def _place_in_file(self, file: Path, video: str, row: Row) -> tuple[str, int]:
        name = self._spelt(video, file.stem)
        if name not in self.videos:
            rate = 1 if row.frame is None else self._frame_rate
            self.videos[name] = LabelledVideo(VideoFile(file, rate))
        source, first = self.videos[name].source, next(iter(self.videos[name].rows.values()), row)
        if isinstance(source, ImageSeries) or (first.frame is None) != (row.frame is None):
            raise UserError(f"other rows find {name}'s frames another way. Keep to one.")
        self._check_one_file(name, source, file)
        return name, row.frame or row.second or 0

    def _join(self, file: Path, video: str, rate: float) -> str:
        """Only the user can say that the images' numbers count the file's time, and how fast."""
        name, _ = self._place(next(iter(self._numbered[name_key(file.stem)].values()))[0], video)
        series = self.videos[name].source
        assert isinstance(series, ImageSeries)
        series.file = series.file or VideoFile(file, rate)
        self._check_one_file(name, series.file, file)
        return name

    def _check_one_file(self, name: str, source: VideoFile, file: Path) -> None:
        if source.path != file:
            raise UserError(
                f"{name} is both {source.path} and {file}. Call the parts of one surgery "
                "NAME_part1 and NAME_part2 in a column video, and two surgeries by two names."
            )
        if (first := self._names_of_files.setdefault(file, name)) != name:
            raise UserError(f"{file} would be both {first} and {name}. Correct the row.")

    def _spelt(self, name: str, on_disk: str) -> str:
        """One spelling for each video: that of its files, if they have the same name."""
        spelling = on_disk if name_key(name) == name_key(on_disk) else name
        return self._spellings.setdefault(name_key(name), spelling)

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
        if video is None and image.parent in self._held.unclear:
            raise UserError(
                f"the names in {image.parent} do not show which images are of one surgery. Give "
                "them rows with a video, a frame and a file."
            )
        name = self._spelt(video or own_video, own_video)
        source = self.videos.setdefault(name, LabelledVideo(ImageSeries(self._frame_rate))).source
        if isinstance(source, VideoFile):
            raise UserError(f"{name} has rows for its video file, and images too. {_USE_BOTH}")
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
            split = split_among_words(file.stem) or self._held.split_of(image)
            self._declare(name, split, str(image))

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

    def _read(self, split: str, labels: Labels, history: int) -> list[Frame]:
        if labels != "cvs" and (strangers := self._strangers()):
            self._problems.append(
                f"The sheet has no row of {listing(strangers)}, whose frames have boxes. If these "
                "are surgeries of the sheet, name their folders as it does. If they are others, "
                "put each under a folder train, val or test."
            )
        return super()._read(split, labels, history)

    def _strangers(self) -> list[str]:
        """Under an unlike name, one surgery could train the detector and test the method."""
        patterns = {pattern_of(name) for name, video in self.videos.items() if video.rows}
        return [
            name
            for name, leader in self._leaders.items()
            if patterns and pattern_of(name) not in patterns
            if not self.videos[leader].rows and not self._declared[name]
        ]


def _stem(name: str) -> str:
    return PureWindowsPath(name).stem if _is_video(name) else name


def _is_video(name: str) -> bool:
    return PureWindowsPath(name).suffix.lower() in VIDEO_SUFFIXES
