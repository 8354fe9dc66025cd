"""A flip and RandAugment, which boxes and masks follow."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
from pydantic import Field, NonNegativeInt
from torch import Tensor
from torchvision import tv_tensors
from torchvision.transforms.v2 import InterpolationMode
from torchvision.transforms.v2 import functional as F

from surgsafe.boxes import sides
from surgsafe.settings import Fraction
from surgsafe.structures import IGNORED, Objects, Size, size_of

# Each operation takes a signed level: the magnitude, as a fraction of the strongest.
RECOLOURINGS: dict[str, Callable[[Tensor, float], Tensor]] = {
    "auto_contrast": lambda image, _: F.autocontrast(image),
    "equalise": lambda image, _: F.equalize(image),
    "contrast": lambda image, level: F.adjust_contrast(image, 1 + 0.9 * level),
    "saturation": lambda image, level: F.adjust_saturation(image, 1 + 0.9 * level),
    "brightness": lambda image, level: F.adjust_brightness(image, 1 + 0.9 * level),
    "sharpness": lambda image, level: F.adjust_sharpness(image, 1 + 0.9 * level),
}
MOVES: dict[str, Callable[[Size, float], dict[str, Any]]] = {
    "shear_x": lambda _, level: {"shear": [30 * level, 0]},
    "shear_y": lambda _, level: {"shear": [0, 30 * level]},
    "rotate": lambda _, level: {"angle": 30 * level},
    "translate_x": lambda size, level: {"translate": [size[1] * level / 8, 0]},
    "translate_y": lambda size, level: {"translate": [0, size[0] * level / 8]},
}
OPERATIONS = (*RECOLOURINGS, *MOVES)
STILL = {"angle": 0.0, "translate": [0.0, 0.0], "scale": 1.0, "shear": [0.0, 0.0]}


class Step(NamedTuple):
    """One change to a frame: a flip, a zoom or one of `OPERATIONS`."""

    name: str
    level: float = 0  # of a zoom, its factor
    shift: tuple[float, ...] = ()  # of a zoom, in pixels

    def __call__(self, subject: Tensor, size: Size, fill: int | None = None) -> Tensor:
        """Change images of `size` or, if this step moves things, their masks or boxes."""
        if self.name in RECOLOURINGS:
            return RECOLOURINGS[self.name](subject, self.level)
        if self.name == "flip":
            return F.horizontal_flip(subject)
        zoom = {"scale": self.level, "translate": list(self.shift)}
        affine = zoom if self.name == "zoom" else MOVES[self.name](size, self.level)
        options = STILL | affine | {"interpolation": InterpolationMode.BILINEAR, "fill": fill}
        return F.affine(subject, **options)


Steps = list[Step | None]  # as many for each frame, with None where it skips one


@dataclass(frozen=True)
class Augmentation:
    """Draws the changes to a frame.

    Args:
        magnitude: Out of 10. At 8, shear and rotation are 24 degrees and translation is 10%.
        zoom: Scale by a factor between 1 / (1 + zoom) and 1 + zoom, about a random point.
    """

    flip: Fraction = 0.5
    operations: NonNegativeInt = 2
    magnitude: Annotated[float, Field(ge=0, le=10)] = 8
    zoom: Fraction = 0

    def draw(self, size: Size, rng: np.random.Generator) -> Steps:
        steps: Steps = [Step("flip") if rng.random() < self.flip else None]
        if self.zoom:
            scale = (1 + self.zoom) ** rng.uniform(-1, 1)
            shift = (scale - 1) * rng.uniform(-0.5, 0.5, 2) * size[::-1]
            steps.append(Step("zoom", scale, tuple(shift.tolist())))
        for name in rng.choice(OPERATIONS, self.operations):
            steps.append(Step(str(name), float(rng.choice([-1, 1])) * self.magnitude / 10))
        return steps


def change_images(images: Tensor, steps: Sequence[Steps]) -> Tensor:
    """Give each of [B, 3, H, W] its steps, on any device. Frames take a common step together."""
    frames, size = list(images), size_of(images)
    for turn in zip(*steps, strict=True):
        for step in filter(None, set(turn)):
            takers = [index for index, own in enumerate(turn) if own == step]
            changed = step(torch.stack([frames[index] for index in takers]), size)
            for index, frame in zip(takers, changed, strict=True):
                frames[index] = frame
    return torch.stack(frames)


def move_objects(objects: Objects, steps: Steps, size: Size) -> Objects:
    """Let one frame's unbatched objects follow its pixels."""
    for step in steps:
        if step and step.name not in RECOLOURINGS:
            objects = _moved(objects, step, size)
    return drop_degenerate(objects)


def drop_degenerate(objects: Objects) -> Objects:
    kept = (sides(objects.boxes) >= 1).all(dim=1)
    if objects.masks is not None:
        kept &= objects.masks.flatten(1).any(dim=1)
        objects = objects._replace(masks=objects.masks[kept])
    return objects._replace(boxes=objects.boxes[kept], labels=objects.labels[kept])


def _moved(objects: Objects, step: Step, size: Size) -> Objects:
    def follow(masks: Tensor | None, fill: int) -> Tensor | None:
        if masks is None or not masks.numel():
            return masks
        return step(tv_tensors.Mask(masks.byte()), size, fill).to(masks.dtype).as_subclass(Tensor)

    boxes = tv_tensors.BoundingBoxes(objects.boxes, format="XYXY", canvas_size=size)
    return Objects(
        step(boxes, size).as_subclass(Tensor),
        objects.labels,
        follow(objects.masks, fill=0),
        follow(objects.semantic, fill=IGNORED),
    )
