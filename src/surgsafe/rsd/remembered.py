"""What a model remembers of its training videos, stored with its weights."""

from typing import Any

import torch
from torch import Tensor, nn


class Remembered(nn.Module):
    """A tensor whose shape is known only once there is data."""

    value: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("value", torch.empty(0))

    def set(self, value: Any) -> None:
        self.value = torch.as_tensor(value, device=self.value.device).clone()

    def numpy(self) -> Any:
        return self.value.cpu().numpy().copy()

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        self.set(state.get(f"{prefix}value", self.value))
        super()._load_from_state_dict(state, prefix, *rest)
