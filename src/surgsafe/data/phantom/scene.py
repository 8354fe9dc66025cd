"""A cartoon of the hepatocystic triangle, whose CVS labels follow from what is drawn."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from surgsafe.errors import UserError
from surgsafe.structures import CLASSES, Size

COLOURS = {
    "background": (150, 70, 65),
    "cystic_plate": (225, 200, 190),
    "calot_triangle": (45, 20, 25),
    "cystic_artery": (205, 35, 45),
    "cystic_duct": (195, 200, 120),
    "gallbladder": (95, 150, 140),
    "tool": (150, 155, 170),
}
# The least visible area, as a share of the frame, at which each of three raters is convinced.
RATERS = np.array([0.003, 0.005, 0.007])
EVIDENCE = (("cystic_duct", "cystic_artery"), ("calot_triangle",), ("cystic_plate",))


def frame_size(height: int) -> Size:
    """Even sides in the proportions of the real frames."""
    if not 64 <= height <= 1080:
        raise UserError(f"The height is {height}. Choose 64-1080 pixels.")
    return 2 * round(height / 2), 2 * round(height * 854 / 480 / 2)


class Scene(NamedTuple):
    image: Image.Image
    labels: list[int]
    masks: list[np.ndarray]  # the visible pixels of each object

    @classmethod
    def black(cls, size: Size) -> "Scene":
        return cls(Image.new("RGB", size[::-1]), [], [])

    def votes(self) -> list[float]:
        """The share of raters who see enough of every structure that a criterion is about."""
        area = dict.fromkeys(CLASSES, 0.0)
        for label, mask in zip(self.labels, self.masks, strict=True):
            area[CLASSES[label]] += mask.mean()
        return [float((min(map(area.get, names)) >= RATERS).mean()) for names in EVIDENCE]  # type: ignore[type-var]


@dataclass(frozen=True)
class Patient:
    """What stays the same through a video."""

    tint: np.ndarray
    exposed_at: np.ndarray  # the progress at which artery, triangle and plate begin to show

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Patient":
        return cls(rng.normal(0, 12, 3), rng.uniform(0.2, 0.7, 3))

    def draw(self, progress: float, size: Size, rng: np.random.Generator) -> Scene:
        """The view at `progress` (0 to 1) through the dissection."""
        shapes = self._anatomy(progress) + [_tool(rng) for _ in range(rng.integers(3))]
        view, origin = _camera(size, rng)
        owners = Image.new("L", size[::-1])
        for owner, (_, corners) in enumerate(shapes, start=1):
            ImageDraw.Draw(owners).polygon((corners @ view + origin).ravel().tolist(), owner)
        owner_of_pixel = np.asarray(owners)

        palette = np.array([COLOURS["background"], *(COLOURS[name] for name, _ in shapes)])
        palette = (palette + self.tint + rng.normal(0, 8, palette.shape)) * rng.uniform(0.75, 1.1)
        flat = Image.fromarray(palette.clip(0, 255).astype(np.uint8)[owner_of_pixel])
        mottling = Image.fromarray(rng.integers(0, 255, (9, 16, 3), np.uint8)).resize(flat.size)
        image = Image.blend(flat, mottling, 0.15).filter(ImageFilter.BoxBlur(1))

        masks = [owner_of_pixel == owner for owner in range(1, len(shapes) + 1)]
        seen = [index for index, mask in enumerate(masks) if mask.mean() > 0.001]
        return Scene(image, [CLASSES.index(shapes[i][0]) for i in seen], [masks[i] for i in seen])

    def _anatomy(self, progress: float) -> list[tuple[str, np.ndarray]]:
        """Polygons from back to front, in frame heights from the middle of the view."""
        artery, triangle, plate = ((progress - self.exposed_at) * 6).clip(0, 1)
        opening = np.array([[0, -0.14], [-0.15, 0.12], [0.15, 0.12]])
        shapes = [
            ("cystic_plate", _ellipse((0.4, -0.05), 0.17 * plate, 0.13 * plate)),
            ("calot_triangle", np.array([0, 0.2]) + triangle * opening),
            ("cystic_duct", _band((-0.1, -0.05), (-0.3, 0.38), 0.1)),
            ("cystic_artery", _band((0.08, -0.05), (0.28, 0.36), 0.07 * artery)),
            ("gallbladder", _ellipse((-0.03, -0.23), 0.33, 0.22)),
        ]
        hidden = {
            "cystic_artery": not artery,
            "calot_triangle": not triangle,
            "cystic_plate": not plate,
        }
        return [shape for shape in shapes if not hidden.get(shape[0])]


def _camera(size: Size, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A matrix and an offset that take scene coordinates to pixels."""
    height, width = size
    angle, zoom = rng.uniform(-0.35, 0.35), rng.uniform(0.8, 1.15)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return zoom * height * turn, rng.uniform([0.35, 0.42], [0.65, 0.58]) * [width, height]


def _tool(rng: np.random.Generator) -> tuple[str, np.ndarray]:
    side = rng.choice([-1, 1])
    port, tip = (
        (1.6 * side, rng.uniform(-0.5, 0.6)),
        (side * rng.uniform(0.1, 0.5), rng.normal(0, 0.2)),
    )
    return "tool", _band(port, tip, 0.11)


def _ellipse(centre: tuple[float, float], x_radius: float, y_radius: float) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    return np.array(centre) + np.stack([x_radius * np.cos(angles), y_radius * np.sin(angles)], 1)


def _band(start: tuple[float, float], end: tuple[float, float], width: float) -> np.ndarray:
    dx, dy = np.subtract(end, start)
    across = np.array([-dy, dx]) * width / 2 / np.hypot(dx, dy)
    return np.array([start + across, end + across, end - across, start - across])
