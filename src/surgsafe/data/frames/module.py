"""The DataModule of labelled frames, in any layout."""

from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Annotated

import pandas as pd
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from surgsafe.data.frames.augment import Augmentation
from surgsafe.data.frames.endoscapes import Fold
from surgsafe.data.frames.frame_set import FrameSet
from surgsafe.data.frames.layouts import open_frames
from surgsafe.data.frames.loaders import FrameData
from surgsafe.data.identity import Identity
from surgsafe.data.records import Frame, Labels
from surgsafe.data.splits import FoldCount, cross_validation
from surgsafe.errors import UserError, refuse
from surgsafe.settings import INCIDENTAL, Side


class LabelledData(FrameData):
    """The frames that have one kind of label: Endoscapes', the SAGES challenge's or a user's own.

    Args:
        size: Height and width that frames are resized to.
        fold: Train on one of Endoscapes' low-label folds, and not on all its training videos.
        workers: Processes that load frames; by default, as many as the machine can spare.
        history: Seconds before each labelled frame that the run reads too.
        folds: Cross-validate: pool all videos and deal them into this many folds.
        test_fold: The fold that tests. The next validates.
        frame_rate: Of the numbers in the names of a user's own frames.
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
        history: Annotated[int, Field(ge=0, le=3600)] = 0,
        folds: FoldCount | None = None,
        test_fold: NonNegativeInt = 0,
        frame_rate: Annotated[PositiveFloat | None, INCIDENTAL] = None,  # the content shows it
    ) -> None:
        super().__init__(labels, batch_size, seed, size, augmentation, workers)
        if fold and folds:
            raise UserError(
                "data.fold trains on a part of the official training videos, and data.folds "
                "cross-validates. Give one of them; data.test_fold chooses among data.folds."
            )
        self.root, self.fold, self.history_seconds = root.expanduser(), fold, history
        self.folding, self.frame_rate = cross_validation(folds, test_fold), frame_rate
        self.source = self.root, labels, fold, history, self.folding, frame_rate

    @cached_property
    def _set(self) -> FrameSet:
        return open_frames(self.root, self.fold, self.folding, self.frame_rate)

    def load(self, splits: Sequence[str]) -> str:
        self.frames = {
            split: self._set.frames(split, self.labels, self.history_seconds) for split in splits
        }
        refuse(self._set.root, self._set.problems)
        return "".join(self._set.fingerprints[split, self.labels] for split in splits)

    def history(self, frame: Frame, seconds: int) -> list[Path | None]:
        """The same video's image at each of the seconds before a loaded frame, oldest first.

        None stands for a second that is not on disk, or lies before the video's start.
        """
        if seconds > self.history_seconds:  # they were not checked, and do not name the run
            raise UserError(f"This reads {seconds} s before each frame. Set data.history to that.")
        return self._set.history(frame, seconds)

    def declares_test_split(self) -> bool:
        return "test" in self._set.declared_splits

    def identities(self, split: str) -> list[Identity]:
        videos = groupby(self.frames[split], key=lambda frame: frame.video)
        return [self._set.identity(list(frames)) for _, frames in videos]

    def name_of(self, video: int) -> str:
        """What the user calls the video that frames and batches give this number."""
        return self._set.name_of(video)

    def with_names(self, predictions: pd.DataFrame) -> pd.DataFrame:
        return predictions.assign(video=predictions["video"].map(self.name_of))

    def own_scores(self, split: str, predictions: pd.DataFrame) -> dict[str, float]:
        return self._set.own_scores(self.frames[split], predictions)
