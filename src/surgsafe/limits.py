"""The largest inputs that are read, so that a wrong or hostile file is refused at once.

Each lies well above what real data needs. docs/limits.md lists them.
"""

from pathlib import Path

from surgsafe.errors import UserError

IMAGE_PIXELS = 50_000_000  # an 8K frame has 33 million
JSON_BYTES = 500_000_000
CONFIG_BYTES = 1_000_000  # a run's has about 10,000
CSV_BYTES = 100_000_000  # and any other table of labels
VIDEO_SECONDS = 24 * 3600
FILES_IN_A_FOLDER = 10_000_000  # with its subfolders
ARCHIVE_FILES = 2_000_000
ARCHIVE_EXPANSION = 20  # pictures and videos hardly compress
SMALL_ARCHIVE_BYTES = 100_000_000  # unpacked; any expansion up to this is harmless
LINK_BYTES = 4096


def check_pixels(subject: object, height: int, width: int) -> None:
    if height * width > IMAGE_PIXELS:
        raise UserError(
            f"{subject} is {width}x{height} pixels, above the limit of "
            f"{IMAGE_PIXELS // 10**6} million. Scale it down."
        )


def check_seconds(subject: object, seconds: float) -> None:
    if seconds > VIDEO_SECONDS:
        raise UserError(
            f"{subject} is longer than {VIDEO_SECONDS // 3600} hours. Cut it to one surgery."
        )


def read_limited(path: Path, most: int) -> bytes:
    if not path.is_file():  # a pipe or a device has no size, and may have no end
        raise UserError(f"{path} is missing, or is no ordinary file. Restore it.")
    if (size := path.stat().st_size) > most:
        raise UserError(
            f"{path} has {-(-size // 10**6)} MB, above the limit of {most // 10**6} MB. Check "
            "that it is the right file, or divide it into several."
        )
    return path.read_bytes()
