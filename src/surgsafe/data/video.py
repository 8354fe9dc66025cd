"""Reading a video file by its timestamps, since frame counts and rates cannot be trusted."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import av
import torch
from torch import Tensor

from surgsafe.errors import UserError
from surgsafe.limits import check_pixels, check_seconds

SUFFIXES_OF_FORMAT = {  # by FFmpeg's name for it
    "mov": ".mp4 .m4v .mov",
    "matroska": ".mkv .webm",
    "avi": ".avi",
    "mpegts": ".ts .mts .m2ts",
    "mpeg": ".mpg .mpeg .vob",
    "flv": ".flv",
    "mxf": ".mxf",
    "asf": ".wmv",
}
VIDEO_SUFFIXES = {suffix for own in SUFFIXES_OF_FORMAT.values() for suffix in own.split()}
ROUNDING = 1e-3  # seconds: some containers store whole milliseconds


class Shot(NamedTuple):
    frame: Any  # decoded, but not yet converted to RGB
    time: float  # seconds from the video's start
    follows_damage: bool = False

    @property
    def end(self) -> float:
        return self.time + float((self.frame.duration or 0) * self.frame.time_base)


def count_seconds(path: Path) -> int:
    """The length of the picture stream, from its packets: only one frame is decoded."""
    with opened(path) as (container, stream):
        start, has_picture, has_begun = math.inf, False, False
        end = end_of_file = decoded_at = -math.inf
        for packet in container.demux():
            is_picture = packet.stream.index == stream.index
            has_picture = has_picture or (is_picture and bool(packet.decode()))
            has_begun = has_begun or (is_picture and packet.is_keyframe)
            if (tick := _tick(packet)) is None:
                continue
            begins, ends = (t * packet.time_base for t in (tick, tick + (packet.duration or 0)))
            end_of_file = max(end_of_file, ends)
            if is_picture and has_begun:  # a cut can leave packets that no key frame leads
                if packet.dts is not None and packet.dts * packet.time_base < decoded_at - 1:
                    raise UserError(
                        f"The timestamps of {path} jump back after {round(end - start)} s, as when "
                        "parts are joined byte by byte. Join them with FFmpeg's concat demuxer."
                    )
                decoded_at = decoded_at if packet.dts is None else packet.dts * packet.time_base
                start, end = min(start, begins), max(end, ends)
        if not has_picture or start > end:
            raise undecodable(path, "it holds no timed picture")
        seconds, promised = max(round(end - start), 1), promised_seconds(container, stream)
        if promised > end_of_file - min(start, 0) + 1.5:
            raise undecodable(path, f"it ends after {seconds} s of {round(promised)} s")
        check_seconds(path, seconds)
        return seconds


def promised_seconds(container: Any, stream: Any) -> float:
    """The length in the header, which a copy that was cut short still carries."""
    if container.format.name == "avi":  # FFmpeg scales an AVI's duration to the file's size
        return stream.frames * stream.time_base
    return (container.duration or 0) / av.time_base


def frame_times(path: Path) -> list[float]:
    """When each frame is shown, in seconds from the first. Frames may come unevenly."""
    with opened(path) as (container, stream):
        ticks = sorted(tick for tick in map(_tick, container.demux(stream)) if tick is not None)
        return [float((tick - ticks[0]) * stream.time_base) for tick in ticks]


def _tick(packet: Any) -> int | None:
    """When a packet is shown, if it is."""
    return None if packet.is_discard else packet.dts if packet.pts is None else packet.pts


def each_second(path: Path, seconds: int) -> Iterator[Tensor]:
    return pictures_at(path, range(seconds))


def pictures_at(path: Path, times: Iterable[float]) -> Iterator[Tensor]:
    """The picture on screen at each rising time from the first, [3, H, W]. Never a later one."""
    with opened(path) as (container, stream):
        frames = retimed(container, container.decode(stream))
        for time, shown, upcoming in on_screen(_shots(path, frames), times):
            if shown is None or (upcoming is None and time > shown.end + 1):
                raise undecodable(path, f"its pictures stop before {round(time)} s")
            yield upright(shown.frame)


def on_screen(
    shots: Iterator[Shot], times: Iterable[float]
) -> Iterator[tuple[float, Shot | None, Shot | None]]:
    """Each rising time, with the last shot up to it and the first one after it."""
    shown, upcoming = None, next(shots, None)
    for time in times:
        while upcoming is not None and upcoming.time <= time + ROUNDING:
            shown, upcoming = upcoming, next(shots, None)
        yield time, shown, upcoming


def retimed(container: Any, frames: Iterable[Any]) -> Iterator[Any]:
    """An AVI file numbers its frames in the order of decoding, which B-frames shuffle."""
    tick = -1
    for frame in frames:
        if frame is not None and container.format.name == "avi":
            frame.pts = tick = tick + 1 if frame.dts is None else frame.dts
        yield frame


def _shots(path: Path, frames: Iterable[Any]) -> Iterator[Shot]:
    start = None
    for frame in frames:
        if frame.time is None:
            raise undecodable(path, "a frame has no timestamp")
        start = frame.time if start is None else start
        yield Shot(frame, frame.time - start)


def upright(frame: Any) -> Tensor:
    pixels = torch.from_numpy(frame.to_ndarray(format="rgb24")).permute(2, 0, 1)
    return pixels.rot90(round(frame.rotation / 90), dims=(1, 2)) if frame.rotation else pixels


@contextmanager
def opened(path: Path) -> Iterator[tuple[Any, Any]]:
    try:
        options = {
            # FFmpeg would also play a text file, or a playlist that fetches other files.
            "format_whitelist": ",".join(SUFFIXES_OF_FORMAT),
            "protocol_whitelist": "file",
            "fflags": "+sortdts",  # read an AVI by its index, which keeps count through damage
            "correct_ts_overflow": "0",  # or a joined part that starts earlier gains 26 hours
        }
        with av.open(str(path.resolve()), options=options) as container:
            if not container.streams.video:
                raise undecodable(path, "it has no video stream")
            stream: Any = container.streams.best("video")
            if stream.codec_context is None:
                raise undecodable(path, "its codec is unknown")
            check_pixels(path, stream.codec_context.height, stream.codec_context.width)
            stream.codec_context.thread_type = "AUTO"
            yield container, stream
    except (av.InvalidDataError, av.ArgumentError) as error:
        raise undecodable(path, "it is damaged, or is no video") from error
    except av.FFmpegError as error:
        raise undecodable(path, error.strerror) from error


def undecodable(path: Path, cause: object) -> UserError:
    return UserError(f"{path} cannot be decoded ({cause}). Copy it again, or take it out.")
