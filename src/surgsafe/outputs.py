"""Writing results into a folder that the user chose, and that may hold files of their own."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from surgsafe.errors import UserError
from surgsafe.files import atomic, content_hash

RECORD = ".surgsafe.json"


class Outputs:
    """Replaces only files that it wrote itself, for the same `subject`, and that nobody changed.

    It refuses any of `names` at once, so that no work is done in vain.
    """

    def __init__(self, folder: Path, names: Iterable[str], subject: str = "") -> None:
        self.folder, self.subject = folder, subject
        if folder.exists() and not folder.is_dir():
            raise UserError(f"{folder} is a file. Choose a folder for --out.")
        for name in names:
            self._check(name)

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """Yield a path to write to, which becomes the file `name` if the block ends well."""
        with atomic(path := self.folder / name) as draft:
            yield draft
            self._check(name)
            # Both versions are recorded first, so that a kill in between disowns neither.
            hashes = [content_hash(file) for file in (draft, path) if file.exists()]
            with atomic(self.folder / RECORD) as record:
                record.write_text(json.dumps(self._record() | {name: [self.subject, *hashes]}))

    def discard(self, name: str) -> None:
        """Delete an earlier result that would no longer match the others."""
        if self._is_ours(name):
            (self.folder / name).unlink()

    def _is_ours(self, name: str) -> bool:
        path, (subject, *hashes) = self.folder / name, self._record().get(name) or [""]
        return path.is_file() and subject == self.subject and content_hash(path) in hashes

    def _check(self, name: str) -> None:
        path = self.folder / name
        if (path.exists() or path.is_symlink()) and not self._is_ours(name):
            raise UserError(
                f"{path} exists, and is not an untouched result for this same input. Move it "
                "away, or write to another folder."
            )

    def _record(self) -> dict[str, list[str]]:
        try:
            return dict(json.loads((self.folder / RECORD).read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """A leading apostrophe keeps a spreadsheet from reading a user's text as a formula."""
    as_text = table.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
    as_text.to_csv(path, index=False, errors="backslashreplace")
