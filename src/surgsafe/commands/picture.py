"""`surgsafe picture`."""

import argparse
from pathlib import Path
from typing import Any

from surgsafe.commands.options import add_data, add_run
from surgsafe.errors import UserError


def register(commands: Any) -> None:
    parser = commands.add_parser("picture", help="draw a CVS run's predictions on a few frames")
    add_run(parser)
    add_data(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.png")
    parser.add_argument("--split", choices=("train", "val", "test"), default="val")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    if arguments.out.suffix.lower() not in (".png", ".jpg", ".pdf", ".svg"):
        raise UserError(f"--out is {arguments.out}. End it with .png, .jpg, .pdf or .svg.")

    from surgsafe.reports.picture import draw_predictions
    from surgsafe.runs.folder import RunFolder

    draw_predictions(
        RunFolder(arguments.folder, arguments.trust), arguments.data, arguments.out, arguments.split
    )
    print(arguments.out)
