"""What all loaded models share: frames go in by batches, and state is carried between them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, Generic, NamedTuple, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from surgsafe.errors import UserError
from surgsafe.inference.frames import Pictures, each_frame, resized
from surgsafe.runs.folder import RunFolder
from surgsafe.structures import Size

Result = TypeVar("Result")
Item = TypeVar("Item")
BATCH = 8


class Member(NamedTuple):
    """One run of a predictor."""

    run: RunFolder
    task: Any
    size: Size  # of its network's input

    def inputs(self, frames: list[Tensor]) -> Tensor:
        return resized(frames, self.size).to(self.task.device)


class Predictor(ABC, Generic[Result]):
    """One trained run, or an ensemble of runs of one kind."""

    can_be_ensemble = False

    def __init__(self, members: list[Member]) -> None:
        if len(members) > 1 and not self.can_be_ensemble:
            raise UserError("Only CVS runs and RSD runs make ensembles. Load these one by one.")
        self.members = members

    def predict(self, frames: Pictures) -> Result:
        """A model with a memory takes the frames as a video's first seconds, in order."""
        return self.stream().predict(frames)

    def stream(self) -> "Stream[Result]":
        """Begin a new video."""
        return Stream(self)

    @abstractmethod
    def advance(self, frames: list[Tensor], second: int, memories: list[Any]) -> Result:
        """The result for frames from `second` on. It updates each member's memory."""

    def skip(self, seconds: int, memories: list[Any]) -> None:
        """Update each member's memory, if it keeps count of seconds without a picture."""


class Stream(Generic[Result]):
    """One video, a frame for each second. It holds only what the model remembers."""

    def __init__(self, predictor: Predictor[Result]) -> None:
        self.predictor, self.second = predictor, 0
        self._memories: list[Any] = [None] * len(predictor.members)

    @torch.no_grad()
    def predict(self, frames: Pictures) -> Result:
        """The result for the next frame, or for the next several."""
        results = []
        for batch in batches(each_frame(frames)):
            result = self.predictor.advance(batch, self.second, self._memories)
            results.append(tree_map(lambda leaf: None if leaf is None else leaf.cpu(), result))
            self.second += len(batch)
        if not results:
            raise UserError("There is no frame to predict on. Give at least one.")
        return tree_map(lambda *parts: None if parts[0] is None else torch.cat(parts), *results)

    def skip(self, seconds: int) -> None:
        """Let seconds pass that have no picture."""
        self.predictor.skip(seconds, self._memories)
        self.second += seconds


def batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, BATCH)):
        yield batch
