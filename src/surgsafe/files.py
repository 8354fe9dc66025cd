"""Writing files so that a reader sees the whole of one or nothing."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from surgsafe.errors import UserError


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which replaces `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft.{path.name}")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a folder to fill, which becomes `path` only if the block ends well."""
    path = path.resolve()
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise UserError(f"{path} exists and is not an empty folder. Choose another, or delete it.")
    draft = discard_draft(path)
    draft.mkdir(parents=True)
    try:
        yield draft
        draft.replace(path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def discard_draft(folder: Path) -> Path:
    """Delete what a killed `atomic_folder` left, and say where that was."""
    draft = folder.with_name(f".draft.{folder.name}")
    shutil.rmtree(draft, ignore_errors=True)
    return draft


def content_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def version_of(path: Path) -> tuple[int, int, int]:
    """Changes whenever the file does, even if its modification time is put back."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
