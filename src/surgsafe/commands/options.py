"""Options that several commands share."""

import argparse
from pathlib import Path


def add_trust(parser: argparse.ArgumentParser) -> None:
    help_text = "let a run build classes from outside surgsafe, such as a method of your own"
    parser.add_argument("--trust", action="store_true", help=help_text)


def add_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="RUN", help="a finished run's folder")
    add_trust(parser)


def add_models(parser: argparse.ArgumentParser, help_text: str) -> None:
    parser.add_argument(
        "--model", type=Path, action="append", required=True, metavar="RUN", help=help_text
    )
    add_trust(parser)


def add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, required=True, metavar="PATH", help="the data set")


def add_frame_rate(parser: argparse.ArgumentParser) -> None:
    help_text = "frame numbers a second, for folders of frames whose labels do not tell"
    parser.add_argument("--frame-rate", type=frame_rate, metavar="N", help=help_text)


def frame_rate(text: str) -> float:
    if not 0 < float(text) <= 1000:
        raise ValueError(text)
    return float(text)
