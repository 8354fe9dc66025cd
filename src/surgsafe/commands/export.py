"""`surgsafe export`."""

import argparse
from pathlib import Path
from typing import Any


def register(commands: Any) -> None:
    parser = commands.add_parser("export", help="write a run as an ONNX file")
    parser.add_argument("folder", type=Path, metavar="RUN", help="a finished run's folder")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.onnx")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from surgsafe.inference.export import export

    export(arguments.folder, arguments.out)
    print(arguments.out)
