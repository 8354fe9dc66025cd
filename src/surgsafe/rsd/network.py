"""The CNN-LSTM that estimates durations, and that learns every auxiliary task."""

from typing import NamedTuple

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from surgsafe.rsd.cnn import FrameNetwork


class Memory(NamedTuple):
    """The LSTM's state in each stream, [1, streams, hidden]; the first takes the next frame."""

    hidden: Tensor
    cell: Tensor

    def detach(self) -> "Memory":
        return Memory(self.hidden.detach(), self.cell.detach())


class SequenceNetwork(nn.Module):
    """The output for a frame depends on that frame and on earlier ones alone.

    Args:
        stride: Seconds between the frames that it trains on. To answer every second at that same
            pace, it then runs `stride` streams in turn, each with its own memory.
        with_clock: Append the elapsed time to the CNN's features.
        units_per_minute: Times go into the network, and come out of it, in these units.
    """

    def __init__(
        self,
        cnn: FrameNetwork,
        outputs: PositiveInt = 1,
        hidden: PositiveInt = 512,
        stride: PositiveInt = 1,
        with_clock: bool = False,
        units_per_minute: PositiveFloat = 0.05,
    ) -> None:
        super().__init__()
        self.cnn, self.stride, self.with_clock = cnn, stride, with_clock
        self.units_per_minute = units_per_minute
        self.lstm = nn.LSTM(cnn.width + with_clock, hidden)
        self.fc3 = nn.Linear(hidden, outputs)

    def forward(
        self, inputs: Tensor, seconds: Tensor, memory: Memory | None = None, depth: int = 0
    ) -> tuple[Tensor, Memory]:
        """The LSTM's outputs [T, hidden], which `fc3` reads, for the next T frames of a video.

        `inputs` have been through `depth` layers already. No `memory` starts a new video.
        """
        features = self.cnn(inputs, start=depth)
        if self.with_clock:
            clock = seconds[:, None] * (self.units_per_minute / 60)
            features = torch.cat([features, clock], dim=1)
        if memory is None:
            streams = 1 if self.training else self.stride
            memory = Memory(*features.new_zeros(2, 1, streams, self.lstm.hidden_size))
        streams = memory.hidden.shape[1]
        rounds, rest = divmod(len(features), streams)
        outputs = []
        for part, width in zip(
            features.split([rounds * streams, rest]), (streams, rest), strict=True
        ):
            if len(part):
                output, memory = self._advance(part.unflatten(0, (-1, width)), memory)
                outputs.append(output.flatten(0, 1))
        return torch.cat(outputs), memory

    def _advance(self, features: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        """Feed [T, n, F] to the first n streams, which then go to the back of the queue."""
        count = features.shape[1]
        outputs, new = self.lstm(features, tuple(part[:, :count].contiguous() for part in memory))
        queue = (
            torch.cat([old[:, count:], part], dim=1) for old, part in zip(memory, new, strict=True)
        )
        return outputs, Memory(*queue)
