"""Cholec80 in its several layouts, and any folder of surgery videos."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from surgsafe.data.identity import SHARED_VIDEOS
from surgsafe.data.records import SPLITS
from surgsafe.data.splits import WHOLE, CrossValidation, natural
from surgsafe.data.surgeries.phases import read_phases
from surgsafe.data.surgeries.recordings import Recording, from_frames, from_video, numbered_frames
from surgsafe.data.video import VIDEO_SUFFIXES
from surgsafe.errors import UserError
from surgsafe.progress import progress_bar

OFFICIAL_SPLITS = {"train": range(1, 51), "val": range(51, 61), "test": range(61, 81)}
OFFICIAL_SECONDS = range(738, 5995)  # from its shortest video to its longest


class Cholec80:
    """Reads the recordings of some splits, and gathers everything wrong with them in `problems`."""

    def __init__(
        self,
        path: Path,
        splits: Sequence[str] = SPLITS,
        frame_rate: float | None = None,
        folding: CrossValidation | None = None,
    ) -> None:
        if not path.is_dir():
            raise UserError(f"There is no folder {path}. Give the folder that holds the videos.")
        self.root = find_root(path) or path
        self.problems: list[str] = []
        self._frame_rate = frame_rate
        self._labels = {
            file.name.lower(): file for file in _visible(self.root / "phase_annotations")
        }
        sources = _sources(self.root)
        if WHOLE in splits and sources:
            members = {WHOLE: sources}
        elif folding:
            dealt = folding.split(sources)
            members = {split: [one for one in sources if dealt[one] == split] for split in splits}
        else:
            members = _split(self.root, sources, splits)
        self.recordings = {split: self._read_all(members[split]) for split in splits}
        self._check_for_twins()

    def _read_all(self, sources: list[Path]) -> list[Recording]:
        recordings = []
        for source in progress_bar("Checking videos", sources):
            labels, phases = self._labels.get(f"{_name(source)}-phase.txt".lower()), None
            try:
                phases = read_phases(labels) if labels else None
                recordings.append(
                    from_frames(source, phases, self._frame_rate)
                    if source.is_dir()
                    else from_video(source, phases)
                )
            except UserError as error:
                self.problems.append(str(error))
        return recordings

    def _check_for_twins(self) -> None:
        everyone = [recording for members in self.recordings.values() for recording in members]
        names_of_content = defaultdict(list)
        for recording in everyone:
            names_of_content[recording.content].append(recording.name)
        for names in names_of_content.values():
            if len(names) > 1:
                self.problems.append(f"{' and '.join(names)} are the same video. Keep one.")
        for name, count in Counter(recording.name for recording in everyone).items():
            if count > 1:
                self.problems.append(f"{count} videos are named {name}. Keep or rename one.")


def find_root(path: Path) -> Path | None:
    """Users give the data set's folder, its parent, or its `videos` or `frames`."""
    path = path.absolute()
    above = [path.parent] if path.name in ("videos", "frames") else []
    for root in [*above, path, path / "cholec80"]:
        if any(source.is_relative_to(path) for source in _sources(root)):
            return root
    return None


def has_official_test_split(path: Path) -> bool:
    """Anyone may call a file video61, so its phase labels must be there too."""
    root = find_root(path) or path
    names = [_name(source) for source in _sources(root)]
    tests = [name for name in names if _official_number(name) in OFFICIAL_SPLITS["test"]]
    return any(_phase_file(root, name).is_file() for name in tests)


def shared_number(root: Path, name: str) -> int | None:
    """A video's number, if it is one of Cholec80's that Endoscapes has too.

    A name alone proves nothing, so it must have phase labels of a real surgery's length.
    """
    number, labels = _official_number(name), _phase_file(root, name)
    if number not in SHARED_VIDEOS.values() or not labels.is_file():
        return None
    return number if len(read_phases(labels)) in OFFICIAL_SECONDS else None


def _phase_file(root: Path, name: str) -> Path:
    return root / "phase_annotations" / f"{name}-phase.txt"


def _sources(root: Path) -> list[Path]:
    """Video files or, failing those, folders of frames, in the natural order of their names."""
    sources = (
        _videos_in(root / "videos")
        or [f for f in _visible(root / "frames") if f.is_dir() and numbered_frames(f)]
        or _videos_in(root)
    )
    return sorted(sources, key=lambda source: natural(source.name))


def _split(root: Path, sources: list[Path], wanted: Sequence[str]) -> dict[str, list[Path]]:
    """Cholec80's videos go by their numbers, and any others in the same shares, by name.

    The folder alone decides, so that evaluating on it never reaches a video that trained.
    """
    numbers = {source: _official_number(_name(source)) for source in sources}
    official = {
        split: [source for source in sources if numbers[source] in members]
        for split, members in OFFICIAL_SPLITS.items()
    }
    strays = [source.name for source in sources if numbers[source] is None]
    is_cholec80 = all(official.values()) or has_official_test_split(root)
    if is_cholec80 and strays:
        raise UserError(
            f"{root} holds Cholec80 and other videos, such as {strays[0]}. Take those out to keep "
            "the official split, or rename the videoNN files to split all of them by name."
        )
    if is_cholec80 or 0 < len(official["test"]) == len(sources):
        if not all(official[split] for split in wanted):
            raise UserError(
                f"{root} holds only a part of Cholec80. Add some of each of 1-50, 51-60 and 61-80, "
                "or rename the videoNN files to split them by name."
            )
        return official
    if len(sources) < len(SPLITS):
        raise UserError(
            f"{root} holds {len(sources)} videos, too few to split into train, val and test. Give "
            "a folder with at least 3: as video files, or under videos/ or frames/."
        )
    val, test = max(round(len(sources) / 8), 1), max(round(len(sources) / 4), 1)
    return {
        "train": sources[: -val - test],
        "val": sources[-val - test : -test],
        "test": sources[-test:],
    }


def _official_number(name: str) -> int | None:
    match = re.fullmatch(r"video(\d\d)", name, re.IGNORECASE)
    return int(match[1]) if match and 1 <= int(match[1]) <= 80 else None


def _name(source: Path) -> str:
    return source.name if source.is_dir() else source.stem


def _videos_in(folder: Path) -> list[Path]:
    return [
        path
        for path in _visible(folder)
        if path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir()
    ]


def _visible(folder: Path) -> list[Path]:
    paths = folder.iterdir() if folder.is_dir() else []
    return [path for path in paths if not path.name.startswith(".")]
