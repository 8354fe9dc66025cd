"""Getting what can be got from a recording, in one pass, however damaged it is."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import av
from torch import Tensor

from surgsafe.data.video import (
    ROUNDING,
    Shot,
    on_screen,
    opened,
    promised_seconds,
    retimed,
    undecodable,
    upright,
)
from surgsafe.limits import check_seconds

INDEXED = ("mov", "avi")
JUMP, RESTART = 2, 1  # seconds between frames: forwards, and backwards
LONGEST_HOLD = 3  # seconds for which a picture is judged, so that one alone sustains nothing
TS_PACKET_BYTES = (188, 192)


class Footage:
    """Iterates over the picture of each second, [3, H, W], or None where there is none.

    Afterwards, `faults` says what else a reader should know.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.faults: list[str] = []
        with opened(path) as (container, stream):
            self.promised_seconds = float(promised_seconds(container, stream))
        check_seconds(path, self.promised_seconds)
        self._start = 0.0
        self._ends: dict[int, float] = defaultdict(float)  # of each stream's last packet
        self._is_damaged = False
        self._key_packets = self._bytes_read = 0

    def __iter__(self) -> Iterator[Tensor | None]:
        with opened(self.path) as (container, stream):
            # A second counts once its first half has played, so the length is rounded.
            halves = on_screen(self._shots(container, stream), count(step=0.5))
            for (second, shown, upcoming), (middle, last, rest) in zip(halves, halves, strict=True):
                if last is None and rest is None:
                    raise undecodable(self.path, "it holds no picture")
                if second and last and rest is None and last.end < middle - ROUNDING:
                    self._note_early_end(container, stream, last.end)
                    return
                yield upright(shown.frame) if shown and _lasts(shown, upcoming, second) else None

    def _shots(self, container: Any, stream: Any) -> Iterator[Shot]:
        previous = None
        for frame, follows_damage in self._sound_frames(container, stream):
            if previous is None:
                # Some containers time the first frame a little late. More means frames are lost.
                opening = float((stream.start_time or 0) * stream.time_base)
                is_late = (
                    follows_damage or not _is_indexed(container)
                ) and frame.time > opening + 1
                self._start = opening if is_late else frame.time
            elif frame.time - self._start < previous.time - RESTART:
                self._start = frame.time - previous.end
                self.faults.append(
                    f"The timestamps start again at {clock(previous.end)}, as when parts are "
                    "joined. The parts are taken to follow one another without a pause."
                )
            previous = Shot(frame, frame.time - self._start, follows_damage)
            check_seconds(self.path, previous.time)
            yield previous

    def _sound_frames(self, container: Any, stream: Any) -> Iterator[tuple[Any, bool]]:
        """A frame is built on earlier ones, so damage lasts until the next key frame."""
        # Without an index, a file can lose frames and show it only by a jump in a steady pace.
        may_lose_frames = not _is_indexed(container)
        previous, pace, damaged_at = -math.inf, math.inf, 0
        for frame in _without_strays(retimed(container, self._decoded(container, stream))):
            if frame is None:
                self._is_damaged, damaged_at = True, self._key_packets
                continue
            step, previous = frame.time - previous, frame.time
            if may_lose_frames and pace < 0.5 and step > JUMP:
                self._is_damaged, damaged_at = True, self._key_packets
            pace = step
            # Live encoders send no key frames, but renew the picture between two key packets.
            if frame.key_frame or not self._is_damaged or self._key_packets >= damaged_at + 2:
                yield frame, self._is_damaged
                self._is_damaged = False

    def _decoded(self, container: Any, stream: Any) -> Iterator[Any]:
        """Frames, with None wherever something could not be read."""
        try:
            for packet in container.demux():
                if (tick := packet.dts if packet.pts is None else packet.pts) is not None:
                    end = (tick + (packet.duration or 0)) * packet.time_base
                    self._ends[packet.stream.index] = float(end)
                self._bytes_read = max(self._bytes_read, (packet.pos or 0) + packet.size)
                if packet.stream.index == stream.index:
                    self._key_packets += packet.is_keyframe
                    yield from _decode(stream, packet)
        except (av.InvalidDataError, av.EOFError):
            yield from _decode(stream, None)
            yield None

    def _note_early_end(self, container: Any, stream: Any, end: float) -> None:
        if self.promised_seconds > max(self._ends.values(), default=0) - min(self._start, 0) + 1.5:
            cause = f"its header promises {clock(self.promised_seconds)}"
            if container.format.name == "avi":
                cause += ". AVI stores no times, so if a middle part is lost, all after it is early"
        elif self._is_damaged or self._ends[stream.index] > self._start + end + 1.5:
            cause = "what follows is damaged"
        elif container.format.name == "mpegts" and all(container.size % n for n in TS_PACKET_BYTES):
            cause = "its last packet is incomplete"
        elif container.format.name == "mpegts" and self._bytes_read < 0.9 * container.size - 2**14:
            cause = "the rest is no part of this recording. If files were joined, give them singly"
        else:
            return
        self.faults.append(f"The file is cut short: it gives {clock(end)}, and {cause}.")


def clock(seconds: float) -> str:
    minutes, rest = divmod(math.floor(seconds + ROUNDING), 60)
    return (
        f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"
    )


def _is_indexed(container: Any) -> bool:
    return container.format.name.startswith(INDEXED)


def _decode(stream: Any, packet: Any) -> list[Any]:
    try:
        frames = stream.decode(packet)
    except av.FFmpegError:
        return [None]
    return [*frames, None] if packet and packet.is_corrupt else frames


def _without_strays(frames: Iterator[Any]) -> Iterator[Any]:
    """None in place of a corrupt frame, and of one whose time jumps where no other follows."""
    settled, suspect = None, None
    for frame in frames:
        if frame is None or frame.is_corrupt or frame.time is None:
            yield None
            continue
        if suspect is not None:
            is_followed = abs(frame.time - suspect.time) < abs(frame.time - settled)
            yield suspect if is_followed else None
            settled, suspect = suspect.time if is_followed else settled, None
        if settled is not None and not -RESTART <= frame.time - settled <= JUMP:
            suspect = frame
        else:
            settled = frame.time
            yield frame
    if suspect is not None:
        yield suspect if 0 < suspect.time - settled < 60 else None


def _lasts(shown: Shot, upcoming: Shot | None, second: float) -> bool:
    is_cut_off = upcoming is not None and upcoming.follows_damage and second > shown.end + ROUNDING
    return not is_cut_off and second < shown.time + LONGEST_HOLD + ROUNDING
