"""`surgsafe submission`."""

import argparse
from pathlib import Path
from typing import Any

from surgsafe.commands.options import add_models


def register(commands: Any) -> None:
    parser = commands.add_parser("submission", help="write the SAGES CVS Challenge's JSON files")
    parser.add_argument("clips", type=Path, metavar="CLIPS", help="a 90 s clip, or a folder")
    add_models(parser, "a CVS run; repeat it for an ensemble")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="for NAME.json")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from surgsafe import load
    from surgsafe.inference.submission import write_submission

    write_submission(load(*arguments.model, trust=arguments.trust), arguments.clips, arguments.out)
    print(arguments.out)
