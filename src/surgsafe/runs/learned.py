"""The videos that a run has learned from, and so must not be scored on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from surgsafe.data.identity import Identity, same_videos
from surgsafe.data.module import DataModule


@dataclass(frozen=True)
class Learned:
    """By a run, and by every run that it builds on."""

    trained: tuple[Identity, ...] = ()
    validated: tuple[Identity, ...] = ()  # these chose an epoch, and calibrated

    @classmethod
    def of(cls, data: DataModule) -> Self:
        trained, validated = (data.identities(split) for split in ("train", "val"))
        return cls(tuple(map(Identity.thinned, trained)), tuple(map(Identity.thinned, validated)))

    @classmethod
    def together(cls, parts: Iterable["Learned"]) -> Self:
        parts = list(parts)
        trained = dict.fromkeys(video for part in parts for video in part.trained)
        validated = dict.fromkeys(video for part in parts for video in part.validated)
        return cls(tuple(trained), tuple(validated))

    def among(self, videos: Sequence[Identity], trained_only: bool = False) -> list[str]:
        """The names of those of `videos` that it knows, each with any other that it knew it by."""
        recorded = self.trained + (() if trained_only else self.validated)
        found: dict[int, str] = {}
        for index, position in same_videos(recorded, videos):
            name, earlier = videos[position].name, recorded[index].name
            found.setdefault(position, name if name == earlier else f"{name} (as {earlier})")
        return list(found.values())
