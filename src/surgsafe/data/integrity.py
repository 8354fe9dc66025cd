"""Checking that labelled frames can be read, and identifying them by their content."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from surgsafe.data.images import instance_masks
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


def verify(frames: list[Frame], with_masks: bool) -> Verdict:
    with ThreadPoolExecutor() as pool:
        work = pool.map(lambda frame: _verify_frame(frame, with_masks), frames)
        verdicts = list(progress_bar("Checking frames", work, total=len(frames)))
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
        for instance in frame.instances or ():
            _check_box(instance.box, pictures[0].size)
        if with_masks:
            instance_masks(frame.instances or (), pictures[0].size)
    except ValueError as error:
        return Verdict("", [f"{frame.image.name}: {error}. Correct this frame's annotations."])
    instances = None if frame.instances is None else [astuple(one) for one in frame.instances]
    return Verdict(json.dumps([frame.video, frame.number, frame.votes, instances, pictures]), [])


def _check_box(box: tuple[float, float, float, float], size: Size) -> None:
    """A box may stick out a little, and is then clipped. More means that its scale is wrong."""
    if max(box[2] / size[1], box[3] / size[0]) > 1.1 or 0 < max(box) <= 1:
        raise ValueError(f"the box {box} is not in pixels of this {size[1]}x{size[0]} image")


def inspect_image(path: Path) -> _Picture:
    try:
        return _inspect(path, version_of(path))
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise UserError(f"{path} is not a readable image ({error}). Restore the file.") from error


@lru_cache(maxsize=100_000)  # the jobs of a sweep share a process and their frames
def _inspect(path: Path, _version: object) -> _Picture:
    with Image.open(path) as image:
        size = image.height, image.width
        image.draft("L", (1, 1))  # a JPEG is then read to its end at a fraction of the cost
        image.load()
    return _Picture(size, content_hash(path))
