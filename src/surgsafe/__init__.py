"""The Critical View of Safety, and the time left, from gallbladder surgery video."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from surgsafe.inference.graphs import load_graphs, save_graphs
    from surgsafe.inference.loading import load

__all__ = ["load", "load_graphs", "save_graphs"]


def __getattr__(name: str) -> Any:
    """Import PyTorch only on first use, so that the command's help is quick."""
    if name not in __all__:
        raise AttributeError(f"module 'surgsafe' has no attribute '{name}'")
    module = "loading" if name == "load" else "graphs"
    return getattr(import_module(f"surgsafe.inference.{module}"), name)
