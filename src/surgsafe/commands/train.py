"""`surgsafe train`: Hydra's command line."""

import argparse
import os
import re
import sys
import traceback
from typing import TYPE_CHECKING, Any
from unittest.mock import patch

from surgsafe.commands.printing import print_plans, print_scores
from surgsafe.errors import UserError
from surgsafe.extras import how_to_add

if TYPE_CHECKING:
    from omegaconf import DictConfig

    from surgsafe.runs.job import Job


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "train",
        help="train a run, or find it finished",
        usage="surgsafe train [-m] experiment=NAME data.root=PATH [recipe=paper] [seed=0] "
        "[runs=runs] [KEY=VALUE ...]",
        description="Train a run and the runs that it needs, and print its folder last. "
        "-m sweeps over comma-separated values; `--cfg job` lists every setting.",
    )
    parser.set_defaults(run=run, hydra_arguments=[])


def run(arguments: argparse.Namespace) -> None:
    import hydra
    from hydra.errors import HydraException

    from surgsafe.runs.overrides import CONFIG_DIR

    application = hydra.main(str(CONFIG_DIR), "config", version_base="1.3")(_train)
    # Hydra reads sys.argv, and prints tracebacks itself unless told to let errors through.
    # It also wants the overrides side by side.
    given = sorted(arguments.hydra_arguments, key=lambda one: not re.match(r"~|[^-].*=", one))
    argv = ["surgsafe train", *map(quoted, given)]
    with patch.object(sys, "argv", argv), patch.dict(os.environ, HYDRA_FULL_ERROR="1"):
        try:
            application()
        except HydraException as error:
            raise UserError(explain(error)) from error
        except ValueError as error:
            if not str(error).startswith("Config group override must be"):
                raise
            raise UserError(f"{error}. Name one of the group's options.") from error


def quoted(argument: str) -> str:
    """Quote a value that Hydra's grammar rejects, such as a path with accents or brackets."""
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.core.override_parser.types import Quote, QuotedString
    from hydra.errors import HydraException

    key, equals, value = argument.partition("=")
    if key in ("data.root", "runs", "detector_run") and re.fullmatch(r"[\d._]+", value):
        return f"{key}='{value}'"  # a folder such as 2024 is no number
    if equals and not key.startswith("-"):
        try:
            OverridesParser.create().parse_overrides([argument])
        except HydraException:
            return f"{key}={QuotedString(value, Quote.single).with_quotes()}"
    return argument


def _train(config: "DictConfig") -> None:
    from hydra.core.hydra_config import HydraConfig

    from surgsafe.runs.config import job_of, report_idle_overrides

    overrides = HydraConfig.get().overrides.task
    job = job_of(config, overrides)
    if job.only:  # a sweep, which has checked the job and will report on it
        _take_turn(job)
        return
    if config.table:
        raise UserError(f"sweep={config.table.name} is many runs. Add -m.")
    report_idle_overrides(config, overrides)
    if job.dry_run:
        print_plans((plan, not plan.is_done) for plan in job.plan().with_needs())
        return
    folder = job.carry_out()
    print_scores(folder.read_metrics())
    print(folder.path, flush=True)


def _take_turn(job: "Job") -> None:
    """Hydra keeps a failed job's exception, which must not keep its tensors on the GPU."""
    try:
        job.carry_out()
        return
    except (UserError, OSError) as error:
        cause = str(error)
        print(f"{job.only} failed: {cause}", file=sys.stderr)
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        traceback.print_exc()
    raise UserError(cause)


def explain(error: Exception) -> str:
    message = str(error).split("Config search path:")[0].split("To append to your config")[0]
    if "Could not find 'hydra/launcher/submitit" in message:
        return f"SLURM needs an extra. {how_to_add('slurm')}"
    return f"{message.strip()}\nTo list the settings: surgsafe train experiment=NAME --cfg job"
