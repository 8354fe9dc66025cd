"""Reading a video file by its timestamps, since frame counts and rates cannot be trusted."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import torch
from torch import Tensor

from surgsafe.errors import UserError

VIDEO_SUFFIXES = {
    ".mp4",
    ".m4v",
    ".mov",
    ".mkv",
    ".avi",
    ".ts",
    ".mts",
    ".mpg",
    ".mpeg",
    ".webm",
    ".wmv",
}
MOST_SECONDS = 24 * 3600
ROUNDING = 1e-3  # seconds: some containers store whole milliseconds


def count_seconds(path: Path) -> int:
    """The length of the picture stream, from its packets: only one frame is decoded."""
    with _opened(path) as (container, stream):
        start, has_picture = math.inf, False
        end = end_of_file = decoded_at = -math.inf
        for packet in container.demux():
            tick = packet.dts if packet.pts is None else packet.pts
            is_picture = packet.stream.index == stream.index
            has_picture = has_picture or (is_picture and bool(packet.decode()))
            if tick is None or packet.is_discard:
                continue
            begins, ends = (t * packet.time_base for t in (tick, tick + (packet.duration or 0)))
            end_of_file = max(end_of_file, ends)
            if is_picture:
                if packet.dts is not None and packet.dts * packet.time_base < decoded_at - 1:
                    raise UserError(
                        f"The timestamps of {path} jump back after {round(end - start)} s, as when "
                        "parts are joined byte by byte. Join them with FFmpeg's concat demuxer."
                    )
                decoded_at = decoded_at if packet.dts is None else packet.dts * packet.time_base
                start, end = min(start, begins), max(end, ends)
        if not has_picture or start > end:
            raise _undecodable(path, "it holds no timed picture")
        seconds, promised = max(round(end - start), 1), _promised_seconds(container, stream)
        if promised > end_of_file - min(start, 0) + 1.5:
            raise _undecodable(path, f"it ends after {seconds} s of {round(promised)} s")
        if seconds > MOST_SECONDS:
            raise UserError(f"{path} is longer than 24 hours. Cut it to one surgery.")
        return seconds


def _promised_seconds(container: Any, stream: Any) -> float:
    """The length in the header, which a copy that was cut short still carries."""
    if container.format.name == "avi":  # FFmpeg scales an AVI's duration to the file's size
        return stream.frames * stream.time_base
    return (container.duration or 0) / av.time_base


def each_second(path: Path, seconds: int) -> Iterator[Tensor]:
    """The picture on screen at 0, 1, 2 ... seconds from the first, [3, H, W]. Never a later one."""
    with _opened(path) as (container, stream):
        stream.codec_context.thread_type = "AUTO"
        second, start, shown = 0, None, None
        for frame in container.decode(stream):
            if frame.time is None:
                raise _undecodable(path, "a frame has no timestamp")
            start = frame.time if start is None else start
            while shown is not None and second < min(frame.time - start - ROUNDING, seconds):
                yield _upright(shown)
                second += 1
            shown = frame
        if shown is None or seconds - second > 2 + (shown.duration or 0) * shown.time_base:
            raise _undecodable(path, f"its pictures stop after {second} s of {seconds} s")
        for _ in range(second, seconds):
            yield _upright(shown)


def _upright(frame: Any) -> Tensor:
    pixels = torch.from_numpy(frame.to_ndarray(format="rgb24")).permute(2, 0, 1)
    return pixels.rot90(round(frame.rotation / 90), dims=(1, 2)) if frame.rotation else pixels


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    try:
        # A playlist can pose as a video, and must not make FFmpeg fetch anything.
        options = {"protocol_whitelist": "file"}
        with av.open(str(path.resolve()), options=options) as container:
            if not container.streams.video:
                raise _undecodable(path, "it has no video stream")
            yield container, container.streams.best("video")
    except av.FFmpegError as error:
        raise _undecodable(path, error.strerror) from error


def _undecodable(path: Path, cause: object) -> UserError:
    return UserError(f"{path} cannot be decoded ({cause}). Copy it again, or take it out.")
