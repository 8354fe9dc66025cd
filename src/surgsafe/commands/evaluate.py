"""`surgsafe evaluate`."""

import argparse
from pathlib import Path
from typing import Any

from surgsafe.commands.options import add_data, add_frame_rate, add_trust
from surgsafe.commands.printing import print_scores


def register(commands: Any) -> None:
    parser = commands.add_parser("evaluate", help="score a run on videos that it has not seen")
    parser.add_argument(
        "folders",
        type=Path,
        nargs="+",
        metavar="RUN",
        help="a run's folder; several are an ensemble",
    )
    add_trust(parser)
    add_data(parser)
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

    runs = [RunFolder(path, arguments.trust) for path in arguments.folders]
    options = arguments.frame_rate, arguments.split, arguments.allow_seen_videos
    print_scores(evaluate(runs, arguments.data, arguments.out, Machine(), *options))
    print(arguments.out)
