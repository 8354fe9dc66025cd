"""One run, with where and how to carry it out."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from surgsafe.errors import UserError
from surgsafe.runs.folder import RunFolder
from surgsafe.runs.machine import Machine
from surgsafe.runs.plan import KnownData, Plan, plan_run, spec_of
from surgsafe.runs.spec import RunSpec
from surgsafe.runs.tracking import Tracking
from surgsafe.runs.training import Training

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """A sweep sets `only` to the name of the one run, this or a needed one, that is its turn."""

    run: dict[str, Any]
    runs: Path
    force: bool
    dry_run: bool
    only: str | None
    machine: Machine
    tracking: Tracking
    overrides: Sequence[str] = ()
    allow_seen_videos: bool = False

    def spec(self) -> RunSpec:
        return spec_of(self.run)

    def plan(self, known_data: KnownData | None = None) -> Plan:
        return plan_run(self.run, self.runs.expanduser(), known_data)

    def carry_out(self) -> RunFolder:
        top = self.plan()
        plan = next((one for one in top.with_needs() if one.name == (self.only or top.name)), None)
        if plan is None:
            raise UserError("The data or the weights changed during the sweep. Start it again.")
        for one in reversed(plan.with_needs()):  # before a needed run spends hours in vain
            self._check_leaks(one)
        # A needed run serves many cells, and so is logged under none.
        tracking = self.tracking if plan is top else replace(self.tracking, cell=None)
        training = Training(self.machine, tracking, self.overrides)
        return training.finish(plan, self.force and plan is top)

    def _check_leaks(self, plan: Plan) -> None:
        if leaks := " ".join(plan.leaks()):
            if not self.allow_seen_videos:
                raise UserError(
                    f"{leaks} Take those videos out, build on a run that has not seen them, or "
                    "accept scores that are too good with allow_seen_videos=true."
                )
            log.warning("%s The scores will be too good.", leaks)
