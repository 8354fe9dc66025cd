"""Frames as users hand them over, and whether there is anything to see in them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor
from torchvision.transforms.v2.functional import pil_to_tensor, resize

from surgsafe.data.images import open_image
from surgsafe.errors import UserError
from surgsafe.structures import Size

Picture = Tensor | np.ndarray | Image.Image | Path | str
Pictures = Picture | Iterable[Picture]  # an array may also hold several

DARK, ALIKE = 24, 12  # grey levels: the brightest black, and the spread of a flat colour
LEAST_CONTENT = 0.05  # of a frame, so that a caption on a blank screen is no picture


def each_frame(pictures: Pictures) -> Iterable[Tensor]:
    """uint8 RGB, [3, H, W] each."""
    is_array = isinstance(pictures, Tensor | np.ndarray)
    if isinstance(pictures, Picture) and not (is_array and pictures.ndim == 4):  # type: ignore[union-attr]
        return [_as_frame(pictures)]
    return map(_as_frame, pictures)  # type: ignore[arg-type]


def resized(frames: list[Tensor], size: Size) -> Tensor:
    """Stretched to a network's input, as the frames that it learned from were."""
    return torch.stack([resize(frame, list(size)) for frame in frames])


def is_blank(frame: Tensor) -> bool:
    """Black or one flat colour, as when a recorder hides what is outside the body."""
    return bool(blank_flag(frame))


def blank_flag(frame: Tensor) -> Tensor:
    """`is_blank` as a tensor, and with no branch on a value or a size, so that it exports."""
    step: Any = torch.sym_max(torch.sym_min(*frame.shape[1:]) // 48, 1)
    for axis in (1, 2):
        frame = frame.index_select(axis, torch.arange((frame.shape[axis] - 1) // step + 1) * step)
    pixels = frame.flatten(1).long()
    lit = (pixels.amax(dim=0) > DARK).long()
    histograms = pixels.new_zeros(3, 256).scatter_add(1, pixels, lit.expand_as(pixels))
    medians = (2 * histograms.cumsum(dim=1) < lit.sum()).sum(dim=1, keepdim=True)
    content = lit * ((pixels - medians).abs().amax(dim=0) > ALIKE)
    return content.float().mean() < LEAST_CONTENT


def _as_frame(picture: Picture) -> Tensor:
    if isinstance(picture, Path | str):
        try:
            with open_image(Path(picture)) as image:
                return _as_frame(image)
        except (OSError, SyntaxError, Image.DecompressionBombError) as error:
            raise UserError(f"{picture} is not a readable image ({error}).") from error
    if isinstance(picture, Image.Image):
        upright = ImageOps.exif_transpose(picture)
        if upright.mode.startswith("I;16"):  # which `convert` would clip to white
            upright = upright.point(lambda level: level / 257)
        return pil_to_tensor(upright.convert("RGB"))
    frame = picture.cpu() if isinstance(picture, Tensor) else torch.from_numpy(np.array(picture))
    has_colours = frame.ndim == 3 and 3 in (frame.shape[0], frame.shape[2])
    if frame.dtype != torch.uint8 or not has_colours or not frame.numel():
        raise UserError(
            f"A frame is {frame.dtype} of shape {list(frame.shape)}. Give uint8 RGB, from 0 to "
            "255, as [H, W, 3] or [3, H, W]."
        )
    return frame if frame.shape[0] == 3 else frame.permute(2, 0, 1)
