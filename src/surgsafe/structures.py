"""The records that pass between the parts of the library.

A box is (x1, y1, x2, y2) in pixels of the image that it goes with. An image is uint8 RGB.
Frames hold different numbers of objects and edges, so batches are padded: B frames, N object
slots, M edge slots. Every record says which of its slots are `valid`.
"""

from collections.abc import Mapping
from typing import NamedTuple

from torch import Tensor

CLASSES = (
    "background",
    "cystic_plate",
    "calot_triangle",
    "cystic_artery",
    "cystic_duct",
    "gallbladder",
    "tool",
)
RELATIONS = ("none", "left-right", "up-down", "inside-outside")
CRITERIA = {"c1": "two structures", "c2": "hepatocystic triangle", "c3": "cystic plate"}
IGNORED = 255  # in a semantic mask: a pixel that is neither trained on nor scored

Size = tuple[int, int]  # height, width


def size_of(images: Tensor) -> Size:
    return images.shape[-2], images.shape[-1]


def is_achieved(votes: Tensor) -> Tensor:
    """The majority's verdict, from the share of raters who saw a criterion achieved."""
    return votes >= 0.5


class Objects(NamedTuple):
    """The annotated objects of a batch."""

    boxes: Tensor  # [B, N, 4]
    labels: Tensor  # [B, N], indices into CLASSES; 0 is padding
    masks: Tensor | None = None  # [B, N, H, W], bool
    semantic: Tensor | None = None  # [B, H, W], indices into CLASSES, or IGNORED

    @property
    def valid(self) -> Tensor:
        return self.labels > 0

    @property
    def known_pixels(self) -> Tensor:
        """[B, H, W], bool: the pixels to train and score on."""
        assert self.semantic is not None
        return self.semantic != IGNORED


class Frames(NamedTuple):
    """A batch of frames with whatever labels they have."""

    images: Tensor  # [B, 3, H, W]
    keys: Tensor  # [B, 2], video and frame number
    stored_sizes: Tensor  # [B, 2], height and width before resizing
    votes: Tensor  # [B, 3], share of raters per criterion; NaN without a CVS label
    annotated: Tensor  # [B], bool; if false, `objects` is empty because nobody looked
    objects: Objects

    def without_pixels(self) -> "Frames":
        """A light copy to keep for scoring: the images keep their size and lose their channels."""
        return self._replace(images=self.images[:, :0].clone())


class Detections(NamedTuple):
    """What a detector found, best first."""

    boxes: Tensor  # [B, N, 4]
    labels: Tensor  # [B, N], indices into CLASSES; 0 is padding
    scores: Tensor  # [B, N]
    probabilities: Tensor  # [B, N, len(CLASSES)]
    masks: Tensor | None = None  # [B, N, side, side], probabilities across each box
    semantic: Tensor | None = None  # [B, H, W], from a detector that labels pixels, with N = 0
    origins: Mapping[str, Tensor] = {}  # whatever its detector needs to find each object again

    @property
    def valid(self) -> Tensor:
        return self.labels > 0

    def only(self, kept: Tensor) -> "Detections":
        """Turn all slots but `kept` [B, N] into padding."""
        return self._replace(
            boxes=self.boxes * kept[..., None],
            labels=self.labels * kept,
            scores=self.scores * kept,
            probabilities=self.probabilities * kept[..., None],
            masks=None if self.masks is None else self.masks * kept[..., None, None],
        )


class Edges(NamedTuple):
    """Undirected edges, each listed once."""

    pairs: Tensor  # [B, M, 2], object slots
    valid: Tensor  # [B, M], bool


class LatentGraph(NamedTuple):
    """Equation 8: a box, class scores and visual features for each node and each edge."""

    nodes: Detections
    node_features: Tensor  # [B, N, F]
    edges: Edges
    edge_boxes: Tensor  # [B, M, 4]
    edge_logits: Tensor  # [B, M, len(RELATIONS)]
    edge_features: Tensor  # [B, M, F]
    pair_scores: Tensor | None  # [B, N, N], the logits by which edges were chosen, if they were
