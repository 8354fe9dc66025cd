"""Progress bars that stay hidden for short work and keep a log file short."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress_bar(description: str, work: Iterable[Any] | None = None, **options: Any) -> tqdm:
    interval = 0.2 if sys.stderr.isatty() else 30
    return tqdm(work, description, leave=False, delay=1, mininterval=interval, **options)
