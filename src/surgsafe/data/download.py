"""Fetching an official archive so that an interruption loses nothing."""

import logging
import urllib.request
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from surgsafe.data.unpack import DamagedArchive, check_space, unpack
from surgsafe.errors import UserError
from surgsafe.files import discard_draft
from surgsafe.progress import progress_bar

log = logging.getLogger(__name__)

LICENCE = (
    "is the CAMMA group's, under CC BY-NC-SA 4.0: credit its authors, make no commercial use of "
    "it, and share what you make from it alike. https://creativecommons.org/licenses/by-nc-sa/4.0/"
)
FRUITLESS_ATTEMPTS = 3


class Archive(NamedTuple):
    url: str
    size: int  # bytes


_SERVER = "https://s3.unistra.fr/camma_public/datasets"
ARCHIVES = {
    "endoscapes": Archive(f"{_SERVER}/endoscapes/endoscapes.zip", 6_285_499_749),
    "cholec80": Archive(f"{_SERVER}/cholec80/cholec80.zip", 74_916_858_781),
}


def download(name: str, out: Path) -> Path:
    """Return `out/name`, which appears only when it is whole. The archive is then deleted."""
    archive, folder, file = ARCHIVES[name], out / name, out / f"{name}.zip"
    out.mkdir(parents=True, exist_ok=True)
    with FileLock(out / f".{name}.lock"):
        if folder.exists():
            log.info("%s is there already.", folder)
            return folder
        discard_draft(folder)
        # Pictures and videos hardly compress, so unpacking takes as much again.
        check_space(out, 2 * archive.size - _size(file))
        _fetch(archive, file)
        try:
            unpack(file, folder)
        except DamagedArchive as error:
            raise UserError(f"{error} Delete {file}, and run this command again.") from error
        file.unlink()
    return folder


def _fetch(archive: Archive, file: Path) -> None:
    fruitless, cause = 0, "the connection closed early"
    while (had := _size(file)) < archive.size:
        if fruitless == FRUITLESS_ATTEMPTS:
            raise UserError(
                f"Could not download {archive.url} ({cause}). {had} of {archive.size} bytes are "
                "kept; the same command goes on from there."
            )
        try:
            _fetch_rest(archive, file, had)
        except (HTTPException, OSError) as error:
            cause = str(error)
        fruitless = 0 if _size(file) > had else fruitless + 1
    if had > archive.size:
        raise UserError(f"{file} is larger than the official archive. Move it away, and try again.")


def _fetch_rest(archive: Archive, file: Path, start: int) -> None:
    request = urllib.request.Request(archive.url, headers={"Range": f"bytes={start}-"})
    with urllib.request.urlopen(request, timeout=60) as response:
        start = start if response.status == 206 else 0  # or else it sends the whole file
        if response.length is None or start + response.length != archive.size:
            raise UserError(
                f"{archive.url} is not the archive of {archive.size} bytes that we know. "
                "Download and unpack it yourself, then run `surgsafe data check`."
            )
        bar = progress_bar(
            "Downloading", total=archive.size, initial=start, unit="B", unit_scale=True
        )
        with bar, file.open("ab" if start else "wb") as target:
            while block := response.read(2**20):
                bar.update(target.write(block))


def _size(file: Path) -> int:
    return file.stat().st_size if file.exists() else 0
