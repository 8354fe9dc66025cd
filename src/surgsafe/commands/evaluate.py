"""`surgsafe evaluate`."""

import argparse
from pathlib import Path
from typing import Any

from surgsafe.commands.options import add_frame_rate, add_run_and_data
from surgsafe.commands.printing import print_scores


def register(commands: Any) -> None:
    parser = commands.add_parser("evaluate", help="score a run on videos that it has not seen")
    add_run_and_data(parser)
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="for metrics and predictions"
    )
    parser.add_argument(
        "--split",
        choices=("train", "val", "test", "all"),
        help="default: test, or all of a set that names no test split and is new to the run",
    )
    parser.add_argument(
        "--allow-seen-videos", action="store_true", help="score videos that the run learned from"
    )
    add_frame_rate(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from surgsafe.runs.folder import RunFolder
    from surgsafe.runs.machine import Machine
    from surgsafe.runs.scoring import evaluate

    folder = RunFolder(arguments.folder)
    options = arguments.frame_rate, arguments.split, arguments.allow_seen_videos
    print_scores(evaluate(folder, arguments.data, arguments.out, Machine(), *options))
    print(arguments.out)
