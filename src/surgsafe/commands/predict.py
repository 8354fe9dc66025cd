"""`surgsafe predict`."""

import argparse
from pathlib import Path
from typing import Any

from surgsafe.commands.options import add_models
from surgsafe.errors import UserError


def register(commands: Any) -> None:
    parser = commands.add_parser("predict", help="turn a recording into a timeline and a report")
    parser.add_argument(
        "input", type=Path, metavar="INPUT", help="a video, an image, or a folder of either"
    )
    add_models(parser, "a CVS or an RSD run; give it again for both, or for an ensemble")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--annotated-video", action="store_true", help="also write annotated.mp4, a frame a second"
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    if not arguments.input.exists():
        raise UserError(f"There is no {arguments.input}. Give a video, an image or a folder.")

    from surgsafe.inference.case import Models
    from surgsafe.inference.loading import load_by_kind
    from surgsafe.inference.predictors import CVSPredictor, RSDPredictor
    from surgsafe.reports import cases

    loaded = load_by_kind(arguments.model, trust=arguments.trust)
    models = Models(loaded.pop(CVSPredictor, None), loaded.pop(RSDPredictor, None))
    for other in loaded.values():
        raise UserError(
            f"{other.members[0].run.path} predicts neither the criteria nor the time left. Give a "
            "run of an experiment such as lg_cvs or rsd."
        )
    job = arguments.input, models, arguments.out, arguments.annotated_video
    if not arguments.input.is_dir():
        cases.report_on_file(*job)
        print(arguments.out / cases.REPORT)
        return
    failures = cases.report_on_folder(*job)
    print(arguments.out / cases.SUMMARY)
    if failures:
        raise UserError("\n- ".join(["These files were left out. The others are done.", *failures]))
