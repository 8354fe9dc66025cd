"""`surgsafe data check` and `surgsafe data phantom`."""

import argparse
from pathlib import Path
from typing import Any

from surgsafe.commands.printing import print_table
from surgsafe.errors import refuse


def register(commands: Any) -> None:
    parser = commands.add_parser("data", help="check or generate a data set")
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    check = actions.add_parser("check", help="count a data set and list all its problems")
    check.add_argument("path", type=Path, metavar="PATH")
    check.set_defaults(run=run_check)

    phantom = actions.add_parser("phantom", help="generate scenes in the layout of Endoscapes")
    phantom.add_argument("out", type=Path, metavar="OUT", help="a new or empty folder")
    phantom.add_argument("--videos", type=int, default=40, help="default: %(default)s")
    phantom.add_argument("--seconds", type=int, default=90, help="of each; default: %(default)s")
    phantom.add_argument("--height", type=int, default=240, help="pixels; default: %(default)s")
    phantom.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    phantom.set_defaults(run=run_phantom)


def run_check(arguments: argparse.Namespace) -> None:
    from surgsafe.data.census import take_census

    census = take_census(arguments.path)
    print_table(["", *census.counts.columns], census.counts.itertuples())
    refuse(arguments.path, census.problems, most=len(census.problems))
    print("No problems found.")


def run_phantom(arguments: argparse.Namespace) -> None:
    from surgsafe.data.phantom.endoscapes import write_phantom

    write_phantom(
        arguments.out, arguments.videos, arguments.seconds, arguments.height, arguments.seed
    )
    print(arguments.out)
