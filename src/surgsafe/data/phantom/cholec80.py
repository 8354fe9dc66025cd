"""Writing generated surgeries in the official layout of Cholec80."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np
from PIL import Image

from surgsafe.data.phantom import mark_as_generated
from surgsafe.data.phantom.scene import Patient, frame_size
from surgsafe.data.surgeries.phases import FRAME_RATE, PHASES
from surgsafe.errors import UserError
from surgsafe.files import atomic_folder
from surgsafe.progress import progress_bar
from surgsafe.structures import Size

SHARES = np.array([5, 40, 8, 28, 5, 8, 6]) / 100  # of a typical surgery, for each phase
# What lights each phase, so that phases can be told apart
CASTS = np.array([(9, 9, 9), (9, 1, 1), (1, 1, 9), (9, 6, 0), (1, 9, 9), (5, 0, 5), (0, 0, 0)]) * 28
SHORTEST = 130  # seconds


def write_phantom(
    out: Path, videos: int = 16, seconds: int = 300, height: int = 64, seed: int = 0
) -> None:
    """Surgeries of about `seconds`, each at its own pace, at one frame a second."""
    if not (3 <= videos <= 80 and SHORTEST <= seconds <= 7200 and seed >= 0):
        raise UserError(f"Choose 3-80 videos, {SHORTEST}-7200 seconds and a seed of 0 or more.")
    size = frame_size(height)
    with atomic_folder(out) as root:
        mark_as_generated(root)
        for folder in ("videos", "phase_annotations"):
            (root / folder).mkdir()
        for video in progress_bar("Drawing", range(1, videos + 1)):
            rng, name = np.random.default_rng([seed, video]), f"video{video:02d}"
            timeline = _timeline(seconds, rng)
            _write_video(root / "videos" / f"{name}.mp4", _film(timeline, size, rng), size)
            _write_phases(root / "phase_annotations" / f"{name}-phase.txt", timeline)


def _timeline(seconds: int, rng: np.random.Generator) -> np.ndarray:
    lengths = seconds * SHARES * rng.lognormal(0, 0.25) * rng.lognormal(0, 0.3, len(PHASES))
    lengths *= max(1, SHORTEST / lengths.sum())
    return np.repeat(np.arange(len(PHASES)), np.ceil(lengths).astype(int))


def _film(timeline: np.ndarray, size: Size, rng: np.random.Generator) -> Iterator[Image.Image]:
    patient = Patient.random(rng)
    dissected = np.cumsum(timeline == 1) / np.sum(timeline == 1)
    for phase, progress in zip(timeline, dissected, strict=True):
        cast = Image.new("RGB", size[::-1], tuple(CASTS[phase].tolist()))
        yield Image.blend(patient.draw(progress, size, rng).image, cast, 0.25)


def _write_video(path: Path, pictures: Iterable[Image.Image], size: Size) -> None:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate=1)
        stream.codec_context.height, stream.codec_context.width = size
        stream.codec_context.qmax = 4  # its default rate would turn the drawing into blocks
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_image(picture)))
        container.mux(stream.encode())


def _write_phases(path: Path, timeline: np.ndarray) -> None:
    """A row for each frame at 25 a second, and one more, as in the official files."""
    per_frame = [*timeline.repeat(FRAME_RATE), timeline[-1]]
    rows = (f"{frame}\t{PHASES[phase]}\n" for frame, phase in enumerate(per_frame))
    path.write_text("Frame\tPhase\n" + "".join(rows))
