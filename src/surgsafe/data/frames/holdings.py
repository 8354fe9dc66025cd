"""The images and videos in a user's folder, and finding them by the names that labels give."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Set
from pathlib import Path, PureWindowsPath

from surgsafe.data.images import IMAGE_SUFFIXES
from surgsafe.data.splits import natural, split_named
from surgsafe.data.video import VIDEO_SUFFIXES
from surgsafe.data.walk import files_under
from surgsafe.errors import UserError
from surgsafe.files import content_hash

UPLOAD_PREFIX = re.compile(r"[0-9a-f]{8}(?:-|__)")  # Label Studio puts one before each file's name
# As the name of a folder or of a file, these say nothing of which video it is.
GENERIC = {"", "frame", "frames", "image", "images", "img", "imgs", "default", "data"}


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
            name = _unprefixed(image.name) if prefixes[image.name[:8]] == 1 else image.name
            for spelling in {name_key(image.name), name_key(name)}:
                self._by_name[spelling].setdefault(image.parent, []).append(image)
            parsed[image.parent][image] = _video_and_number(name)
        self.images: dict[Path, tuple[str, int | None]] = {}  # the video and number of each
        self._folders_under: dict[str, set[Path]] = defaultdict(set)  # any folder of that name
        self.unclear: set[Path] = set()  # folders whose files' names may not be their videos'
        for folder, own in parsed.items():
            if _cuts_a_video_up(folder, [video for video, _ in own.values()]):
                self.unclear.add(folder)
            for part in folder.relative_to(root).parts:
                self._folders_under[name_key(part)].add(folder)
            self.images |= self._with_videos(folder, own)

    def find_image(self, given: str, near: Path, video: str | None = None) -> Path:
        """By a name that may have backslashes, folders that are long gone, or an upload's prefix.

        Among several of that name, `video` decides, then the folders of `given`, then of `near`.
        """
        path = PureWindowsPath(given)
        names = map(name_key, (path.name, _unprefixed(path.name)))
        found = next((self._by_name[name] for name in names if name in self._by_name), {})
        # Every video may have a frame_000001.jpg, so another video's must not stand in for it.
        needs_folder = not _is_telling(_video_and_number(_unprefixed(path.name))[0])
        folders: Set[Path] = found.keys()
        for hint in (video or "", *path.parts[-2::-1], *near.relative_to(self.root).parts[::-1]):
            if under := self._folders_under.get(name_key(hint)):
                is_binding = needs_folder and _is_telling(hint)
                folders = folders & under or (set() if is_binding else folders)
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
        """As a folder above it says."""
        return next(filter(None, map(split_named, file.relative_to(self.root).parts[:-1])), None)

    def _with_videos(
        self, folder: Path, parsed: dict[Path, tuple[str, int | None]]
    ) -> dict[Path, tuple[str, int | None]]:
        """A folder of one video's frames names it. In any other, each file's name does."""
        parts = folder.relative_to(self.root).parts
        telling = [part for part in parts if _is_telling(part)]
        of_folder = telling[-1] if telling else self.root.absolute().name
        is_one_video = len({video for video, _ in parsed.values()}) == 1 and folder.name in telling
        return {
            image: (of_folder if is_one_video or not _is_telling(video) else video, number)
            for image, (video, number) in parsed.items()
        }


def only_one(images: list[Path], subject: str) -> Path:
    """Copies of one image are as good as one."""
    for other in images[1:]:
        if content_hash(other) != content_hash(images[0]):
            raise UserError(
                f"{subject} could be {images[0]} or {other}. Keep one, or give the file with its "
                "folder."
            )
    return images[0]


def name_key(name: str) -> str:
    """Spreadsheets drop leading zeros, people change case, and a Mac stores accents its own way."""
    return natural(unicodedata.normalize("NFC", name))


def _unprefixed(name: str) -> str:
    return name[match.end() :] if (match := UPLOAD_PREFIX.match(name)) else name


def _video_and_number(name: str) -> tuple[str, int | None]:
    stem = name.rpartition(".")[0]
    start = stem.rstrip("0123456789")
    video = re.sub(r"[ _.-]frame$", "", start.rstrip(" _.-"), flags=re.IGNORECASE)
    return (video, int(stem[len(start) :])) if 0 < len(stem) - len(start) < 19 else (stem, None)


def _cuts_a_video_up(folder: Path, videos: list[str]) -> bool:
    """As names with a time in them do: `snap-10h20m33s120.png`, or `case01/case01_10_15.png`."""
    distinct, own = set(map(name_key, videos)), name_key(folder.name)
    are_parts = own[-1:].isdigit() and all(video.startswith(own) for video in distinct)
    return len(distinct) > 1 and (are_parts or len(distinct) > 0.75 * len(videos))


def _is_telling(name: str) -> bool:
    return name.lower() not in GENERIC and not split_named(name)
