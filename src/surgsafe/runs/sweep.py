"""Many jobs as one: each distinct run once, and every needed run before those that need it."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from surgsafe.errors import UserError
from surgsafe.progress import progress_bar
from surgsafe.runs.job import Job
from surgsafe.runs.plan import Plan
from surgsafe.runs.training import rehearse

log = logging.getLogger(__name__)

# Runs a job for each list of overrides, and gives each one's error, if it had one.
Launch = Callable[[list[list[str]]], Sequence[BaseException | None]]


@dataclass
class Step:
    """One distinct run, and the overrides of a job that trains it and nothing else."""

    plan: Plan
    overrides: list[str]
    is_due: bool
    failure: str | None = None


@dataclass
class Sweep:
    steps: dict[str, Step] = field(default_factory=dict)  # by the run's name
    runs_of_jobs: dict[str, str] = field(default_factory=dict)  # by the job's label
    refusals: dict[str, str] = field(default_factory=dict)  # likewise

    @classmethod
    def of(cls, jobs: Mapping[str, list[str]], job_of: Callable[[list[str]], Job]) -> "Sweep":
        """Plan labelled jobs. One that cannot work is refused now, and the others go on."""
        sweep, known_data, rehearsed = cls(), {}, set()  # type: ignore[var-annotated]
        for label, overrides in progress_bar("Planning", jobs.items()):
            try:
                job = job_of(overrides)
                plan = job.plan(known_data)
                is_due = job.force or not plan.is_done
                if (
                    is_due
                    and not job.dry_run
                    and plan.has_needs_left
                    and plan.lineage not in rehearsed
                ):
                    rehearse(plan)
                    rehearsed.add(plan.lineage)
                sweep._add(plan, overrides, is_due)
            except UserError as error:
                if str(error) not in sweep.refusals.values():
                    log.error("Leaving out %s: %s", label, error)
                sweep.refusals[label] = str(error)
                continue
            sweep.runs_of_jobs[label] = plan.name
        return sweep

    def carry_out(self, launch: Launch) -> None:
        """Launch in waves, so that no job holds a GPU while it waits for another."""
        due = [step for step in self.steps.values() if step.is_due]
        # Runs on one detector follow one another, while its detections are still in the cache.
        due.sort(key=lambda step: (step.plan.depth, [one.name for one in step.plan.planned_needs]))
        for _, steps in groupby(due, key=lambda step: step.plan.depth):
            wave = [step for step in steps if self._can_start(step)]
            errors = launch([step.overrides for step in wave]) if wave else []
            for step, error in zip(wave, errors, strict=True):
                if error or not step.plan.is_done:
                    step.failure = str(error or "its job ended without finishing it")

    def failures(self) -> Iterator[tuple[str, str]]:
        """The label and the cause of each job that has no finished run."""
        yield from self.refusals.items()
        for label, name in self.runs_of_jobs.items():
            if failure := self.steps[name].failure:
                yield label, failure

    def _add(self, plan: Plan, overrides: list[str], is_due: bool) -> None:
        if is_due:
            for need in plan.planned_needs:
                self._add(need, overrides, not need.is_done)
        if plan.name not in self.steps or (is_due and not self.steps[plan.name].is_due):
            self.steps[plan.name] = Step(plan, [*overrides, f"only={plan.name}"], is_due)

    def _can_start(self, step: Step) -> bool:
        for need in step.plan.planned_needs:
            if failure := self.steps[need.name].failure:
                step.failure = f"it needs {need.name}, which failed: {failure}"
        return step.failure is None
