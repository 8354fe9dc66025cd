"""One run, with where and how to carry it out."""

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

    def spec(self) -> RunSpec:
        return spec_of(self.run)

    def plan(self, known_data: KnownData | None = None) -> Plan:
        return plan_run(self.run, self.runs.expanduser(), known_data)

    def carry_out(self) -> RunFolder:
        top = self.plan()
        plan = next((one for one in top.with_needs() if one.name == (self.only or top.name)), None)
        if plan is None:
            raise UserError("The data or the weights changed during the sweep. Start it again.")
        # A needed run serves many cells, and so is logged under none.
        tracking = self.tracking if plan is top else replace(self.tracking, cell=None)
        training = Training(self.machine, tracking, self.overrides)
        return training.finish(plan, self.force and plan is top)
