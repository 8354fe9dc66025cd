"""The files in a user's folder, through links and without the litter that systems leave."""

import os
from collections.abc import Iterator
from pathlib import Path

from surgsafe.errors import UserError
from surgsafe.limits import FILES_IN_A_FOLDER


def files_under(root: Path) -> Iterator[Path]:
    visited, count = set(), 0
    for folder, subfolders, names in os.walk(root, followlinks=True):
        is_repeat = (real := Path(folder).resolve()) in visited  # links can form a loop
        visited.add(real)
        subfolders[:] = [] if is_repeat else sorted(filter(_is_visible, subfolders))
        if (count := count + len(names)) > FILES_IN_A_FOLDER:
            raise UserError(f"{root} holds over {FILES_IN_A_FOLDER} files. Give the data's folder.")
        if not is_repeat:
            yield from (Path(folder, name) for name in filter(_is_visible, names))


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "__MACOSX"))
