"""Checking that labelled frames can be read, and identifying them by their content."""

import hashlib
import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from surgsafe.data.frames.stills import origin_of
from surgsafe.data.identity import SIDE, Look, look_of, marks_of
from surgsafe.data.images import instance_masks, open_image, read_semantic, upright_size
from surgsafe.data.records import Frame, count_positives
from surgsafe.errors import UserError
from surgsafe.files import content_hash, version_of
from surgsafe.progress import progress_bar
from surgsafe.structures import CRITERIA, Size


class _Picture(NamedTuple):
    size: Size
    content: str


class Verdict(NamedTuple):
    fingerprint: str  # the same wherever the files lie, and different if any pixel or label is
    problems: list[str]


def verify(
    frames: list[Frame], with_masks: bool, histories: Sequence[Sequence[Path | None]] = ()
) -> Verdict:
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:  # more would fight for the GIL
        work = pool.map(lambda frame: _verify_frame(frame, with_masks), frames)
        verdicts = list(progress_bar("Checking frames", work, total=len(frames)))
        work = pool.map(_verify_history, histories)
        verdicts += progress_bar("Checking earlier frames", work, total=len(histories))
    fingerprint = hashlib.sha256("".join(verdict.fingerprint for verdict in verdicts).encode())
    problems = [problem for verdict in verdicts for problem in verdict.problems]
    return Verdict(fingerprint.hexdigest(), problems)


def unlearnable_criteria(split: str, frames: list[Frame]) -> list[str]:
    """A criterion needs both outcomes in a split to be learned from or scored on it."""
    return [
        f"The {split} split has no {'negative' if count else 'positive'} frame for "
        f"{code.upper()} ({name}). Add videos to the split, so that it has both outcomes."
        for (code, name), count in zip(CRITERIA.items(), count_positives(frames), strict=True)
        if frames and count in (0, len(frames))
    ]


def _verify_frame(frame: Frame, with_masks: bool) -> Verdict:
    pictures = []
    for path in filter(None, [frame.image, frame.semantic]):
        try:
            pictures.append(inspect_image(path))
        except UserError as error:
            return Verdict("", [str(error)])
    try:
        if pictures[-1].size != pictures[0].size:
            raise ValueError(f"{frame.semantic} has another size than the image")
        if frame.semantic:
            read_semantic(frame.semantic)
        for instance in frame.instances or ():
            _check_box(instance.box, pictures[0].size)
        if with_masks:
            instance_masks(frame.instances or (), pictures[0].size)
    except ValueError as error:
        return Verdict("", [f"{frame.image.name}: {error}. Correct this frame's annotations."])
    instances = None if frame.instances is None else [astuple(one) for one in frame.instances]
    return Verdict(json.dumps([frame.video, frame.number, frame.votes, instances, pictures]), [])


def _verify_history(images: Sequence[Path | None]) -> Verdict:
    try:
        return Verdict(json.dumps([path and inspect_image(path) for path in images]), [])
    except UserError as error:
        return Verdict("", [str(error)])


def _check_box(box: tuple[float, float, float, float], size: Size) -> None:
    """A box may stick out a little, and is then clipped. More means that its scale is wrong."""
    fractions = [value / side for value, side in zip(box, size[::-1] * 2, strict=True)]
    if not all(-0.1 <= fraction <= 1.1 for fraction in fractions) or 0 < max(box) <= 1:
        raise ValueError(f"the box {box} is not in pixels of this {size[1]}x{size[0]} image")


def inspect_image(path: Path) -> _Picture:
    return _inspected(path)[0]


def is_readable(path: Path) -> bool:
    try:
        inspect_image(path)
    except UserError:
        return False
    return True


def marks_of_images(paths: Sequence[Path]) -> list[str]:
    """Of one video's images."""
    pictures, looks = zip(*map(_inspected, paths), strict=True)
    return marks_of(looks, [picture.content for picture in pictures])


def _inspected(path: Path) -> tuple[_Picture, Look]:
    try:
        return _inspect(path, version_of(path))
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise UserError(f"{path} is not a readable image ({error}). Restore the file.") from error


@lru_cache(maxsize=200_000)  # the jobs of a sweep share a process and their frames
def _inspect(path: Path, _version: object) -> tuple[_Picture, Look]:
    with open_image(path) as image:
        size = upright_size(image)
        image.draft("L", (SIDE, SIDE))  # a JPEG is then read to its end at a fraction of the cost
        look = look_of(image)
    return _Picture(size, origin_of(path) or content_hash(path)), look
