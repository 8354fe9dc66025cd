"""Frames with predictions painted in: tinted masks for the report, and the annotated video."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import torch
from PIL import Image, ImageDraw, ImageFont, ImageOps
from torch import Tensor
from torchvision.transforms.v2.functional import to_pil_image
from torchvision.utils import draw_segmentation_masks

from surgsafe.data.footage import clock
from surgsafe.inference.case import Second
from surgsafe.inference.results import Scene
from surgsafe.layout import class_layout
from surgsafe.reports.overlay import CLASS_COLOURS, boxes_of, links_of, shown
from surgsafe.structures import CRITERIA, size_of

VIDEO_SIZE, CAPTION_HEIGHT = (854, 480), 96  # width and height of the picture; of the text below


def with_masks(picture: Tensor, scene: Scene | None) -> Image.Image:
    """`picture` is the scene's one frame, at any size."""
    found = scene.detections if scene else None
    if scene and found and (found.masks is not None or found.semantic is not None):
        found = found.only(shown(found))
        height, width = scene.sizes[0].tolist()
        classes = class_layout(found, (height, width), size_of(picture))[0].bool()
        picture = draw_segmentation_masks(picture, classes, 0.35, list(CLASS_COLOURS))
    return to_pil_image(picture)


def filmed(seconds: Iterable[Second], path: Path) -> Iterator[Second]:
    """Pass the seconds on, and write each as a frame of a video at one frame a second."""
    with av.open(str(path), "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate=1, options={"preset": "veryfast"})
        stream.codec_context.width = VIDEO_SIZE[0]
        stream.codec_context.height = VIDEO_SIZE[1] + CAPTION_HEIGHT
        for second in seconds:
            container.mux(stream.encode(av.VideoFrame.from_image(_annotated(second))))
            yield second
        container.mux(stream.encode())


def _annotated(second: Second) -> Image.Image:
    scene = second.cvs.scene if second.cvs else None
    picture = with_masks(
        second.frame if second.has_picture else torch.zeros_like(second.frame), scene
    )
    if scene:
        pen, unit = ImageDraw.Draw(picture), max(picture.height // 240, 1)
        for link in links_of(scene.detections, scene.graph):
            pen.line([tuple(point) for point in link.points], "white", unit)
        for box in boxes_of(scene.detections):
            pen.rectangle(box.corners, outline=box.colour, width=unit)
            corner = box.corners[0] + 2 * unit, box.corners[1] + unit
            pen.text(corner, box.name, box.colour, ImageFont.load_default(8 * unit))
    page = Image.new("RGB", (VIDEO_SIZE[0], VIDEO_SIZE[1] + CAPTION_HEIGHT))
    page.paste(ImageOps.pad(picture, VIDEO_SIZE))
    ImageDraw.Draw(page).text((10, VIDEO_SIZE[1] + 10), _caption(second), font_size=20, spacing=8)
    return page


def _caption(second: Second) -> str:
    time, criteria = clock(second.number), ""
    if second.rsd:
        time += "     about {:.0f} min left ({:.0f} to {:.0f})".format(*torch.cat(second.rsd))
    if second.cvs:
        each = zip(
            CRITERIA.values(), second.cvs.probabilities[0], second.cvs.achieved[0], strict=True
        )
        criteria = "     ".join(f"{name} {p:.0%}{' (met)' * bool(met)}" for name, p, met in each)
    return f"{time}\n{criteria}\nResearch software, not a medical device."
