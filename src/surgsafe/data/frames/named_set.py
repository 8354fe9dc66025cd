"""Labelled frames of videos that have names, and that may not all have been given a split."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from surgsafe.data.frames.frame_set import FrameSet
from surgsafe.data.frames.frame_source import FrameSource, VideoFile
from surgsafe.data.frames.label_sheet import Row
from surgsafe.data.frames.names import likeliest_alias, surgery_of
from surgsafe.data.identity import Identity
from surgsafe.data.records import Frame, Instance, Labels
from surgsafe.data.splits import WHOLE, CrossValidation, complete_splits, natural
from surgsafe.errors import UserError, listing, warn_once
from surgsafe.progress import progress_bar

SAME_LABEL = 0.005  # 0.67 is two thirds


@dataclass
class LabelledVideo:
    source: FrameSource
    rows: dict[int, Row] = field(default_factory=dict)  # by frame number
    objects: dict[int, tuple[Instance, ...]] = field(default_factory=dict)  # likewise

    @property
    def file(self) -> VideoFile | None:
        return self.source if isinstance(self.source, VideoFile) else self.source.file

    def numbers(self, labels: Labels) -> list[int]:
        if labels == "cvs":
            return sorted(self.rows)
        if labels == "boxes":
            return sorted(self.objects)
        drawn = [n for n, own in self.objects.items() if any(one.outline for one in own)]
        empty = [n for n, own in self.objects.items() if not own]
        return sorted(drawn + empty) if drawn else []


class NamedSet(FrameSet):
    """A subclass's constructor fills `videos`, and declares whatever splits its files give."""

    def __init__(self, root: Path, folding: CrossValidation | None) -> None:
        super().__init__(root)
        self.videos: dict[str, LabelledVideo] = {}
        self._folding = folding
        self._declared: dict[str, dict[str, str]] = defaultdict(dict)  # by video, split: where

    @property
    def kinds(self) -> list[Labels]:
        kinds: list[Labels] = ["cvs", "boxes", "masks"]
        return [kind for kind in kinds if any(one.numbers(kind) for one in self.videos.values())]

    @property
    def declared_splits(self) -> set[str]:
        return {split for splits in self._declared.values() for split in splits}

    def frames(self, split: str, labels: Labels, history: int = 0) -> list[Frame]:
        frames = super().frames(split, labels, history)
        self.fingerprints[split, labels] += repr(self._names)  # predictions show them
        return frames

    def name_of(self, video: int) -> str:
        return self._names[video]

    def identity(self, frames: list[Frame]) -> Identity:
        return replace(super().identity(frames), checksum=self._video(frames[0]).source.checksum)

    def _add_row(self, name: str, number: int, row: Row) -> None:
        first = self.videos[name].rows.setdefault(number, row)
        if any(abs(a - b) > SAME_LABEL for a, b in zip(first.votes, row.votes, strict=True)):
            self._problems.append(
                f"{row.place} labels frame {number} of {name} again, and disagrees with "
                f"{first.place}. Keep one row."
            )

    def _declare(self, name: str, split: str | None, place: str) -> None:
        places = self._declared[name]
        if split and split not in places:
            if places and not self._folding:
                other, there = next(iter(places.items()))
                self._problems.append(
                    f"{place} puts {name} in {split}, and {there} in {other}. Keep all frames of "
                    "a video in one split."
                )
            places[split] = place

    @cached_property
    def _names(self) -> list[str]:
        return sorted(self.videos, key=lambda name: (natural(name), name))

    @cached_property
    def _leaders(self) -> dict[str, str]:
        """For each video, the one whose split it shares, as the two may be one surgery."""
        rated = [name for name in self._names if self.videos[name].rows]
        known_as = {file.path.stem: name for name in rated if (file := self.videos[name].file)}
        known_as |= {name: name for name in rated}
        leaders, first_parts = {}, dict[str, str]()
        for name in sorted(self._names, key=lambda name: not self.videos[name].rows):
            first = first_parts.setdefault(surgery_of(name), name)
            if self.videos[name].rows:
                leaders[name] = name if self._declared[name] and not self._folding else first
            else:
                alias = likeliest_alias(name, known_as)
                leaders[name] = leaders.get(known_as[alias] if alias else first, name)
        return leaders

    @cached_property
    def _splits(self) -> dict[str, str]:
        """The same for every kind of label, or a detector could learn from a test video."""
        groups = defaultdict(list)
        for name in self._names:
            groups[self._leaders[name]].append(name)
        if followers := [name for name, leader in self._leaders.items() if name != leader]:
            pairs = listing([f"{name} with {self._leaders[name]}" for name in followers])
            warn_once(f"These look like one surgery each, and so share a split: {pairs}.")

        def lacks(leader: str) -> list[bool]:
            videos = [self.videos[name] for name in groups[leader]]
            return [not any(v.numbers(kind) for v in videos) for kind in ("masks", "boxes", "cvs")]

        leaders = sorted(groups, key=lacks)  # so that the rarer labels reach every split
        splits = self._folding.split(leaders) if self._folding else self._dealt(leaders)
        return {name: splits[leader] for name, leader in self._leaders.items()}

    def _dealt(self, names: list[str]) -> dict[str, str]:
        splits = complete_splits({name: next(iter(self._declared[name]), None) for name in names})
        for split in ("val", "test"):
            own = [name for name in names if splits[name] == split]
            if dealt := [name for name in own if split not in self._declared[name]]:
                warn_once(f"{self.root} names no {split} split, so it is given {listing(dealt)}.")
        return splits

    def _video(self, frame: Frame) -> LabelledVideo:
        return self.videos[self.name_of(frame.video)]

    def _images_of(self, video: int) -> list[Path]:
        source = self.videos[self.name_of(video)].source
        if isinstance(source, VideoFile) or source.file:
            return []  # its checksum tells
        return [path for _, path in sorted(source.images.items())]

    def _image_before(self, frame: Frame, seconds: int) -> Path | None:
        return self._video(frame).source.image(frame.number, seconds)

    def _read(self, split: str, labels: Labels, history: int) -> list[Frame]:
        if labels not in self.kinds:
            if not self._problems:
                raise UserError(f"{self.root} has no {_REMEDIES[labels]}")
            return []
        members = [
            (index, self.videos[name])
            for index, name in enumerate(self._names)
            if (split == WHOLE or split == self._splits[name]) and self.videos[name].numbers(labels)
        ]
        if not members:
            self._problems.append(
                f"No video with {labels} labels is left for the {split} split. Training needs "
                "three such videos at least, as the frames of a video stay together."
            )
        frames = []
        for index, video in progress_bar("Reading videos", members):
            try:
                frames += self._read_video(index, video, labels, history)
            except UserError as error:
                self._problems.append(str(error))
        return frames

    def _read_video(
        self, index: int, video: LabelledVideo, labels: Labels, history: int
    ) -> list[Frame]:
        numbers = [number for number in video.numbers(labels) if video.source.has(number)]
        self._problems += [
            f"{row.place} has no frame: {self.name_of(index)} has none numbered {number}. "
            "Correct the row, or delete it."
            for number, row in video.rows.items()
            if labels == "cvs" and not video.source.has(number)
        ]
        video.source.prepare(numbers, history)
        frames = []
        for number in numbers:
            image, instances = video.source.image(number), video.objects.get(number)
            assert image is not None
            if instances and labels != "masks":
                instances = tuple(replace(instance, outline=None) for instance in instances)
            votes = video.rows[number].votes if labels == "cvs" else None
            frames.append(Frame(index, number, image, votes, instances))
        return frames


_REMEDIES = {
    "cvs": "sheet of CVS labels. Add labels.csv, with columns video, frame, c1, c2 and c3.",
    "boxes": "boxes to train a detector on. Add a COCO file, give detector_run=FOLDER, or choose "
    "an experiment that needs no detector, such as resnet50.",
    "masks": "masks. Add them to its COCO file, or use a box detector: detector=faster_rcnn.",
}
