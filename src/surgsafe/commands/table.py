"""`surgsafe table`."""

import argparse
from pathlib import Path
from typing import Any

from surgsafe.commands.printing import print_document
from surgsafe.commands.train import explain, quoted
from surgsafe.errors import UserError


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "table",
        help="rebuild a table or figure of the papers from run folders",
        epilog="Overrides such as recipe=laptop or data.root=PATH choose among unlike runs.",
    )
    parser.add_argument(
        "name", metavar="NAME", help="table1 ... table7, figure3, figure4, rsd or modern"
    )
    parser.add_argument("--runs", type=Path, required=True, metavar="DIR")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.set_defaults(run=run, hydra_arguments=[])


def run(arguments: argparse.Namespace) -> None:
    from hydra.errors import HydraException

    from surgsafe.runs.config import composer
    from surgsafe.tables.publish import publish

    overrides = [quoted(override) for override in arguments.hydra_arguments]
    with composer() as compose:
        try:
            document = publish(arguments.name, arguments.runs, arguments.out, overrides, compose)
        except HydraException as error:
            raise UserError(explain(error)) from error
    if document:
        print_document(document)
    print(arguments.out)
