"""`surgsafe evaluate`."""

import argparse
from pathlib import Path
from typing import Any

from surgsafe.commands.printing import print_scores


def register(commands: Any) -> None:
    parser = commands.add_parser("evaluate", help="score a run on a test split")
    parser.add_argument("folder", type=Path, metavar="RUN", help="a finished run's folder")
    parser.add_argument("--data", type=Path, required=True, metavar="PATH", help="the data set")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="for metrics and predictions"
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from surgsafe.runs.folder import RunFolder
    from surgsafe.runs.machine import Machine
    from surgsafe.runs.scoring import evaluate

    print_scores(evaluate(RunFolder(arguments.folder), arguments.data, arguments.out, Machine()))
    print(arguments.out)
