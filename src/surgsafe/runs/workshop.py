"""Where a run is made: out of sight until it is whole, and by one process at a time."""

import logging
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock, Timeout

from surgsafe.runs.folder import RunFolder

log = logging.getLogger(__name__)


def produce(folder: RunFolder, make: Callable[[RunFolder], None], force: bool = False) -> None:
    """See that `folder` is finished, by letting `make` fill (or go on filling) a hidden draft."""
    if folder.is_finished and not force:
        return
    final = folder.path
    workshop = final.parent / ".unfinished"
    draft, previous = workshop / final.name, workshop / f"{final.name}.previous"
    workshop.mkdir(parents=True, exist_ok=True)
    with _acquire(workshop / f"{final.name}.lock"):
        if previous.exists() and not final.exists():  # killed between the two renames below
            previous.rename(final)
        if folder.is_finished and not force:
            return
        draft.mkdir(exist_ok=True)
        make(RunFolder(draft, is_trusted=True))
        shutil.rmtree(previous, ignore_errors=True)
        if final.exists():
            final.rename(previous)
        draft.rename(final)
        shutil.rmtree(previous, ignore_errors=True)


def _acquire(path: Path) -> FileLock:
    lock = FileLock(path)
    try:
        with lock.acquire(blocking=False):
            pass
    except Timeout:
        log.info("Waiting for another process that is training %s", path.stem)
    return lock
