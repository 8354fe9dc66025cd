"""Where a run is made: out of sight until it is whole, and by one process at a time."""

import logging
import shutil
from collections.abc import Callable
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from surgsafe.runs.folder import RunFolder

log = logging.getLogger(__name__)


def produce(
    final: Path, make: Callable[[RunFolder], None], is_done: Callable[[], bool], force: bool = False
) -> None:
    """Let `make` fill (or go on filling) a hidden draft, unless another process does it first."""
    workshop = final.parent / ".unfinished"
    draft, previous = workshop / final.name, workshop / f"{final.name}.previous"
    workshop.mkdir(parents=True, exist_ok=True)
    with _acquire(workshop / f"{final.name}.lock"):
        if previous.exists() and final.exists():  # killed after the two renames below
            _set_aside(previous, final)
        elif previous.exists():  # or between them
            previous.rename(final)
        if not force and is_done():
            return
        draft.mkdir(exist_ok=True)
        make(RunFolder(draft, is_trusted=True))
        if final.exists():
            final.rename(previous)
        draft.rename(final)
        if force and _files_of(previous) <= _files_of(final):
            shutil.rmtree(previous, ignore_errors=True)
        elif previous.exists():
            _set_aside(previous, final)


def _set_aside(previous: Path, final: Path) -> None:
    """Nobody asked for it to go, or it holds files of the user's."""
    places = (final.parent / ".replaced" / f"{final.name}.{n}" for n in count(1))
    place = next(place for place in places if not place.exists())
    place.parent.mkdir(exist_ok=True)
    log.warning("The folder that this run replaces is kept as %s", previous.rename(place))


def _files_of(run: Path) -> set[Path]:
    files = (file.relative_to(run) for file in run.rglob("*"))
    return {file for file in files if file.parts[0] not in ("logs", "wandb_id")}


def _acquire(path: Path) -> FileLock:
    lock = FileLock(path)
    try:
        with lock.acquire(blocking=False):
            pass
    except Timeout:
        log.info("Waiting for another process that is training %s", path.stem)
    return lock
