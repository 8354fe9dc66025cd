"""Fetching and loading pretrained weights. A failure is an error, never a random start."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.models import WeightsEnum

from surgsafe.errors import UserError

HUB_REMEDY = "Connect to huggingface.co once, or copy its cache (HF_HOME) to this machine."


@contextmanager
def fetching(what: str, remedy: str) -> Iterator[None]:
    """Turn whatever a model hub's client raises into a message."""
    try:
        yield
    except Exception as error:
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise UserError(f"Could not fetch {what} ({cause}). {remedy}") from error


def read_weights(path: Path) -> dict[str, Tensor]:
    with fetching(f"the weights in {path}", "Give a whole .safetensors or .pth state dict."):
        if path.suffix == ".safetensors":
            return load_file(path)
        return dict(_tensors(torch.load(path, map_location="cpu", weights_only=True)))


def _tensors(stored: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, Tensor]]:
    """A training checkpoint nests its weights, under keys such as `state_dict`."""
    for key, value in stored.items():
        if isinstance(value, Tensor):
            yield f"{prefix}{key}", value
        elif isinstance(value, Mapping):
            yield from _tensors(value, f"{prefix}{key}.")


def torchvision_weights(
    source: WeightsEnum, copy: Path | None, setting: str = "detector.weights"
) -> dict[str, Tensor]:
    if copy:
        return read_weights(copy)
    remedy = f"Download {source.url} elsewhere and pass {setting}=FILE."
    with fetching(f"torchvision's {source}", remedy):
        return dict(source.get_state_dict(check_hash=True, weights_only=True))


def under(prefix: str, state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The part of a state dict that belongs to one submodule."""
    start = f"{prefix}."
    return {key.removeprefix(start): state[key] for key in state if key.startswith(start)}


def load_strictly(module: nn.Module, state: Mapping[str, Tensor], source: object) -> None:
    try:
        module.load_state_dict(state)
    except RuntimeError as error:
        mismatch = " ".join(str(error).split())[:300]
        raise UserError(
            f"The weights from {source} do not fit this network: {mismatch}... "
            "Use weights that were saved from the same architecture."
        ) from error
