"""What a run may assume about its data."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence

from lightning import LightningDataModule
from torch.utils.data import DataLoader


class DataModule(LightningDataModule, ABC):
    can_be_shared_out = False  # among several devices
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

    @property
    def epoch(self) -> int:
        """The trainer asks for a new training loader each epoch, so that it can depend on this."""
        return self.trainer.current_epoch if self.trainer else 0

    def val_dataloader(self) -> DataLoader:
        return self.scoring_loader("val")
