"""Recordings as hospitals make them. Each frame shows its own time, as a row of binary digits."""

from fractions import Fraction

import av
import numpy as np

BITS = 10


def picture_at(time, size):
    """Quarter seconds in the top strip, over a scene that changes with each second."""
    height, width = size
    coarse = np.random.default_rng(int(time)).integers(40, 216, (6, 8, 3), np.uint8)
    picture = coarse[np.arange(height) * 6 // height][:, np.arange(width) * 8 // width]
    digits = int(time * 4 + 1e-6) >> np.arange(BITS) & 1
    picture[: height // 4] = 255 * digits[np.arange(width) * BITS // width, None]
    return picture


def time_shown(picture):
    """Of a [3, H, W] frame."""
    _, height, width = picture.shape
    digits = [picture[1, height // 8, (2 * bit + 1) * width // (2 * BITS)] for bit in range(BITS)]
    return sum(int(digit > 128) << bit for bit, digit in enumerate(digits)) / 4


def record(
    path, seconds=6, rate=25, times=None, size=(90, 160), codec="libx264", start=0,
    rotation=0, sound=False, black=(), options=None, encoding=None,
):  # fmt: skip
    times = np.arange(round(seconds * rate)) / float(rate) if times is None else times
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=rate, options={"g": "25", "sc_threshold": "0"})
        stream.codec_context.height, stream.codec_context.width = (
            size[::-1] if rotation % 180 else size
        )
        stream.codec_context.qmax = 12
        if path.suffix != ".avi" and codec == "libx264":
            stream.codec_context.time_base = Fraction(1, 30_000)
        if codec == "libx264":
            stream.codec_context.options |= {"preset": "superfast"} | (encoding or {})
        if rotation:
            stream.set_display_rotation(rotation)
        audio = container.add_stream("mp2", rate=16_000, layout="mono") if sound else None
        tick = stream.codec_context.time_base or 1 / Fraction(rate)
        for time in times:
            picture = picture_at(time, size) * (int(time) not in black)
            turned = np.ascontiguousarray(np.rot90(picture, -rotation // 90))
            frame = av.VideoFrame.from_ndarray(turned, format="rgb24")
            frame.pts, frame.time_base = round((start + time) / tick), tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if audio:
            hush = np.zeros((1, 16_000 * (seconds + 3)), np.int16)
            frame = av.AudioFrame.from_ndarray(hush, "s16", "mono")
            frame.sample_rate, frame.pts = 16_000, 0
            container.mux(audio.encode(frame))
    return path


def damage(path, start, stop):
    """Overwrite the pictures from `start` to `stop` seconds with zeros."""
    with av.open(str(path)) as container:
        places = [p.pos for p in container.demux(video=0) if p.size]
    content, first, last = (
        bytearray(path.read_bytes()),
        places[int(start * 25)],
        places[int(stop * 25)],
    )
    content[first + 9 : last + 9] = bytes(last - first)
    path.write_bytes(content)
