"""The `surgsafe` command. Commands import PyTorch only once they run, so that help is quick."""

import argparse
import atexit
import gc
import logging
import sys
import warnings
from collections.abc import Sequence

from surgsafe.commands import (
    cache,
    data,
    evaluate,
    export,
    picture,
    predict,
    submission,
    table,
    train,
)
from surgsafe.errors import UserError


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="surgsafe",
        description="Gallbladder surgery video analysis. Research software, not a medical device.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (train, evaluate, predict, table, picture, export, submission, data, cache):
        command.register(commands)
    arguments, unknown = parser.parse_known_args(argv)
    if unknown and "hydra_arguments" not in arguments:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    arguments.hydra_arguments = unknown

    logging.basicConfig(format="%(message)s")
    logging.getLogger("surgsafe").setLevel(logging.INFO)
    logging.getLogger("timm").setLevel(logging.ERROR)  # it reports the classifiers that we drop
    warnings.filterwarnings("ignore", message="`torch.jit.script`")  # from torch-geometric
    warnings.filterwarnings("ignore", message=".*decompression bomb")  # our own limit is lower
    atexit.register(gc.freeze)  # or leaving takes over a second, to sweep PyTorch's modules
    try:
        arguments.run(arguments)
    except UserError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(f"error: {error}. Check the path, its permissions and the free space.")
    except KeyboardInterrupt:
        print("Interrupted. A training or a download resumes if run again.", file=sys.stderr)
        sys.exit(130)
