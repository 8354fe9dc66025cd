"""Recognising a video again, whatever its name, layout, size or compression has become."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Annotated, NamedTuple, Self

import numpy as np
from PIL import Image
from pydantic import Field
from scipy.fft import dctn

SIDE = 32  # of the grey thumbnail that a mark is made from
# Of 256 bits. Resizing and compressing a real frame changed up to 12; other surgeries, 84 or more.
MOST_BITS_CHANGED = 24
LEAST_DETAIL = 4  # real frames have about 12
LEAST_CONTRAST = 8  # grey levels
KEPT_MARKS = 128  # of a video, in a run's record
ENOUGH_MATCHES = 3  # unrelated videos can share a test card and a title

SHARED_VIDEOS = {1: 67, 2: 68, 3: 70, 4: 71, 7: 72, 121: 66}  # Endoscapes' number: Cholec80's
Mark = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class Look(NamedTuple):
    """What one picture looks like."""

    mark: str  # a perceptual hash: 64 hexadecimal digits, most of which survive any copying
    is_blank: bool
    is_detailed: bool  # if not, its mark may resemble that of an unrelated picture


def look_of(image: Image.Image) -> Look:
    thumbnail = image.convert("L").resize((SIDE, SIDE), Image.Resampling.BILINEAR)
    grey = np.asarray(thumbnail, float)
    waves = dctn(grey, norm="ortho")[1:17, 1:17].ravel()
    return Look(
        np.packbits(waves > np.median(waves)).tobytes().hex(),
        bool(np.ptp(grey) < LEAST_CONTRAST),
        bool(np.median(abs(waves)) >= LEAST_DETAIL),
    )


def marks_of(looks: Sequence[Look], checksums: Sequence[str] = ()) -> list[str]:
    """A video's marks. If most of its pictures are plain, only their files' SHA-256 can tell."""
    marks = [look.mark for look in looks if look.is_detailed]
    if 2 * len(marks) < sum(not look.is_blank for look in looks):
        marks = [one for one, look in zip(checksums, looks, strict=False) if not look.is_blank]
    return list(dict.fromkeys(marks))


@dataclass(frozen=True)
class Identity:
    name: str  # for messages alone: unrelated videos share names
    marks: tuple[Mark, ...]
    checksum: str | None = None  # of its video file
    endoscapes: int | None = None  # its number there, if it was read from the real Endoscapes
    cholec80: int | None = None  # likewise

    def thinned(self) -> Self:
        """With marks from all through the video, and just one of a picture that stands still."""
        step = ceil(len(self.marks) / KEPT_MARKS) or 1
        marks = self.marks[::step]
        is_repeat = np.tril(_alike(_words(marks), _words(marks)), -1).any(axis=1)
        return replace(self, marks=tuple(marks[index] for index in np.flatnonzero(~is_repeat)))


def same_videos(
    recorded: Sequence[Identity], videos: Sequence[Identity]
) -> Iterator[tuple[int, int]]:
    """The positions of each thinned video in `recorded`, and one of `videos`, that are the same."""
    words = _words([mark for one in recorded for mark in one.marks])
    owners = np.repeat(np.arange(len(recorded)), [len(one.marks) for one in recorded])
    for position, video in enumerate(videos):
        is_matched = np.zeros(len(words), bool)
        for start in range(0, len(video.marks), 256):  # which bounds the memory
            is_matched |= _alike(words, _words(video.marks[start : start + 256])).any(axis=1)
        matches = Counter(owners[is_matched].tolist())
        for index, known in enumerate(recorded):
            if _is_same(known, video, matches[index]):
                yield index, position


def _is_same(first: Identity, second: Identity, matches: int) -> bool:
    if first.endoscapes and second.endoscapes:
        return first.endoscapes == second.endoscapes
    if first.checksum and first.checksum == second.checksum:
        return True
    pairs = (first.endoscapes, second.cholec80), (second.endoscapes, first.cholec80)
    if any(pair in SHARED_VIDEOS.items() for pair in pairs):
        return True
    fewest = min(len(first.marks), len(second.marks))
    return matches > 0 and matches >= min(ENOUGH_MATCHES, fewest / 2)


def _words(marks: Sequence[str]) -> np.ndarray:
    return np.frombuffer(bytes.fromhex("".join(marks)), np.uint64).reshape(-1, 4)


def _alike(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    changed = np.zeros((len(first), len(second)), np.uint16)
    for ours, theirs in zip(first.T, second.T, strict=True):
        changed += np.bitwise_count(ours[:, None] ^ theirs)
    return changed <= MOST_BITS_CHANGED
