"""Frames as users hand them over, and whether there is anything to see in them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torchvision.transforms.v2.functional import resize

from surgsafe.data.images import open_image, upright_rgb
from surgsafe.errors import UserError
from surgsafe.structures import Size

Picture = Tensor | np.ndarray | Image.Image | Path | str
Pictures = Picture | Iterable[Picture]  # an array may also hold several

DARK, PALE = 24, 180  # grey levels: the brightest black, and the darkest white
ALIKE = 12  # the spread of a flat colour
LEAST_CONTENT = 0.05  # of a frame, so that a caption on a blank screen is no picture


def each_frame(pictures: Pictures) -> Iterable[Tensor]:
    """uint8 RGB, [3, H, W] each."""
    is_array = isinstance(pictures, Tensor | np.ndarray)
    is_one = isinstance(pictures, Picture) or not isinstance(pictures, Iterable)
    if is_one and not (is_array and pictures.ndim == 4):  # type: ignore[union-attr]
        return [_as_frame(pictures)]  # type: ignore[arg-type]
    return map(_as_frame, pictures)  # type: ignore[arg-type]


def resized(frames: list[Tensor], size: Size) -> Tensor:
    """Stretched to a network's input, as the frames that it learned from were."""
    return torch.stack([resize(frame, list(size)) for frame in frames])


def is_blank(frame: Tensor) -> bool:
    """Black, one flat colour or colour bars, as when a recorder hides what is outside the body."""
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
    above = frame.index_select(1, (torch.arange(frame.shape[1]) - 1).clamp(min=0)).flatten(1)
    is_pure = (pixels.amin(dim=0) <= DARK) | (pixels.amin(dim=0) >= PALE)
    is_bar = is_pure & ((pixels - above.long()).abs().amax(dim=0) <= 1)  # of a test card
    content = lit * ((pixels - medians).abs().amax(dim=0) > ALIKE) * ~is_bar
    return content.float().mean() < LEAST_CONTENT


def _as_frame(picture: Picture) -> Tensor:
    if isinstance(picture, Path | str):
        try:
            with open_image(Path(picture)) as image:
                return _as_frame(image)
        except (OSError, SyntaxError, Image.DecompressionBombError) as error:
            raise UserError(
                f"{picture} is not a readable image ({error}). Videos go to `surgsafe predict`."
            ) from error
    if isinstance(picture, Image.Image):
        return upright_rgb(picture)
    # A copy, since a caller may fill one buffer again and again while a batch gathers.
    frame = picture.to("cpu", copy=True) if isinstance(picture, Tensor) else _from_array(picture)
    has_colours = frame.ndim == 3 and 3 in (frame.shape[0], frame.shape[2])
    if frame.dtype != torch.uint8 or not has_colours or not frame.numel():
        raise UserError(
            f"A frame is {frame.dtype} of shape {list(frame.shape)}. Give uint8 RGB, from 0 to "
            "255, as [H, W, 3] or [3, H, W]."
        )
    return frame if frame.shape[0] == 3 else frame.permute(2, 0, 1)


def _from_array(picture: object) -> Tensor:
    if (array := np.array(picture)).dtype.kind not in "biuf":
        raise UserError(f"A frame is {type(picture).__name__}. Give an array, an image or a path.")
    return torch.from_numpy(array)
