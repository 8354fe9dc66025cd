"""What a run may assume about its data."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from pathlib import Path

import pandas as pd
from lightning import LightningDataModule
from torch.utils.data import DataLoader

from surgsafe.data.identity import Identity


class DataModule(LightningDataModule, ABC):
    can_be_shared_out = False  # among several devices
    root: Path
    source: Hashable  # two modules with the same source load the same data

    @abstractmethod
    def count(self, split: str) -> dict[str, int]:
        """A loaded split's `videos` and `frames`, and whatever else tables should know of it."""

    @abstractmethod
    def load(self, splits: Sequence[str]) -> str:
        """Read and check these splits, and return a fingerprint of their content."""

    @abstractmethod
    def scoring_loader(self, split: str) -> DataLoader:
        """Every labelled item of a split, in order and unchanged."""

    @abstractmethod
    def identities(self, split: str) -> list[Identity]:
        """Of a loaded split's videos."""

    @abstractmethod
    def declares_test_split(self) -> bool:
        """Whether the data itself says which videos test, rather than we."""

    def with_names(self, predictions: pd.DataFrame) -> pd.DataFrame:
        """With the videos as the user calls them, where batches number them."""
        return predictions

    def own_scores(self, split: str, predictions: pd.DataFrame) -> dict[str, float]:
        """Any score that only this data set defines."""
        return {}

    @property
    def epoch(self) -> int:
        """The trainer asks for a new training loader each epoch, so that it can depend on this."""
        return self.trainer.current_epoch if self.trainer else 0

    def val_dataloader(self) -> DataLoader:
        return self.scoring_loader("val")

    def teardown(self, stage: str) -> None:
        # This module outlives its run, and must not keep that run's model and optimiser alive.
        self.trainer = None
