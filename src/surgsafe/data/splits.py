"""Dealing whole videos into splits."""

import re
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Annotated, NamedTuple, TypeVar

from pydantic import Field

from surgsafe.data.records import SPLITS
from surgsafe.errors import UserError

WHOLE = "all"  # in place of a split: every video of a data set
# Five eighths train, one validates and two test, and three videos are enough for every split.
DEAL = ("train", "val", "test", "train", "train", "train", "test", "train")
_BESIDE_A_SPLIT = re.compile(r"(annotation|frame|image|label|video)s?|cvs|data|set|split|[\W_]")

FoldCount = Annotated[int, Field(ge=3)]
_Video = TypeVar("_Video")


class CrossValidation(NamedTuple):
    folds: int
    test_fold: int

    def split(self, videos: Sequence[_Video]) -> dict[_Video, str]:
        """Videos are dealt to the folds in turn. The fold after the test fold validates."""
        if len(videos) < self.folds:
            raise UserError(
                f"data.folds={self.folds} needs as many videos, and there are {len(videos)}. "
                "Ask for fewer folds."
            )
        held_out = {self.test_fold: "test", (self.test_fold + 1) % self.folds: "val"}
        return {video: held_out.get(n % self.folds, "train") for n, video in enumerate(videos)}


def cross_validation(folds: int | None, test_fold: int) -> CrossValidation | None:
    if folds is None and test_fold:
        raise UserError(f"data.test_fold={test_fold} needs the number of folds. Add data.folds=N.")
    if folds and test_fold >= folds:
        raise UserError(f"With data.folds={folds}, data.test_fold goes from 0 to {folds - 1}.")
    return CrossValidation(folds, test_fold) if folds else None


def complete_splits(declared: Mapping[_Video, str | None]) -> dict[_Video, str]:
    """Keep the declared splits, and deal training or undeclared videos to any that is lacking."""
    lacking = set(SPLITS) - set(declared.values())
    deal = cycle(split if split in lacking else "train" for split in DEAL)
    return {
        video: split if split in ("val", "test") else next(deal)
        for video, split in declared.items()
    }


def split_named(text: str) -> str | None:
    """As a cell, a folder or a file names it: `Validation`, `test set`, `train_labels`."""
    return {
        **{split: split for split in SPLITS},
        **{"training": "train", "valid": "val", "validation": "val", "testing": "test"},
    }.get(_BESIDE_A_SPLIT.sub("", text.lower()))


def split_among_words(name: str) -> str | None:
    """For a file of labels, such as `hospital_test_v2`."""
    splits = set(filter(None, map(split_named, re.findall(r"[^\W\d_]+", name))))
    return splits.pop() if len(splits) == 1 else None


def natural(name: str) -> str:
    """A key that sorts video2 before video10, and ignores letter case and leading zeros."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.lower())
