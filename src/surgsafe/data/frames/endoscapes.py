"""The Endoscapes2023 download, in whatever state unpacking has left it."""

import re
from collections import ChainMap, defaultdict
from dataclasses import replace
from functools import cached_property
from itertools import product
from pathlib import Path, PureWindowsPath
from typing import Literal, get_args

from surgsafe.data.frames.coco import Entry, read_coco
from surgsafe.data.frames.frame_set import FrameSet
from surgsafe.data.identity import Identity
from surgsafe.data.integrity import inspect_image, is_readable
from surgsafe.data.records import SPLITS, Frame, Labels
from surgsafe.data.splits import WHOLE, CrossValidation
from surgsafe.errors import UserError
from surgsafe.limits import CSV_BYTES, read_limited

FRAME_NAME = re.compile(r"(\d+)_(\d+)\.(jpe?g|png)", re.IGNORECASE)
CVS_FILE, BOX_FILE = "annotation_ds_coco.json", "annotation_coco.json"
SEG50_TRAINING_FOLD = "25/train_2"  # what the link `train_seg` points to
FRAME_RATE = 25  # of the numbers in the frames' names
OFFICIAL_VIDEOS = {"train": range(1, 121), "val": range(121, 162), "test": range(162, 202)}
OFFICIAL_SIZE = 480, 854

# The official folds with 12.5% and 25% of the training videos
Fold = Literal[
    "12_5/train_0", "12_5/train_1", "12_5/train_2", "25/train_0", "25/train_1", "25/train_2"
]
Key = tuple[int, int]  # video, frame


