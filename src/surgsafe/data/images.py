"""Reading a frame's image and masks from disk."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pycocotools.mask as coco_mask
import torch
from PIL import ExifTags, Image, ImageOps
from torch import Tensor
from torchvision.transforms.v2.functional import pil_to_tensor

from surgsafe.data.records import Instance, Outline, RunLengths
from surgsafe.limits import check_pixels
from surgsafe.structures import CLASSES, IGNORED, Size

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"}


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    with Image.open(path) as image:
        check_pixels(path, image.height, image.width)
        yield image


def read_image(path: Path) -> Tensor:
    with open_image(path) as image:
        return upright_rgb(image)


def upright_rgb(image: Image.Image) -> Tensor:
    """As a viewer or a labelling tool shows it."""
    upright = ImageOps.exif_transpose(image)
    if upright.mode.startswith("I;16"):  # which `convert` would clip to white
        upright = upright.point(lambda level: level / 257)
    return pil_to_tensor(upright.convert("RGB"))


def upright_size(image: Image.Image) -> Size:
    is_on_its_side = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    return (image.width, image.height) if is_on_its_side else (image.height, image.width)


def read_semantic(path: Path) -> Tensor:
    """Class indices, [H, W]. A value that is no class becomes IGNORED."""
    with open_image(path) as image:
        channels = pil_to_tensor(image).long()
    values = channels[0]
    if len(channels) >= 3 and (channels[:3] != values).any():  # some copies repeat the values
        raise ValueError(f"{path} is in colours, and should hold each pixel's class number")
    return torch.where(values < len(CLASSES), values, IGNORED).to(torch.uint8)


def instance_masks(instances: Sequence[Instance], size: Size) -> Tensor:
    """[n, H, W], bool, for an image of `size`."""
    masks = np.zeros((len(instances), *size), dtype=bool)
    for mask, instance in zip(masks, instances, strict=True):
        if instance.outline is None:
            raise ValueError(f"a {CLASSES[instance.label]} has a box but no mask")
        mask[:] = _rasterise(instance.outline, size)
    return torch.from_numpy(masks)


def _rasterise(outline: Outline, size: Size) -> np.ndarray:
    if not isinstance(outline, RunLengths):
        polygons = [polygon for polygon in outline if len(polygon) >= 6]
        if not polygons:
            raise ValueError("a polygon has fewer than three points")
        # Drawing takes memory in proportion to a polygon's length, wherever it lies.
        if not all(abs(value) <= 2 * max(size) for polygon in polygons for value in polygon):
            raise ValueError("a polygon lies far outside the image")
        return coco_mask.decode(coco_mask.merge(coco_mask.frPyObjects(polygons, *size)))
    if outline.size != size:
        raise ValueError(f"a mask is {outline.size} pixels, but the image is {size}")
    encoded = {"size": list(size), "counts": outline.counts}
    if isinstance(outline.counts, list):
        if sum(outline.counts) != size[0] * size[1] or min(outline.counts) < 0:
            raise ValueError("a mask's run lengths do not add up to its size")
        return coco_mask.decode(coco_mask.frPyObjects(encoded, *size))
    # pycocotools leaves any pixels after the last run as it found them in memory.
    mask = coco_mask.decode(encoded) > 0
    if coco_mask.encode(np.asfortranarray(mask))["counts"].decode() != outline.counts:
        raise ValueError("a mask's run lengths do not add up to its size")
    return mask
