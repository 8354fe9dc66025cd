"""Work on videos that is done once: what is known about files, and arrays too large for memory."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor

from surgsafe.files import atomic, version_of

REVISION = 1  # raise it when sampling or resizing changes
PARTS = ("detections", "files", "frames", "stills")  # what `surgsafe cache` clears


def cache_folder() -> Path:
    """Outside the run folders, so that sharing those shares no frames."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "surgsafe"
    return Path(os.environ.get("SURGSAFE_CACHE") or default) / f"v{REVISION}"


def cache_parts() -> list[Path]:
    """The folders of this and earlier revisions, and nothing else that a user keeps beside them."""
    revisions = (cache_folder().with_name(f"v{n + 1}") for n in range(REVISION))
    return [folder / part for folder in revisions for part in PARTS if (folder / part).is_dir()]


def remembered(paths: Sequence[Path], find_out: Callable[[], Any], topic: str = "") -> Any:
    """The JSON value that `find_out` gives, which is asked again only if a file has changed."""
    signature = hashlib.sha256(topic.encode())
    for path in paths:
        signature.update(repr((path.absolute(), version_of(path))).encode())
    note = cache_folder() / "files" / f"{signature.hexdigest()}.json"
    _write_once(note, lambda draft: draft.write_text(json.dumps(find_out())))
    return json.loads(note.read_text())


class Rows(NamedTuple):
    """An array on disk with a row for each second of a video."""

    path: Path

    def read(self, seconds: Tensor) -> Tensor:
        # Mapping anew for each read keeps what was read before out of this process's memory.
        return torch.from_numpy(np.load(self.path, mmap_mode="r")[seconds.numpy()])

    def fill(self, count: int, blocks: Callable[[], Iterable[Tensor]]) -> "Rows":
        """Unless the array exists, write it from blocks that have `count` rows between them."""

        def write(draft: Path) -> None:
            arrays = (block.cpu().numpy() for block in blocks())
            first = next(arrays)
            header = {"descr": first.dtype.str, "fortran_order": False}
            with draft.open("wb") as file:
                shape = count, *first.shape[1:]
                np.lib.format.write_array_header_1_0(file, header | {"shape": shape})
                for array in chain([first], arrays):
                    file.write(array.tobytes())

        _write_once(self.path, write)
        return self


def _write_once(path: Path, write: Callable[[Path], object]) -> None:
    if path.exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            with atomic(path) as draft:
                write(draft)
