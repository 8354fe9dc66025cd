"""A cache on disk that is bounded in size, and that processes share without locks."""

import logging
import os
import shutil
import zlib
from contextlib import suppress
from pathlib import Path

from surgsafe.files import atomic

log = logging.getLogger(__name__)

INSTALMENT = 64_000_000  # bytes that a process may write before it counts the cache again
RESERVE = 5_000_000_000  # bytes of the disk that stay free for checkpoints


class Shelf:
    """One folder of entries. It and the folders beside it hold `limit` bytes between them.

    Shelves make way whole, the least recently used first. One that fills the cache alone stops
    growing: it is read in the order of its writing, so dropping its oldest entries would leave
    the next reader nothing. An entry that is missing or damaged is simply not there.
    """

    def __init__(self, folder: Path, limit: int) -> None:
        self.folder, self.limit = folder, limit
        self._allowance, self._is_full = 0, False

    def get(self, key: str) -> bytes | None:
        with suppress(OSError):
            os.utime(self.folder)
        with suppress(OSError, zlib.error):  # zlib verifies a checksum
            return zlib.decompress((self.folder / key).read_bytes())
        return None

    def put(self, key: str, content: bytes) -> None:
        if self._is_full:
            return
        packed = zlib.compress(content, level=1)
        try:
            if len(packed) > self._allowance:
                self._allowance = self._make_room(len(packed))
            if len(packed) > self._allowance:
                self._give_up("it is full, or the disk nearly is")
                return
            self._allowance -= len(packed)
            with atomic(self.folder / key) as draft:
                draft.write_bytes(packed)
        except FileNotFoundError:
            pass  # another process stored the same entry, or cleared the shelf
        except OSError as error:
            self._give_up(error)

    def _make_room(self, needed: int) -> int:
        """Clear other shelves until `needed` bytes fit, and say how many may now be written."""
        self.folder.mkdir(parents=True, exist_ok=True)
        sizes = {shelf: bytes_in(shelf) for shelf in self.folder.parent.iterdir()}
        room = self.limit - sum(sizes.values())
        for other in sorted(sizes.keys() - {self.folder}, key=os.path.getmtime):
            if room >= needed:
                break
            shutil.rmtree(other, ignore_errors=True)
            room += sizes[other]
        return min(room, max(needed, INSTALMENT), shutil.disk_usage(self.folder).free - RESERVE)

    def _give_up(self, reason: object) -> None:
        self._is_full = True
        log.warning(
            "This run stores no more in %s: %s. That costs only time.", self.folder.parent, reason
        )


def bytes_in(folder: Path) -> int:
    """The size of the files under a folder, which others may be changing."""
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                total += Path(parent, name).lstat().st_size
    return total
