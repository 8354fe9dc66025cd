"""A flip and RandAugment, which boxes and masks follow."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import numpy as np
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


@dataclass(frozen=True)
class Augmentation:
    """Changes one frame, [3, H, W], and its unbatched objects.

    Args:
        magnitude: Out of 10. At 8, shear and rotation are 24 degrees and translation is 10%.
        zoom: Scale by a factor between 1 / (1 + zoom) and 1 + zoom, about a random point.
    """

    flip: Fraction = 0.5
    operations: NonNegativeInt = 2
    magnitude: Annotated[float, Field(ge=0, le=10)] = 8
    zoom: Fraction = 0

    def __call__(
        self, image: Tensor, objects: Objects, rng: np.random.Generator
    ) -> tuple[Tensor, Objects]:
        size = size_of(image)
        if rng.random() < self.flip:
            image, objects = _move(image, objects, lambda x, **_: F.horizontal_flip(x))
        if self.zoom:
            scale = (1 + self.zoom) ** rng.uniform(-1, 1)
            shift = (scale - 1) * rng.uniform(-0.5, 0.5, 2) * size[::-1]
            image, objects = warp(image, objects, scale=scale, translate=shift.tolist())
        for name in rng.choice(OPERATIONS, self.operations):
            level = float(rng.choice([-1, 1])) * self.magnitude / 10
            if name in MOVES:
                image, objects = warp(image, objects, **MOVES[name](size, level))
            else:
                image = RECOLOURINGS[name](image, level)
        return image, drop_degenerate(objects)


def warp(image: Tensor, objects: Objects, **affine: Any) -> tuple[Tensor, Objects]:
    options = STILL | affine | {"interpolation": InterpolationMode.BILINEAR}
    return _move(image, objects, partial(F.affine, **options))


def drop_degenerate(objects: Objects) -> Objects:
    kept = (sides(objects.boxes) >= 1).all(dim=1)
    if objects.masks is not None:
        kept &= objects.masks.flatten(1).any(dim=1)
        objects = objects._replace(masks=objects.masks[kept])
    return objects._replace(boxes=objects.boxes[kept], labels=objects.labels[kept])


def _move(image: Tensor, objects: Objects, move: Callable[..., Tensor]) -> tuple[Tensor, Objects]:
    def follow(masks: Tensor | None, fill: int) -> Tensor | None:
        if masks is None or not masks.numel():
            return masks
        return move(tv_tensors.Mask(masks.byte()), fill=fill).to(masks.dtype).as_subclass(Tensor)

    boxes = tv_tensors.BoundingBoxes(objects.boxes, format="XYXY", canvas_size=size_of(image))
    return move(image, fill=None), Objects(
        move(boxes, fill=None).as_subclass(Tensor),
        objects.labels,
        follow(objects.masks, fill=0),
        follow(objects.semantic, fill=IGNORED),
    )
