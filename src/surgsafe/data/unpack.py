"""Unpacking a zip archive, links included, without touching anything outside its folder."""

import shutil
import stat
import zlib
from contextlib import suppress
from pathlib import Path, PurePosixPath, PureWindowsPath
from zipfile import BadZipFile, ZipFile, ZipInfo

from surgsafe import limits
from surgsafe.errors import UserError
from surgsafe.files import atomic_folder
from surgsafe.progress import progress_bar


class DamagedArchive(UserError):
    pass


def check_space(folder: Path, needed: int) -> None:
    if (free := shutil.disk_usage(folder).free) < needed:
        raise UserError(
            f"This needs {needed / 1e9:.1f} GB in {folder}, which has {free / 1e9:.1f} GB free. "
            "Make room, or choose another folder."
        )


def unpack(archive: Path, folder: Path) -> None:
    """Every file's checksum is verified. A top folder with the name of `folder` becomes it."""
    try:
        with ZipFile(archive) as zipped, atomic_folder(folder) as root:
            members = [member for member in zipped.infolist() if not member.is_dir()]
            _check_limits(archive, members)
            check_space(root, sum(member.file_size for member in members))
            # Links come last, so that no file is written through one.
            for member in progress_bar("Unpacking", sorted(members, key=_is_link)):
                path = root.joinpath(*_parts(member, top=folder.name))
                if not path.parent.resolve().is_relative_to(root):
                    raise _unsafe(member)
                path.parent.mkdir(parents=True, exist_ok=True)
                if _is_link(member):
                    _link(path, zipped.read(member).decode(errors="replace"))
                else:
                    with zipped.open(member) as source, path.open("wb") as target:
                        shutil.copyfileobj(source, target)
            for member in filter(_is_link, members):  # one link can redirect another
                path = root.joinpath(*_parts(member, top=folder.name))
                if path.is_symlink() and not _stays_inside(path, root):
                    path.unlink()
    except (BadZipFile, zlib.error, EOFError) as error:
        raise DamagedArchive(f"The archive is damaged ({error}).") from error


def _check_limits(archive: Path, members: list[ZipInfo]) -> None:
    """`ZipFile` never yields more than a member declares, so the declared sizes are binding."""
    most = max(limits.ARCHIVE_EXPANSION * archive.stat().st_size, limits.SMALL_ARCHIVE_BYTES)
    size = sum(member.file_size for member in members)
    if size > most or len(members) > limits.ARCHIVE_FILES:
        raise DamagedArchive(
            f"The archive would unpack to {len(members)} files of {size // 10**6} MB, above the "
            f"limit of {limits.ARCHIVE_FILES} files and {most // 10**6} MB."
        )
    for member in filter(_is_link, members):
        if member.file_size > limits.LINK_BYTES:
            raise DamagedArchive(f"The archive's link {member.filename} is too long to be one.")


def _is_link(member: ZipInfo) -> bool:
    return stat.S_ISLNK(member.external_attr >> 16)


def _parts(member: ZipInfo, top: str) -> tuple[str, ...]:
    as_windows, parts = PureWindowsPath(member.filename), PurePosixPath(member.filename).parts
    if as_windows.anchor or ".." in as_windows.parts:
        raise _unsafe(member)
    return parts[1:] if len(parts) > 1 and parts[0] == top else parts


def _link(path: Path, target: str) -> None:
    with suppress(OSError, ValueError):  # Windows may refuse, and our readers need no links
        path.symlink_to(target)


def _stays_inside(link: Path, root: Path) -> bool:
    try:
        return not link.readlink().is_absolute() and link.resolve().is_relative_to(root)
    except (RuntimeError, OSError):  # a loop
        return False


def _unsafe(member: ZipInfo) -> DamagedArchive:
    return DamagedArchive(f"The archive would write outside its folder ({member.filename}).")