class Endoscapes(FrameSet):
    def __init__(
        self, path: Path, fold: Fold | None = None, folding: CrossValidation | None = None
    ) -> None:
        super().__init__(find_root(path) or path)
        self.fold, self._folding = fold, folding
        self.images = {split: _list_frames(self.root / split) for split in SPLITS}
        self._semantic = _list_frames(self.root / "semseg")
        self._splits_of_video: dict[int, set[str]] = defaultdict(set)
        for split in SPLITS:
            for video in {video for video, _ in self.images[split]} | self._listed_videos(split):
                self._splits_of_video[video].add(split)

    @property
    def problems(self) -> list[str]:
        leaks = [
            f"Video {video} is in {' and '.join(sorted(splits))}. Keep its frames, annotations "
            "and its line of *_vids.txt in one split."
            for video, splits in sorted(self._splits_of_video.items())
            if len(splits) > 1
        ]
        return leaks + super().problems

    @property
    def kinds(self) -> list[Labels]:
        has_masks = any((self.root / f"{split}_seg").exists() for split in SPLITS)
        return ["cvs", "boxes", "masks"] if has_masks else ["cvs", "boxes"]

    @property
    def declared_splits(self) -> set[str]:
        return {split for split in SPLITS if self.images[split]}

    def identity(self, frames: list[Frame]) -> Identity:
        number = frames[0].video if self._is_official(frames[0].image) else None
        return replace(super().identity(frames), endoscapes=number)

    def _is_official(self, image: Path) -> bool:
        """Other sets in this layout have the same numbers, but not in the same splits and size."""
        return (
            is_readable(image)
            and inspect_image(image).size == OFFICIAL_SIZE
            and all(
                video in OFFICIAL_VIDEOS[split]
                for video, splits in self._splits_of_video.items()
                for split in splits
            )
        )

    def _images_of(self, video: int) -> list[Path]:
        images = self._images_of_video[video]
        return [] if self._is_official(images[0]) else images

    @cached_property
    def _images_of_video(self) -> dict[int, list[Path]]:
        grouped = defaultdict(list)
        for (video, _), path in sorted(ChainMap(*self.images.values()).items()):
            grouped[video].append(path)
        return grouped

    def _image_before(self, frame: Frame, seconds: int) -> Path | None:
        return self._image((frame.video, frame.number - seconds * FRAME_RATE))

    def _read(self, split: str, labels: Labels, history: int) -> list[Frame]:
        if labels not in self.kinds:
            raise UserError(
                f"{self.root} has no masks (no train_seg, val_seg or test_seg). Use a box "
                "detector, such as detector=faster_rcnn."
            )
        if split != WHOLE and not self._folding:
            return self._read_folder(split, labels)
        folders = [folder for folder in SPLITS if folder in self.declared_splits]
        frames = [frame for folder in folders for frame in self._read_folder(folder, labels)]
        if split != WHOLE and self._folding:
            videos = {video for images in self.images.values() for video, _ in images}
            splits = self._folding.split(sorted(videos))
            frames = [frame for frame in frames if splits[frame.video] == split]
        if not frames:
            self._problems.append(f"The {split} split has no frame with {labels}. Add videos.")
        return sorted(frames, key=lambda frame: (frame.video, frame.number))

    def _read_folder(self, split: str, labels: Labels) -> list[Frame]:
        path = self._annotation_file(split, labels)
        known = len(self._problems)
        reader = {"cvs": self._cvs_frames, "boxes": self._box_frames, "masks": self._mask_frames}
        frames = [frame for _, frame in sorted(reader[labels](split, path).items())]
        is_labelled = any(frame.votes or frame.instances for frame in frames)
        if not is_labelled and len(self._problems) == known:
            remedy = "Choose another data.fold" if self.fold else "Restore the file"
            self._problems.append(f"{path} gives no frame with {labels}. {remedy}.")
        return frames

    def extra_counts(self, split: str) -> dict[str, int]:
        return {"frames": sum(len(self.images[one]) for one in SPLITS if split in (one, WHOLE))}

    def check_extras(self) -> None:
        """Read whichever low-label folds are there, for their problems."""
        for fold, name in product(get_args(Fold), (CVS_FILE, BOX_FILE)):
            if (path := self.root / fold / name).is_file():
                self._locate("train", path, read_coco(path, self._problems))

    def _annotation_file(self, split: str, labels: Labels) -> Path:
        if labels != "masks":
            folder = self.fold if self.fold and split == "train" else split
            return self.root / folder / (CVS_FILE if labels == "cvs" else BOX_FILE)
        linked = self.root / f"{split}_seg" / BOX_FILE
        target = self.root / SEG50_TRAINING_FOLD / BOX_FILE
        return target if split == "train" and not linked.is_file() and target.is_file() else linked

    def _cvs_frames(self, split: str, path: Path) -> dict[Key, Frame]:
        # Other frames carry labels too, but filled in from keyframes, some from the future.
        entries = [
            entry
            for entry in read_coco(path, self._problems)
            if entry.record.is_ds_keyframe is not False
        ]
        frames = {}
        for key, (image, (record, instances)) in self._locate(split, path, entries).items():
            if record.ds is None:
                self._problems.append(f"{path}: {record.file_name} has no `ds`. Add its labels.")
                continue
            boxes = tuple(replace(instance, outline=None) for instance in instances)
            annotated = instances or record.is_det_keyframe
            frames[key] = Frame(*key, image, record.ds, boxes if annotated else None)
        return frames

    def _box_frames(self, split: str, path: Path) -> dict[Key, Frame]:
        return {
            key: Frame(*key, image, None, tuple(replace(one, outline=None) for one in instances))
            for key, (image, (_, instances)) in self._annotated(split, path).items()
        }

    def _mask_frames(self, split: str, path: Path) -> dict[Key, Frame]:
        entries = self._annotated(split, path)
        if self.fold and split == "train":
            in_fold = self._annotated(split, self._annotation_file(split, "boxes"))
            entries = {key: entry for key, entry in entries.items() if key in in_fold}
        return {
            key: Frame(*key, image, None, entry.instances, self._semantic.get(key))
            for key, (image, entry) in entries.items()
        }

    def _annotated(self, split: str, path: Path) -> dict[Key, tuple[Path, Entry]]:
        entries = [
            entry
            for entry in read_coco(path, self._problems)
            if entry.instances or entry.record.is_det_keyframe is not False
        ]
        return self._locate(split, path, entries)

    def _locate(
        self, split: str, path: Path, entries: list[Entry]
    ) -> dict[Key, tuple[Path, Entry]]:
        """Find each entry's image by name in the three real folders; the others hold links."""
        located: dict[Key, tuple[Path, Entry]] = {}
        for entry in entries:
            name = entry.record.file_name
            key = _key_of(PureWindowsPath(name).name)
            if key is None:
                self._problems.append(f"{path}: rename '{name}' to the form VIDEO_FRAME.jpg.")
                continue
            self._splits_of_video[key[0]].add(split)
            if (image := self._image(key)) is None:
                self._problems.append(f"{self.root / split / name} is missing. Restore the file.")
                continue
            first = located.setdefault(key, (image, entry))[1]
            if (first.record.ds, first.instances) != (entry.record.ds, entry.instances):
                self._problems.append(f"{path} labels {name} twice, differently. Keep one.")
        return located

    def _image(self, key: Key) -> Path | None:
        return next((found[key] for found in self.images.values() if key in found), None)

    def _listed_videos(self, split: str) -> set[int]:
        path = self.root / f"{split}_vids.txt"
        try:
            listed = read_limited(path, CSV_BYTES) if path.is_file() else b""
            return {int(float(word)) for word in listed.decode("utf-8-sig").split()}
        except (ValueError, OverflowError) as error:
            self._problems.append(f"{path}: {error}. It should list one video number a line.")
            return set()


def find_root(path: Path) -> Path | None:
    """The archive has a top folder, and users give either it or its parent."""
    candidates = product([path, path / "endoscapes"], SPLITS)
    return next((root for root, split in candidates if (root / split).is_dir()), None)


def has_annotations(path: Path) -> bool:
    root = find_root(path)
    files = product(SPLITS, (CVS_FILE, BOX_FILE))
    return root is not None and any((root / split / name).exists() for split, name in files)


def _key_of(name: str) -> Key | None:
    match = FRAME_NAME.fullmatch(name)
    return (int(match[1]), int(match[2])) if match else None


def _list_frames(folder: Path) -> dict[Key, Path]:
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    return {key: path for path in paths if (key := _key_of(path.name))}
