"""The images and videos in a user's folder, and finding them by the names that labels give."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Set
from pathlib import Path, PureWindowsPath

from surgsafe.data.frames.names import (
    is_telling,
    name_key,
    pattern_of,
    surgery_of,
    unprefixed,
    video_and_number,
)
from surgsafe.data.images import IMAGE_SUFFIXES
from surgsafe.data.splits import split_named
from surgsafe.data.video import VIDEO_SUFFIXES
from surgsafe.data.walk import files_under
from surgsafe.errors import UserError
from surgsafe.files import content_hash


class Holdings:
    def __init__(self, root: Path) -> None:
        self.root = root
        files = sorted(files_under(root))
        self.json_files = [file for file in files if file.suffix.lower() == ".json"]
        self.videos: dict[str, list[Path]] = {}  # by `name_key`
        for file in files:
            if file.suffix.lower() in VIDEO_SUFFIXES:
                self.videos.setdefault(name_key(file.stem), []).append(file)
        images = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
        # A date looks like an upload's prefix too, but is shared by the frames of its video.
        prefixes = Counter(name[:8] for name in {image.name for image in images})
        self._by_name: dict[str, dict[Path, list[Path]]] = defaultdict(dict)  # then by folder
        parsed: dict[Path, dict[Path, tuple[str, int | None]]] = defaultdict(dict)
        for image in images:
            name = unprefixed(image.name) if prefixes[image.name[:8]] == 1 else image.name
            for spelling in {name_key(image.name), name_key(name)}:
                self._by_name[spelling].setdefault(image.parent, []).append(image)
            parsed[image.parent][image] = video_and_number(name)
        self.images: dict[Path, tuple[str, int | None]] = {}  # the video and number of each
        self._folders_under: dict[str, set[Path]] = defaultdict(set)  # any folder of that name
        for folder, own in parsed.items():
            for part in folder.relative_to(root).parts:
                self._folders_under[name_key(part)].add(folder)
            self.images |= self._with_videos(folder, own)
        self.unclear = self._unclear_folders()
        media = {*parsed, *(file.parent for own in self.videos.values() for file in own)}
        self._top = Path(os.path.commonpath(media or [root]))

    def find_image(self, given: str, near: Path, video: str | None = None) -> Path:
        """By a name that may have backslashes, folders that are long gone, or an upload's prefix.

        Among several of that name, `video` decides, then the folders of `given`, then of `near`.
        """
        path = PureWindowsPath(given)
        names = map(name_key, (path.name, unprefixed(path.name)))
        found = next((self._by_name[name] for name in names if name in self._by_name), {})
        # Every video may have a frame_000001.jpg, so another video's must not stand in for it.
        needs_folder = not is_telling(video_and_number(unprefixed(path.name))[0])
        folders: Set[Path] = found.keys()
        for hint in (video or "", *path.parts[-2::-1], *near.relative_to(self.root).parts[::-1]):
            if under := self._folders_under.get(name_key(hint)):
                is_binding = needs_folder and is_telling(hint)
                folders = folders & under or (set() if is_binding else folders)
        if len(path.parts) > 1:
            folders = {folder for folder in folders if not _are_siblings(folder, path.parts[-2])}
        if not folders:
            raise UserError(f"{self.root} has no image {given}. Correct the name, or add the file.")
        return only_one(sorted(image for folder in folders for image in found[folder]), given)

    def find_videos(self, stem: str, hints: Iterable[str]) -> list[Path]:
        """The video files of that name. Among several, those in folders named as in `hints`."""
        files = self.videos.get(name_key(stem), [])
        for hint in map(name_key, hints):
            files = [file for file in files if hint in map(name_key, file.parts[:-1])] or files
        return files

    def split_of(self, file: Path) -> str | None:
        """As a folder above it says, other than one that holds everything."""
        return next(filter(None, map(split_named, file.relative_to(self._top).parts[:-1])), None)

    def _unclear_folders(self) -> set[Path]:
        """Those whose names, or whose files' names, may not stand for one surgery each."""
        videos, namesakes = defaultdict(set), defaultdict(set)
        for image, (video, _) in self.images.items():
            videos[image.parent].add(video)
        for folder, own in videos.items():
            if own == {folder.name}:
                namesakes[folder.name].add(folder)
        unclear = {folder for folder, own in videos.items() if _are_parts(folder, own)}
        for folders in namesakes.values():  # case01/before and case02/before
            if len({one.parent.name for one in folders if is_telling(one.parent.name)}) > 1:
                unclear |= folders
        return unclear

    def _with_videos(
        self, folder: Path, parsed: dict[Path, tuple[str, int | None]]
    ) -> dict[Path, tuple[str, int | None]]:
        """A folder of one video's frames names it. In any other, each file's name does."""
        parts = folder.relative_to(self.root).parts
        telling = [part for part in parts if is_telling(part)]
        of_folder = telling[-1] if telling else self.root.absolute().name
        is_one_video = len({video for video, _ in parsed.values()}) == 1 and folder.name in telling
        return {
            image: (of_folder if is_one_video or not is_telling(video) else video, number)
            for image, (video, number) in parsed.items()
        }


def _are_siblings(folder: Path, name: str) -> bool:
    """Such as case01 and case02, where a path's folder is not just long gone."""
    is_alike = pattern_of(folder.name) == pattern_of(name) and not name.isdigit()
    return is_alike and surgery_of(folder.name) != surgery_of(name)


def only_one(images: list[Path], subject: str) -> Path:
    """Copies of one image are as good as one."""
    for other in images[1:]:
        if content_hash(other) != content_hash(images[0]):
            raise UserError(
                f"{subject} could be {images[0]} or {other}. Keep one, or give the file with its "
                "folder."
            )
    return images[0]


def _are_parts(folder: Path, videos: set[str]) -> bool:
    """As the minutes are in `case01/case01_10_15.png`."""
    own = name_key(folder.name)
    numbered = re.compile(re.escape(own) + r"[\d _.-]+")
    is_a_case = own[:1].isalpha() and own[-1:].isdigit()
    return is_a_case and len(videos) > 1 and all(numbered.fullmatch(name_key(v)) for v in videos)
