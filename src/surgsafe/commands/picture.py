"""`surgsafe picture`."""

import argparse
from pathlib import Path
from typing import Any

from surgsafe.commands.options import add_data, add_frame_rate, add_run
from surgsafe.errors import UserError


def register(commands: Any) -> None:
    parser = commands.add_parser("picture", help="draw a CVS run's predictions on a few frames")
    add_run(parser)
    add_data(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.png")
    parser.add_argument("--split", choices=("train", "val", "test"), default="val")
    add_frame_rate(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    if arguments.out.suffix.lower() not in (".png", ".jpg", ".pdf", ".svg"):
        raise UserError(f"--out is {arguments.out}. End it with .png, .jpg, .pdf or .svg.")

    from surgsafe.outputs import Outputs
    from surgsafe.reports.picture import draw_predictions
    from surgsafe.runs.folder import RunFolder

    folder, name = RunFolder(arguments.folder, arguments.trust), arguments.out.name
    with Outputs(arguments.out.parent, [name]).writing(name) as draft:
        draw_predictions(folder, arguments.data, draft, arguments.split, arguments.frame_rate)
    print(arguments.out)
