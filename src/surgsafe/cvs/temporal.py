"""A causal head over the last seconds, on top of any trained CVS method."""

from typing import Annotated

import torch
import torch.nn.functional as F
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from surgsafe.cvs.base import Assessment, CVSMethod, TwoPartMethod
from surgsafe.settings import Fraction
from surgsafe.structures import CRITERIA


class TemporalCVS(TwoPartMethod):
    """A GRU reads a window that ends with the frame, and corrects the frozen method's logits.

    The correction starts at zero, so training starts from the method's own scores.

    Args:
        history: Seconds before the frame. Nothing older has any effect.
    """

    was_present: Tensor  # for each second of the window, in any training frame

    def __init__(
        self,
        method: CVSMethod,
        history: Annotated[int, Field(ge=1, le=600)] = 14,
        hidden: PositiveInt = 128,
        dropout: Fraction = 0.3,
    ) -> None:
        super().__init__()
        self.method, self.history = method.requires_grad_(False), history
        width = len(CRITERIA) + method.embedding_width
        self.summary = nn.Sequential(
            nn.Dropout(dropout), nn.Linear(width, hidden), nn.LayerNorm(hidden)
        )
        self.gru = nn.GRU(len(CRITERIA) + hidden + 1, hidden, batch_first=True)
        self.correction = nn.Linear(hidden, len(CRITERIA), bias=False)
        nn.init.zeros_(self.correction.weight)
        self.register_buffer("was_present", torch.zeros(history + 1, 1, dtype=torch.bool))

    def forward(self, images: Tensor) -> Assessment:
        """Frames that are not known to follow one another get the method's own verdict."""
        return self.method(images)

    def without_structures(self, images: Tensor) -> Tensor | None:
        return self.method.without_structures(images)

    def follow(self, images: Tensor, past: Tensor | None) -> tuple[Assessment, Tensor]:
        assessment = self.method(images)
        features = _features(assessment)
        if past is None:
            past = features.new_full((self.history, features.shape[1]), torch.nan)
        seconds = torch.cat([past, features])
        logits = self.judge(seconds.unfold(0, self.history + 1, 1).mT)
        return assessment._replace(logits=logits), seconds[-self.history :]

    def skip(self, seconds: int, past: Tensor | None) -> Tensor | None:
        return None if past is None else F.pad(past, (0, 0, 0, seconds), value=torch.nan)[seconds:]

    def embed(self, images: Tensor) -> Tensor:
        return _features(self.method(images))

    def judge(self, windows: Tensor) -> Tensor:
        is_present = ~windows[..., :1].isnan()
        if self.training:
            self.was_present |= is_present.any(dim=0)
        is_present = is_present & self.was_present  # it cannot read what it never learned to
        features = windows.nan_to_num()
        logits = features[..., : len(CRITERIA)]
        inputs = torch.cat([logits, self.summary(features), is_present], dim=-1)
        outputs, _ = self.gru(inputs * is_present)
        return logits[:, -1] + self.correction(outputs[:, -1])


def _features(assessment: Assessment) -> Tensor:
    embedding = [] if assessment.embedding is None else [assessment.embedding]
    return torch.cat([assessment.logits, *embedding], dim=1)
