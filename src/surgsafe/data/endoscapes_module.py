"""The Endoscapes DataModule."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import NonNegativeInt, PositiveInt

from surgsafe.data.augment import Augmentation
from surgsafe.data.endoscapes import Endoscapes, Fold
from surgsafe.data.frame_module import FrameData
from surgsafe.data.records import Labels
from surgsafe.errors import refuse
from surgsafe.settings import INCIDENTAL, Side


class EndoscapesData(FrameData):
    """The frames that have one kind of label.

    Args:
        size: Height and width that frames are resized to.
        fold: Train on an official fold of the training videos, and not on all of them.
        workers: Processes that load frames; by default, as many as the machine can spare.
    """

    def __init__(
        self,
        root: Annotated[Path, INCIDENTAL],
        labels: Labels,
        batch_size: PositiveInt,
        seed: NonNegativeInt = 0,
        size: tuple[Side, Side] = (224, 399),
        augmentation: Augmentation | None = None,
        fold: Fold | None = None,
        workers: Annotated[NonNegativeInt | None, INCIDENTAL] = None,
    ) -> None:
        super().__init__(labels, batch_size, seed, size, augmentation, workers)
        self.root, self.fold = root.expanduser(), fold
        self.source = self.root, labels, fold

    def load(self, splits: Sequence[str]) -> str:
        source = Endoscapes(self.root, self.fold)
        self.frames = {split: source.frames(split, self.labels) for split in splits}
        refuse(source.root, source.problems)
        return "".join(source.fingerprints.values())
