"""`surgsafe evaluate`."""

import argparse
from pathlib import Path
from typing import Any

from surgsafe.commands.options import add_frame_rate, add_run_and_data
from surgsafe.commands.printing import print_scores


def register(commands: Any) -> None:
    parser = commands.add_parser("evaluate", help="score a run on a test split")
    add_run_and_data(parser)
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="for metrics and predictions"
    )
    add_frame_rate(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from surgsafe.runs.folder import RunFolder
    from surgsafe.runs.machine import Machine
    from surgsafe.runs.scoring import evaluate

    folder = RunFolder(arguments.folder)
    print_scores(evaluate(folder, arguments.data, arguments.out, Machine(), arguments.frame_rate))
    print(arguments.out)
