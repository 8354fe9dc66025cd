"""`python -m bench`: print the tables of docs/speed.md, and write every sample as JSON."""

import argparse
import json
import os
import platform
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import torch

from bench.inputs import Inputs
from bench.report import markdown
from bench.rows import FRAME_ROWS, WAITS
from bench.timing import Job, Measurement, Setup, in_fresh_process
from bench.unit import Unit
from surgsafe.files import atomic

ROWS = [*FRAME_ROWS, *WAITS]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add, gpu = parser.add_argument, torch.cuda.is_available()
    add("rows", nargs="*", metavar="ROW", help=f"default: all of {', '.join(ROWS)}")
    add("--recipes", nargs="+", default=["paper", "fast"], metavar="RECIPE")
    add("--set", nargs="+", default=[], metavar="KEY=VALUE", help="for the per-frame rows")
    add("--data", type=Path, help="real labelled frames for the per-frame rows")
    add("--tenfold", action="store_true", help="also at ten times the size; by default, those rows")
    add("--accelerator", choices=["cpu", "cuda"], default="cuda" if gpu else "cpu")
    add("--batch", type=int, default=4)
    add("--steps", type=int, default=4, help="timed steps of a per-frame row")
    add("--repeats", type=int, default=3, help="of the other rows")
    add("--clock", choices=["wall", "cpu"], default="wall", help="cpu suits a busy machine")
    add("--inputs", type=Path, help="keep the generated inputs in this folder, for the next time")
    add("--out", type=Path, default=Path("bench.json"))
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"There is no row {min(unknown)}. Choose among {', '.join(ROWS)}.")
    if min(arguments.batch, arguments.steps, arguments.repeats) < 1:
        parser.error("Make --batch, --steps and --repeats at least 1.")
    scaling = [name for name, wait in WAITS.items() if wait.scales]
    arguments.rows = arguments.rows or (scaling if arguments.tenfold else ROWS)
    return arguments


def jobs(
    arguments: argparse.Namespace, setup: Setup, inputs: Inputs
) -> Iterator[tuple[str, str, Job]]:
    for name in arguments.rows:
        if row := FRAME_ROWS.get(name):
            for recipe in arguments.recipes:
                extra = [f"recipe={recipe}", *arguments.set]
                yield name, recipe, row.job(setup, inputs, arguments.data, extra)
        else:
            yield name, "usual", WAITS[name].job(setup, inputs, 1)
            if arguments.tenfold and WAITS[name].scales:
                yield name, "tenfold", WAITS[name].job(setup, inputs, 10)


def describe_machine(setup: Setup) -> dict[str, object]:
    return {
        "system": f"{platform.system()} {platform.machine()}",
        "vectors": torch.backends.cpu.get_cpu_capability(),
        "threads": torch.get_num_threads(),
        "load at the start": round(os.getloadavg()[0], 1),
        "gpu": torch.cuda.get_device_name() if setup.accelerator == "cuda" else "none",
        "python": platform.python_version(),
        "torch": version("torch"),
    }


def main() -> None:
    arguments = parse_arguments()
    setup = Setup(**{name: getattr(arguments, name) for name in Setup._fields})
    context, unit = describe_machine(setup) | setup._asdict(), Unit(setup)
    results: dict[str, dict[str, Measurement]] = defaultdict(dict)
    units = []
    with TemporaryDirectory(prefix="surgsafe-bench-") as scratch:
        os.environ["SURGSAFE_CACHE"] = str(Path(scratch, "cache"))
        inputs = Inputs((arguments.inputs or Path(scratch)).resolve())
        for name, variant, job in jobs(arguments, setup, inputs):
            print(f"Measuring {name} ({variant})", file=sys.stderr)
            before, measurement = unit.samples(), in_fresh_process(job)
            measurement.unit_seconds = median(before + unit.samples())
            units.append(measurement.unit_seconds)
            results[name][variant] = measurement
            stored = context | {"data": arguments.data, "set": arguments.set, "rows": results}
            with atomic(arguments.out) as draft:  # after each row, so that a failure loses one
                draft.write_text(json.dumps(stored, indent=1, default=_plain) + "\n")
    print(markdown(results, on_gpu=setup.accelerator == "cuda"), end="\n\n")
    print(f"I = {median(units):.3f} s ({min(units):.3f}-{max(units):.3f}).", end=" ")
    print("; ".join(f"{key}: {value}" for key, value in context.items()))


def _plain(value: Measurement | Path) -> object:
    return asdict(value) if isinstance(value, Measurement) else str(value)


if __name__ == "__main__":
    main()
