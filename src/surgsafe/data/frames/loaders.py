"""The loaders of labelled frames, whichever data set they are from."""

import sys

import numpy as np
import torch
from lightning.pytorch.utilities import suggested_max_num_workers
from torch import Tensor
from torch.utils.data import DataLoader

from surgsafe.data.frames.augment import Augmentation
from surgsafe.data.frames.dataset import FrameDataset, Unfinished
from surgsafe.data.module import DataModule
from surgsafe.data.records import Frame, Labels, count_positives
from surgsafe.errors import UserError
from surgsafe.structures import CRITERIA, Frames, Size


class FrameData(DataModule):
    """A subclass's `load` fills `frames`."""

    can_be_shared_out = True

    def __init__(
        self,
        labels: Labels,
        batch_size: int,
        seed: int,
        size: Size,
        augmentation: Augmentation | None,
        workers: int | None,
    ) -> None:
        super().__init__()
        self.labels, self.size = labels, size
        self.batch_size, self.seed, self.augmentation = batch_size, seed, augmentation
        self._workers = workers
        self.frames: dict[str, list[Frame]] = {}

    def count(self, split: str) -> dict[str, int]:
        frames = self.frames[split]
        counts = {"videos": len({frame.video for frame in frames}), "frames": len(frames)}
        if self.labels == "cvs":
            counts |= dict(zip(CRITERIA, count_positives(frames).tolist(), strict=True))
        return counts

    def positive_weights(self) -> Tensor:
        """Inverse frequency balancing: frames / (2 x positives), for each criterion."""
        return len(self.frames["train"]) / (2 * count_positives(self.frames["train"]))

    def train_dataloader(self) -> DataLoader:
        frames, (rank, ranks) = self.frames["train"], self._rank
        if self.batch_size % ranks or self.batch_size == ranks > 1:  # BatchNorm needs two frames
            raise UserError(
                f"Make the batch size, {self.batch_size}, a multiple of machine.devices, and at "
                "least twice that."
            )
        order = np.random.default_rng([self.seed, self.epoch]).permutation(len(frames))
        order = np.resize(order, len(order) + -len(order) % ranks)  # ranks must take equal steps
        own = [frames[index] for index in order[rank::ranks]]
        return self._loader(own, self.batch_size // ranks, self.augmentation, self.epoch)

    def val_dataloader(self) -> DataLoader:
        frames, (rank, ranks) = self.frames["val"], self._rank
        share = frames[len(frames) * rank // ranks : len(frames) * (rank + 1) // ranks]
        return self._loader(share, self.batch_size)

    def scoring_loader(self, split: str) -> DataLoader:
        return self._loader(self.frames[split], self.batch_size)

    def on_after_batch_transfer(self, batch: Frames | Unfinished, dataloader_idx: int) -> Frames:
        return batch.finished() if isinstance(batch, Unfinished) else batch

    @property
    def workers(self) -> int:
        spare = min(8, suggested_max_num_workers(self._rank[1]) - 1)
        return spare if self._workers is None else self._workers

    @property
    def _trains_on_gpu(self) -> bool:
        return self.trainer is not None and self.trainer.strategy.root_device.type == "cuda"

    @property
    def _rank(self) -> tuple[int, int]:
        return (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)

    def _loader(
        self,
        frames: list[Frame],
        batch_size: int,
        augmentation: Augmentation | None = None,
        epoch: int = 0,
    ) -> DataLoader:
        with_masks = self.labels == "masks"
        dataset = FrameDataset(frames, self.size, with_masks, augmentation, self.seed, epoch)
        on_device = augmentation is not None and self._trains_on_gpu
        return DataLoader(
            dataset,
            batch_size,
            collate_fn=dataset.unfinished_batch if on_device else dataset.batch,
            num_workers=self.workers,
            # A spawned rank would spawn its workers too, and each would import everything anew.
            multiprocessing_context="fork" if self.workers and sys.platform == "linux" else None,
            pin_memory=torch.cuda.is_available(),
            generator=torch.Generator(),  # or starting a loader would draw from the global one
        )
