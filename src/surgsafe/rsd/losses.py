"""The losses of the RSD paper (sections 2.1 and 2.4), and temporal coherence."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from surgsafe.rsd.clock import until_the_median


@dataclass(frozen=True)
class SmoothL1:
    """All arguments are times in one unit; `durations` are those of the training videos."""

    def __call__(
        self, estimate: Tensor, elapsed: Tensor, duration: float, durations: Tensor
    ) -> Tensor:
        errors = F.smooth_l1_loss(estimate, duration - elapsed, reduction="none")
        return (self.weight(estimate, elapsed, duration, durations) * errors).mean()

    def weight(
        self, estimate: Tensor, elapsed: Tensor, duration: float, durations: Tensor
    ) -> Tensor:
        return torch.ones_like(estimate)


@dataclass(frozen=True)
class Corridor(SmoothL1):
    """Forgives an estimate between the truth and the median's guess, the more so the earlier."""

    detach_weight: bool = False

    def weight(
        self, estimate: Tensor, elapsed: Tensor, duration: float, durations: Tensor
    ) -> Tensor:
        truth = duration - elapsed
        span = corridor_border(elapsed, duration, durations) - truth
        is_open = span.abs() > 1e-6
        place = (estimate - truth) / torch.where(is_open, span, 1)  # 0 at the truth, 1 at c
        weight = torch.where(is_open & (place >= 0) & (place <= 1), place.square(), 1)
        return weight.detach() if self.detach_weight else weight


def corridor_border(elapsed: Tensor, duration: float, durations: Tensor) -> Tensor:
    """c: the median's guess at the start, and nearly the truth at the end."""
    trust = 1 - 2 / (1 + torch.exp(5 * elapsed / duration))
    return until_the_median(durations, elapsed).lerp(duration - elapsed, trust)


@dataclass(frozen=True)
class TemporalCoherence:
    """Features should change slowly and steadily (Funke et al. 2018): [B, F] each gives [B]."""

    margin: float
    steadiness_weight: float

    def __call__(self, now: Tensor, soon: Tensor, later: Tensor, far: Tensor) -> Tensor:
        slowness = self._contrast(now, soon, far)
        steadiness = self._contrast(now - soon, soon - later, soon - far)
        return slowness + self.steadiness_weight * steadiness

    def _contrast(self, anchor: Tensor, near: Tensor, far: Tensor) -> Tensor:
        return (anchor - near).norm(dim=-1) + (self.margin - (anchor - far).norm(dim=-1)).relu()
