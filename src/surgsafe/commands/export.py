"""`surgsafe export`."""

import argparse
from pathlib import Path
from typing import Any

from surgsafe.commands.options import add_run


def register(commands: Any) -> None:
    parser = commands.add_parser("export", help="write a run as an ONNX file")
    add_run(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.onnx")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from surgsafe.inference.export import export

    export(arguments.folder, arguments.out, arguments.trust)
    print(arguments.out)
