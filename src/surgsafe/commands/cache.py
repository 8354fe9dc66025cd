"""`surgsafe cache`."""

import argparse
import shutil
from typing import Any

from surgsafe.commands.printing import print_table


def register(commands: Any) -> None:
    parser = commands.add_parser("cache", help="show or clear the sampled frames and detections")
    parser.add_argument(
        "--clear",
        action="store_true",
        help="delete it all. Runs lose nothing; a training that reads videos stops, and can resume",
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from surgsafe.data.cache import cache_folder, cache_parts
    from surgsafe.data.shelf import bytes_in

    sizes = {part: bytes_in(part) for part in cache_parts()}
    if arguments.clear:
        for part in sizes:
            shutil.rmtree(part)
    rows = [
        (f"{part.parent.name}/{part.name}", f"{size / 1e6:,.1f}") for part, size in sizes.items()
    ]
    print_table(["", "MB deleted" if arguments.clear else "MB"], rows)
    print(cache_folder().parent)
