"""Frames taken from video files. They go to the cache, as the data's folder may be read-only."""

import hashlib
from pathlib import Path

from surgsafe.data.cache import cache_folder


def origin_of(image: Path) -> str | None:
    """For a still, a checksum of its video and time. Its own bytes depend on the encoder."""
    if image.parent.parent != cache_folder() / "stills":
        return None
    return hashlib.sha256(f"{image.parent.name}/{image.stem}".encode()).hexdigest()
