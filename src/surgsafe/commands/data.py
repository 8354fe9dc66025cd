"""`surgsafe data`: check, download and phantom."""

import argparse
from importlib import import_module
from pathlib import Path
from typing import Any

from surgsafe.commands.options import add_frame_rate
from surgsafe.commands.printing import print_table
from surgsafe.errors import refuse

PHANTOM_OPTIONS = {
    "videos": "default: 40, or 16 like cholec80",
    "seconds": "of each video; default: 90, or about 300 like cholec80",
    "height": "in pixels; default: 240, or 64 like cholec80",
    "seed": "default: 0",
}


def register(commands: Any) -> None:
    parser = commands.add_parser("data", help="check, download or generate a data set")
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    check = actions.add_parser("check", help="count a data set and list all its problems")
    check.add_argument("path", type=Path, metavar="PATH")
    check.add_argument("--whole", action="store_true", help="unsplit, as a set for evaluation only")
    add_frame_rate(check)
    check.set_defaults(run=run_check)

    download = actions.add_parser("download", help="download, unpack and check a data set")
    download.add_argument("name", choices=("endoscapes", "cholec80"))
    download.add_argument("out", type=Path, metavar="OUT", help="the data set becomes OUT/NAME")
    download.set_defaults(run=run_download)

    phantom = actions.add_parser("phantom", help="generate a data set in its official layout")
    phantom.add_argument("out", type=Path, metavar="OUT", help="a new or empty folder")
    phantom.add_argument("--like", choices=("endoscapes", "cholec80"), default="endoscapes")
    for option, meaning in PHANTOM_OPTIONS.items():
        phantom.add_argument(f"--{option}", type=int, metavar="N", help=meaning)
    phantom.set_defaults(run=run_phantom)


def run_check(arguments: argparse.Namespace) -> None:
    _check(arguments.path, arguments.frame_rate, arguments.whole)


def run_download(arguments: argparse.Namespace) -> None:
    from surgsafe.data.download import LICENCE, download

    print(arguments.name.capitalize(), LICENCE, flush=True)
    folder = download(arguments.name, arguments.out)
    _check(folder)
    print(folder)


def _check(path: Path, frame_rate: float | None = None, whole: bool = False) -> None:
    from surgsafe.data.census import take_census

    census = take_census(path, frame_rate, whole)
    print_table(["", *census.counts.columns], census.counts.itertuples())
    refuse(path, census.problems, most=len(census.problems))
    print("No problems found.")


def run_phantom(arguments: argparse.Namespace) -> None:
    given = {key: n for key in PHANTOM_OPTIONS if (n := getattr(arguments, key)) is not None}
    import_module(f"surgsafe.data.phantom.{arguments.like}").write_phantom(arguments.out, **given)
    print(arguments.out)
