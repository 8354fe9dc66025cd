"""`surgsafe train -m`: what Hydra's sweeper hands its grid to."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from unittest.mock import patch

from hydra.core.config_loader import ConfigLoader
from hydra.core.utils import JobReturn, JobStatus
from hydra.plugins.launcher import Launcher
from omegaconf import DictConfig

from surgsafe.commands.printing import print_document, print_plans
from surgsafe.errors import UserError
from surgsafe.runs.config import Composer, job_of, report_idle_overrides
from surgsafe.runs.job import Job
from surgsafe.runs.overrides import by_key, substantial
from surgsafe.runs.sweep import Sweep
from surgsafe.tables.definition import Table, read_table
from surgsafe.tables.publish import publish


def run_sweep(
    config: DictConfig, grid: list[list[str]], loader: ConfigLoader, launcher: Launcher
) -> None:
    compose = partial(loader.load_sweep_config, config)
    table = read_table(config.table.name) if config.table else None
    jobs = _cells(table, grid) if table else {_label(point, grid): point for point in grid}
    sweep = Sweep.of(jobs, partial(_job, compose, table))
    labels_of_cause = defaultdict(list)
    if config.dry_run:
        print_plans((step.plan, step.is_due) for step in sweep.steps.values())
    else:
        sweep.carry_out(partial(_launch, launcher))
        made = [sweep.steps[name] for name in dict.fromkeys(sweep.runs_of_jobs.values())]
        folders = [step.plan.folder.path for step in made if not step.failure]
        print(*folders, sep="\n", end="\n" * bool(folders))
        if table and folders:
            try:
                _publish(table, folders[0].parent, grid, compose)
            except UserError as error:
                labels_of_cause[str(error)].append("writing the table")

    for label, cause in sweep.failures():
        labels_of_cause[cause].append(label)
    if labels_of_cause:
        lines = [
            f"- {'every job' if len(labels) == len(jobs) else '; '.join(labels)}:\n  {cause}"
            for cause, labels in labels_of_cause.items()
        ]
        summary = "Some jobs failed. Finished runs are kept, so the same command goes on from here."
        raise UserError("\n".join([summary, *lines]))


def _cells(table: Table, grid: list[list[str]]) -> dict[str, list[str]]:
    table.check_is_free(by_key(grid[0]))
    jobs = {}
    for point in grid:
        for cell in table.cells:
            name = f"{cell.row} / {cell.column}"
            overrides = [*point, *cell.overrides.values(), f"cell='{name}'"]
            jobs[f"{name} {_label(point, grid)}".strip()] = overrides
    return jobs


def _label(point: list[str], grid: list[list[str]]) -> str:
    """The overrides that set a point of the grid apart."""
    return " ".join(one for one in point if any(one not in other for other in grid))


def _job(compose: Composer, table: Table | None, overrides: list[str]) -> Job:
    config = compose(overrides)
    own = [text for key, text in by_key(overrides).items() if not table or key not in table.keys]
    job = job_of(config)
    report_idle_overrides(config, own)
    return job


def _launch(launcher: Launcher, jobs: list[list[str]]) -> Sequence[BaseException | None]:
    uses_submitit = "submitit" in type(launcher).__module__
    try:
        with _outlasting_killed_jobs() if uses_submitit else nullcontext():
            results = launcher.launch(jobs, initial_job_idx=0)
    except RuntimeError as error:
        raise UserError(f"Jobs could not be submitted: {error}\nCheck hydra.launcher.") from error
    return [None if one.status == JobStatus.COMPLETED else one._return_value for one in results]


def _outlasting_killed_jobs() -> AbstractContextManager[object]:
    """Hydra's launcher stops waiting for all jobs at the first that leaves no result."""
    import submitit

    results = submitit.Job.results

    def results_or_failure(job: submitit.Job) -> list[JobReturn]:
        try:
            return results(job)
        except submitit.core.utils.UncompletedJobError:
            cause = UserError(f"job {job.job_id} was killed ({job.state}); see {job.paths.stderr}")
            return [JobReturn(status=JobStatus.FAILED, _return_value=cause)]

    return patch.object(submitit.Job, "results", results_or_failure)


def _publish(table: Table, runs: Path, grid: list[list[str]], compose: Composer) -> None:
    """Where a sweep varies more than the seed, each variant's table gets a folder."""
    variants = [list(asked) for asked in dict.fromkeys(map(_asked, grid))]
    tracking = job_of(compose(grid[0])).tracking
    for asked in variants:
        out = runs / "tables" / re.sub(r"[^\w=.-]+", "_", _label(asked, variants))
        document = publish(table.name, runs, out, asked, compose)
        assert document is not None
        print_document(document)
        tracking.log_table(table.name, document.numbers, runs)
        print(out / f"{table.name}.md")


def _asked(point: list[str]) -> tuple[str, ...]:
    given = by_key(point)
    asked = {"recipe": "recipe=paper"} | substantial(given) | {"data.root": given["data.root"]}
    return tuple(asked.values())
