"""The DataModules of Cholec80 and of other folders of videos."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor
from torch.utils.data import DataLoader
from torchvision.transforms.v2.functional import resize, to_pil_image

from surgsafe.data.cache import REVISION, Rows, cache_folder, remembered
from surgsafe.data.identity import Identity, look_of, marks_of
from surgsafe.data.module import DataModule
from surgsafe.data.splits import CrossValidation, FoldCount, cross_validation
from surgsafe.data.surgeries.cholec80 import Cholec80, has_official_test_split, shared_number
from surgsafe.data.surgeries.clips import FAR, NEAR, Clips, Tuples, Video, too_short
from surgsafe.data.surgeries.recordings import Recording
from surgsafe.errors import UserError, refuse
from surgsafe.progress import progress_bar
from surgsafe.settings import INCIDENTAL, Side


class _VideoData(DataModule):
    """Samples each video once a second into the cache."""

    def __init__(
        self,
        root: Path,
        seed: int,
        size: tuple[int, int],
        frame_rate: float | None,
        folding: CrossValidation | None,
    ) -> None:
        super().__init__()
        self.root, self.seed, self.size, self.frame_rate = root.expanduser(), seed, size, frame_rate
        self.videos: dict[str, list[Video]] = {}
        self.folding = folding
        self.source = type(self), self.root, size, frame_rate, folding
        self._known: dict[str, Identity] = {}  # by name, and as yet without marks

    def count(self, split: str) -> dict[str, int]:
        videos = self.videos[split]
        return {"videos": len(videos), "frames": sum(video.seconds for video in videos)}

    def identities(self, split: str) -> list[Identity]:
        videos = progress_bar("Recognising videos", self.videos[split])
        return [replace(self._known[video.name], marks=_marks(video)) for video in videos]

    def declares_test_split(self) -> bool:
        return has_official_test_split(self.root)

    @abstractmethod
    def _unfit(self, recording: Recording) -> str | None:
        """Why a sound recording cannot serve this purpose, if it cannot."""

    def load(self, splits: Sequence[str]) -> str:
        source = Cholec80(self.root, splits, self.frame_rate, self.folding)
        everyone = [(split, one) for split in splits for one in source.recordings[split]]
        problems = source.problems + [why for _, one in everyone if (why := self._unfit(one))]
        refuse(source.root, problems)
        self.videos = {split: [] for split in splits}
        for split, recording in progress_bar("Sampling videos", everyone):
            try:
                self.videos[split].append(self._sampled(recording))
                name, number = recording.name, shared_number(source.root, recording.name)
                self._known[name] = Identity(name, (), recording.content, cholec80=number)
            except UserError as error:
                problems.append(str(error))
        refuse(source.root, problems)
        return repr(
            [
                (
                    REVISION,
                    split,
                    name,
                    seconds,
                    content,
                    None if phases is None else phases.tolist(),
                )
                for split, (name, seconds, content, phases, _) in everyone
            ]
        )

    def _sampled(self, recording: Recording) -> Video:
        def resized() -> Iterator[Tensor]:
            return (resize(picture, list(self.size))[None] for picture in recording.pictures())

        name = f"{recording.content[:32]}-{recording.seconds}s-{self.size[0]}x{self.size[1]}.npy"
        rows = Rows(cache_folder() / "frames" / name).fill(recording.seconds, resized)
        return Video(recording.name, recording.seconds, recording.phases, rows)


def _marks(video: Video) -> tuple[str, ...]:
    def find_out() -> list[str]:
        blocks = (video.rows.read(part) for part in torch.arange(video.seconds).split(256))
        return marks_of([look_of(to_pil_image(frame)) for block in blocks for frame in block])

    return tuple(remembered([video.rows.path], find_out))


# Workers would gain nothing on reading a cache; the generator spares the global one.
_loader = partial(DataLoader, num_workers=0, generator=torch.Generator())


class ClipData(_VideoData):
    """Consecutive frames of one video at a time.

    Args:
        batch_size: Frames in a clip.
        stride: Seconds between the frames that train. Every second is scored.
        frame_rate: Of folders of frames, where the labels cannot tell.
        needs_phases: Refuse a video without phase labels.
        folds: Cross-validate: deal all videos into this many folds.
        test_fold: The fold that tests. The next validates.
    """

    def __init__(
        self,
        root: Annotated[Path, INCIDENTAL],
        batch_size: PositiveInt,
        seed: NonNegativeInt = 0,
        size: tuple[Side, Side] = (224, 224),
        stride: PositiveInt = 1,
        frame_rate: Annotated[PositiveFloat | None, INCIDENTAL] = None,  # the content shows it
        needs_phases: Annotated[bool, INCIDENTAL] = False,
        folds: FoldCount | None = None,
        test_fold: NonNegativeInt = 0,
    ) -> None:
        super().__init__(root, seed, size, frame_rate, cross_validation(folds, test_fold))
        self.batch_size, self.stride, self.needs_phases = batch_size, stride, needs_phases
        self.source = self.source, needs_phases
        # While it trains, a task may swap frames for the features of its frozen layers.
        self.prepare: Callable[[Video], Video] = lambda video: video

    def train_dataloader(self) -> DataLoader:
        rng = np.random.default_rng([self.seed, self.epoch])
        clips = Clips(self.videos["train"], self.batch_size, self.prepare, self.stride, rng)
        return _loader(clips, batch_size=None)

    def val_dataloader(self) -> DataLoader:
        return self.prepared("val")

    def teardown(self, stage: str) -> None:
        super().teardown(stage)
        self.prepare = lambda video: video  # which held on to the task

    def prepared(self, split: str) -> DataLoader:
        return _loader(Clips(self.videos[split], self.batch_size, self.prepare), batch_size=None)

    def scoring_loader(self, split: str) -> DataLoader:
        return _loader(Clips(self.videos[split], self.batch_size), batch_size=None)

    def _unfit(self, recording: Recording) -> str | None:
        if self.needs_phases and recording.phases is None:
            return (
                f"auxiliary=phase needs phase_annotations/{recording.name}-phase.txt. Add it, or "
                "use auxiliary=segmentation, which needs no labels."
            )
        return None


class TupleData(_VideoData):
    """Frames up to `near` and from `far` seconds apart, `per_video` tuples in each epoch."""

    def __init__(
        self,
        root: Annotated[Path, INCIDENTAL],
        batch_size: PositiveInt,
        per_video: PositiveInt,
        seed: NonNegativeInt = 0,
        size: tuple[Side, Side] = (224, 224),
        frame_rate: Annotated[PositiveFloat | None, INCIDENTAL] = None,
        folds: FoldCount | None = None,
        test_fold: NonNegativeInt = 0,
        near: PositiveInt = NEAR,
        far: PositiveInt = FAR,
    ) -> None:
        super().__init__(root, seed, size, frame_rate, cross_validation(folds, test_fold))
        if far < 4 * near:  # or two steps might leave the video in either direction
            raise UserError("Make tuples.far at least four times tuples.near.")
        self.batch_size, self.per_video, self.near, self.far = batch_size, per_video, near, far
        self.source = self.source, far

    def train_dataloader(self) -> DataLoader:
        return self._tuples("train", np.random.default_rng([self.seed, self.epoch]))

    def scoring_loader(self, split: str) -> DataLoader:
        return self._tuples(split, np.random.default_rng(0))

    def _tuples(self, split: str, rng: np.random.Generator) -> DataLoader:
        tuples = Tuples(self.videos[split], self.per_video, self.near, self.far, rng)
        return _loader(tuples, self.batch_size)

    def _unfit(self, recording: Recording) -> str | None:
        return too_short(recording, self.far)
