"""What the runs of the RSD paper store: a network, and what it needs of the training videos."""

from collections.abc import Callable
from typing import Annotated

from pydantic import Field
from torch import Tensor, nn

from surgsafe.rsd.network import SequenceNetwork
from surgsafe.rsd.remembered import Remembered
from surgsafe.rsd.sampler import Segmentation


class SequenceModel(nn.Module):
    def __init__(self, network: SequenceNetwork) -> None:
        super().__init__()
        self.network = network


class DurationModel(SequenceModel):
    def __init__(self, network: Callable[..., SequenceNetwork]) -> None:
        super().__init__(network(with_clock=True))
        self.training_minutes = Remembered()  # for the corridor and the clock-only baselines

    def minutes(self, lstm_outputs: Tensor) -> Tensor:
        return self.network.fc3(lstm_outputs)[:, 0].clamp(min=0) / self.network.units_per_minute


class Segmenter(SequenceModel):
    """The appearance network, and the segmentation of the training videos that goes with it."""

    def __init__(
        self,
        network: Callable[..., SequenceNetwork],
        labels: Annotated[int, Field(ge=2, le=16)] = 10,  # the TC measure takes 2^labels steps
    ) -> None:
        super().__init__(network(outputs=labels))
        self.labels = labels
        self.lengths, self.inversions, self.dispersions = Remembered(), Remembered(), Remembered()
        self.phase_of_label = Remembered()  # empty if the training videos have no phases

    @property
    def segmentation(self) -> Segmentation:
        return Segmentation(self.lengths.numpy(), self.inversions.numpy(), self.dispersions.numpy())

    def remember(self, segmentation: Segmentation) -> None:
        self.lengths.set(segmentation.lengths)
        self.inversions.set(segmentation.inversions)
        self.dispersions.set(segmentation.dispersions)
